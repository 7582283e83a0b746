"""A study's figures, by the name of their file. A title must make sense without the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from adaptms.domain.names import spellings
from adaptms.domain.task import Task
from adaptms.evaluation.cohort import NOT_STATED
from adaptms.evaluation.experiment_figures import experiment_figures
from adaptms.evaluation.intervals import at_prevalence, share_of, wilson
from adaptms.evaluation.summary import (
    DesignResult,
    Diagnostic,
    Evaluation,
    Prediction,
    RunMap,
)
from adaptms.evaluation.tables import MEASURES, NAMES
from adaptms.reports import charts
from adaptms.reports.charts import SHARE, Figure, Series
from adaptms.reports.exports import Shown, slug

_FEWEST_DRAWN = 10  # subjects, for a curve to show more than noise
_MOST_CLASSES = 6  # with a decision curve each; the JSON has them all
_MOST_GRADES = 8  # of a coarse score, whose points would hide each other


def figures_of(summary: Evaluation) -> dict[str, list[Shown]]:
    """By section of the report."""
    task, control = summary.task, ", shuffled labels" * summary.plan.shuffle_labels
    sections = {"cohort": list(_maps(summary.run_map, summary)) if summary.run_map else []}
    for name, design in summary.designs.items():
        drawn = _of_estimates if task.numeric else _of_calls
        own = drawn(design, task, f"{design.title.lower()}{control}")
        own = own if design.groups[0].subjects >= _FEWEST_DRAWN else iter(())
        sections[name] = [one._replace(name=f"{name}-{one.name}") for one in own]
    if summary.experiments:
        of = f"{summary.designs[summary.main_design].title.lower()}{control}"
        sections["experiments"] = list(experiment_figures(summary.experiments, task.method, of))
    return sections


def _maps(found: RunMap, summary: Evaluation) -> Iterator[Shown]:
    x, y = (f"PC{i} ({share:.0%} of variance)" for i, share in enumerate(found.explained, 1))
    note = (
        f"Principal components of {found.proteins} shared proteins, with each run's loading taken "
        "out and no site correction. Sites that lie apart need calibration."
    )
    colourings = {
        "site": (summary.plan.site_column, [place.site for place in found.places], note),
        "class": (summary.task.label, [p.label or "" for p in found.places], "The same points."),
    }
    for name, (column, values, said) in colourings.items():
        order = summary.task.classes if name == "class" else sorted(set(values))
        series = [
            Series(group, [p.x for p in own], [p.y for p in own])
            for group in order
            if (own := [p for p, value in zip(found.places, values, strict=True) if value == group])
        ]
        if series:
            title = f"Runs by {column}" if series[1:] else "All runs"
            figure = charts.scatter(series, title=title, x_title=x, y_title=y)
            yield Shown(f"map-by-{name}", figure, said)


def _of_calls(design: DesignResult, task: Task, of: str) -> Iterator[Shown]:
    """With two classes, a ROC curve for each kind of pipeline; with more, for each class."""
    roc = design.own.roc
    if len(task.classes) == 2:
        case, hidden = task.classes[1], ("xgboost_zero", "xgboost_native")
        shown = {NAMES[name]: one for name, one in design.pipelines.items() if name not in hidden}
        roc = {f"{n}, AUC {one.auc or 0:.2f}": one.roc[case] for n, one in shown.items()}
    if design.own.auc is not None:
        area = f" (AUC {design.own.auc:.2f})" * (len(roc) == 1)
        note = "The nearer the top left corner, the better the ranking."
        yield Shown("roc", charts.roc(roc, title=f"ROC curve: {of}{area}"), note)
        yield Shown(
            "calibration",
            charts.calibration(
                {name: _reliability(design.predictions, name) for name in design.diagnostic},
                title=f"Calibration: {of}",
            ),
            "On the diagonal, a probability means what it says; bars are 95% intervals, by "
            "subject. A case mix other than the task's priors moves the curve off it.",
        )
    for number, (name, one) in enumerate(list(design.diagnostic.items())[:_MOST_CLASSES], 1):
        suffix = f"-{number}-{slug(name)}".rstrip("-") * (len(design.diagnostic) > 1)
        if one.net_benefit and name != task.classes[0]:
            yield _decision_curve(f"decision{suffix}", one, f"Decision curve for {name}: {of}")
        if len(task.classes) == 2 and (one.rates["called"].ppv or one.rates["called"].npv):
            yield _predictive_values(one, f"Predictive values of a call: {of}")
    yield Shown(
        "subgroups",
        _forest(design, ("auc", "sensitivity", "specificity"), f"By subgroup: {of}", SHARE, 0.5),
        "An uncertain result counts by its likeliest class, and a no call as an error.",
    )
    kinds: dict[str, list[Prediction]] = {
        f"{status}, {verdict}": []
        for status in ("Called", "Uncertain")
        for verdict in ("right", "wrong")
    }
    for p in design.predictions:
        if p.repeat == 0 and p.status != "no_call":
            kinds[f"{p.status.capitalize()}, {'right' if p.call == p.label else 'wrong'}"].append(p)
    yield _used(kinds, f"Proteins behind right and wrong calls: {of}")


def _reliability(predictions: Sequence[Prediction], name: str) -> list[tuple[float, ...]]:
    """Predicted, observed, subjects, low and high, in fifths of the probability of a class."""
    bins = defaultdict(list)
    for p in predictions:
        if p.probabilities:
            bins[min(int(5 * p.probabilities[name]), 4)].append((p, p.probabilities[name]))
    points = []
    for _, own in sorted(bins.items()):
        predicted = share_of((p.subject, risk) for p, risk in own)
        if observed := wilson(share_of((p.subject, p.label == name) for p, _ in own)):
            points.append(
                (predicted.value, observed.value, predicted.subjects, observed.low, observed.high)
            )
    return [*zip(*points, strict=True)] or [()] * 3


def _of_estimates(design: DesignResult, task: Task, of: str) -> Iterator[Shown]:
    scored = [(p, p.estimate) for p in design.predictions if p.estimate and p.repeat == 0]
    unit = f" ({task.numeric.unit})" if task.numeric and task.numeric.unit else ""
    sites, kinds = defaultdict(list), {"Holds the label": list[Prediction](), "Misses it": []}
    names = spellings(p.site or NOT_STATED for p, _ in scored)
    for site, (p, estimate) in zip(names, scored, strict=True):
        sites[site].append((p.label, estimate.value, f"interval {estimate.interval}"))
        kinds["Holds the label" if estimate.holds(float(p.label)) else "Misses it"].append(p)
    columns = {site: [*zip(*rows, strict=True)] for site, rows in sorted(sites.items())}
    figure = charts.agreement(
        [Series(site, x, y, text=text) for site, (x, y, text) in columns.items()],
        title=f"Predicted against observed: {of}",
        label=f"{task.label}{unit}",
    )
    yield Shown("predicted", figure, "A point is a run; of several repeats, the first is shown.")
    if len(labels := sorted({float(p.label) for p, _ in scored})) <= _MOST_GRADES:
        graded = {f"{x:g}": [e.value for p, e in scored if p.label == x] for x in labels}
        figure = charts.boxes(
            {f"{grade} (n = {len(own)})": own for grade, own in graded.items()},
            title=f"Predicted by observed {task.label}: {of}",
            y_title=f"Predicted {task.label}{unit}",
        )
        yield Shown("predicted-by-grade", figure, "The same runs.")
    level, ranks = 1 - task.alpha, (-1.02, 1.02)
    for name, span, guide, note in (
        ("spearman", ranks, 0, "A narrow range of labels lowers a group's correlation."),
        ("mean_error", None, 0, "In the label's unit."),
        ("coverage", SHARE, level, f"The dotted line is the {level:.0%} that is promised."),
    ):
        title = f"{MEASURES[name]} by subgroup: {of}"
        if design.groups[1:]:
            yield Shown(name, _forest(design, [name], title, span, guide), note)
    yield _used(kinds, f"Proteins behind intervals that hold or miss: {of}")


def _decision_curve(name: str, found: Diagnostic, title: str) -> Shown:
    points, top = found.net_benefit, found.prevalence
    at = [point.threshold for point in points]
    curves = {
        "Model": [point.model for point in points],
        "Treat all": [point.everyone for point in points],
        "Treat none": [0.0] * len(at),
    }
    figure = charts.lines(
        [Series(curve, at, y) for curve, y in curves.items()],
        title=title,
        x_title="Threshold probability",
        y_title=f"Net benefit at prevalence {top:.2g}",
        y_range=(-0.25 * top, 1.05 * top),
    )
    note = (
        "Acting on the reported probability helps where it is above both other lines. For a rare "
        "disease, give the task its --prevalence."
    )
    return Shown(name, figure, note)


def _predictive_values(found: Diagnostic, title: str) -> Shown:
    at, rates, series = (np.arange(1, 100) / 100).tolist(), found.rates["called"], []
    for name, value, own, shares in (
        ("PPV", rates.ppv, found.prevalence, at),
        ("NPV", rates.npv, 1 - found.prevalence, at[::-1]),
    ):
        even = at_prevalence(value, 1 - own)
        if points := [(b.value, b.low, b.high) for p in shares if (b := at_prevalence(even, p))]:
            series.append(Series(name, at, *zip(*points, strict=True)))
    named = series[0].name if len(series) == 1 else "Predictive value"
    figure = charts.lines(
        series, title=title, x_title="Prevalence", y_title=f"{named} (95% interval)", y_range=SHARE
    )
    return Shown("predictive-values", figure, "Of calls only, for patients like those tested.")


def _forest(
    design: DesignResult,
    measures: Sequence[str],
    title: str,
    span: tuple[float, float] | None,
    guide: float,
) -> Figure:
    groups = design.groups
    rows = [f"{g.by.capitalize()}{': ' * bool(g.name)}{g.name} (n = {g.subjects})" for g in groups]
    found = {
        MEASURES[name]: [
            (b.value, b.low, b.high) if (b := g.measures[name]) else None for g in groups
        ]
        for name in measures
    }
    x_title = f"{MEASURES[measures[0]] if len(measures) == 1 else 'Estimate'} (95% interval)"
    return charts.intervals(rows, found, title=title, x_title=x_title, x_range=span, guide=guide)


def _used(kinds: Mapping[str, Sequence[Prediction]], title: str) -> Shown:
    counts = {
        f"{k} (n = {len(own)})": [p.features_used for p in own] for k, own in kinds.items() if own
    }
    figure = charts.boxes(counts, title=title, y_title="Proteins used in the refit")
    return Shown("proteins-used", figure, "Boxes that are alike: errors are not due to gaps.")
