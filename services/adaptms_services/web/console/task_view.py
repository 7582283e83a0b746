"""What the Task page shows."""

from collections.abc import Callable, Mapping

from fastapi import Request, Response

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import Activation
from adaptms.domain.monitoring import LiveAccuracy
from adaptms.domain.question import same_question
from adaptms.domain.records import ModelRecord
from adaptms.domain.task import Task
from adaptms.domain.types import Floats
from adaptms.method.metrics import calibration_points, roc_points
from adaptms.reports import charts
from adaptms.reports.charts import Figure
from adaptms_services.hub import Hub
from adaptms_services.web.console.rendering import page

_LISTED = 20  # versions and decisions; the ledger has them all
_HELD_OUT = "Cross-validated"
_JUDGED = 10  # labelled live results, below which a curve or a headline would be noise

_Curves = dict[str, Mapping[str, object]]  # by kind, then class


def task_page(request: Request, hub: Hub, name: str, all_versions: bool) -> Response:
    """A task's standing, accuracy, feature list, drift and history."""
    record, watched = hub.tasks.record(name), hub.tasks.monitor(name)
    model, candidate, every = record.model, record.candidate, [*record.models.values()]
    listed = every if all_versions else every[-_LISTED:]
    asked, in_use = (model.task, model.version) if model else (record.task, 0)
    ids = (d.model_id for d in reversed(record.decisions) if isinstance(d, Activation))
    used = {i: record.models[i] for i in ids if i}
    # Figures of models that answer another question do not compare.
    alike = [other for other in used.values() if same_question(other.task, asked)]
    before = next((str(other.version) for other in alike if other.version < in_use), None)
    unused = candidate and candidate.model_id not in used
    version = hub.models.version(name, candidate.model_id) if candidate and unused else None
    blocked = version if version and version.status == "blocked" else None
    return page(
        request,
        "task",
        record=record,
        asked=asked,
        watched=watched,
        # Counting the reference takes long in a large store, and a model has its own count.
        about=None if model and asked == record.task else hub.tasks.standing(name),
        blocked=blocked,
        proposals=hub.proposals.open(name),
        strays=hub.tasks.stray_labels(name),
        change=before and hub.models.compare(name, before, str(in_use)),
        versions=[hub.models.version(name, other.model_id) for other in reversed(listed)],
        judged=watched.live.overall.n >= _JUDGED,
        decisions=record.decisions[-_LISTED:][::-1],
        suspects=hub.models.suspects(name),
        figures=_curves(hub, model, watched.live) + _learning(alike, watched.live) if model else [],
    )


def _curves(hub: Hub, model: ModelRecord, live: LiveAccuracy) -> list[Figure]:
    """ROC and calibration: of the reference, cross-validated, and of live results."""
    try:
        held_out = hub.browsing.held_out(model.model_id)
    except NotFoundError:  # erased, and about to be rebuilt
        return []
    if model.task.numeric:
        return [_agreement(model.task, *held_out, live)]
    positive = list(enumerate(model.task.classes))[len(model.task.classes) == 2 :]
    rocs: _Curves = {_HELD_OUT: {name: roc_points(*held_out, i) for i, name in positive}}
    fits: _Curves = {_HELD_OUT: {name: calibration_points(*held_out, i) for i, name in positive}}
    if live.overall.n >= _JUDGED:
        rocs["Live"] = {name: (c.false_positive, c.true_positive) for name, c in live.roc.items()}
        fits["Live"] = {n: (c.predicted, c.observed, c.counts) for n, c in live.calibration.items()}
    return _drawn(charts.roc, "ROC curve", rocs) + _drawn(charts.calibration, "Calibration", fits)


def _agreement(task: Task, labels: Floats, estimates: Floats, live: LiveAccuracy) -> Figure:
    series = [charts.Series(_HELD_OUT, labels, estimates[:, 0])]
    if live.overall.n >= _JUDGED:
        series.append(charts.Series("Live", *zip(*live.estimates, strict=True)))
    title = "Estimates against labels" + f", {_HELD_OUT.lower()}" * (len(series) == 1)
    return charts.agreement(series, title=title, label=task.label)


def _drawn(draw: Callable[..., Figure], title: str, curves: _Curves) -> list[Figure]:
    """With several classes, one chart would be a tangle."""
    if all(len(by_class) == 1 for by_class in curves.values()):
        both = {kind: curve for kind, by_class in curves.items() for curve in by_class.values()}
        return [draw(both, title=title if len(both) > 1 else f"{title}, {_HELD_OUT.lower()}")]
    return [draw(by_class, title=f"{title}, {kind.lower()}") for kind, by_class in curves.items()]


def _learning(used: list[ModelRecord], live: LiveAccuracy) -> list[Figure]:
    """Accuracy as the reference grew, and as labelled results came in."""
    figures = []
    numeric = any(model.task.numeric for model in used)
    field, measure, chance = (
        ("spearman", "Spearman correlation", 0) if numeric else ("auc", "AUC", 0.5)
    )
    if len(used) > 1:
        rows = sorted(
            (m.summary.samples, m.version, getattr(m.summary.metrics, field)) for m in used
        )
        sizes, versions, areas = zip(*rows, strict=True)
        names = [f"version {version}" for version in versions]
        series = charts.Series(f"Cross-validated {measure}", sizes, areas, text=names)
        figures.append(
            _skill(series, "Learning curve", "Samples in the reference", measure, chance)
        )
    if len(points := [p for p in live.curve if getattr(p, field) is not None]) > 1:
        columns = zip(
            *((p.labelled, getattr(p, field), p.auc_low, p.auc_high) for p in points), strict=True
        )
        title = f"Live {measure} over the latest {points[0].n:,} results"
        title += ", with its 95% interval" * (not numeric)
        series = charts.Series(f"Live {measure}", *columns)
        figures.append(_skill(series, title, "Live results that have their label", measure, chance))
    return figures


def _skill(series: charts.Series, title: str, x_title: str, measure: str, chance: float) -> Figure:
    lowest = min([chance - 0.05, *(area for area in series.y if area is not None)]) - 0.05
    return charts.lines(
        [series],
        title=title,
        x_title=x_title,
        y_title=measure,
        y_range=(lowest, 1.02),
        guide=chance,
    )
