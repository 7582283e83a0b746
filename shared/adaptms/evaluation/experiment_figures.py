"""The experiments' figures: what accuracy depends on."""

from collections.abc import Iterator, Mapping, Sequence

from adaptms.evaluation.experiments import GRID_TEST_SUBJECTS, GRID_TRAINING_SUBJECTS
from adaptms.evaluation.summary import Experiments, Measures
from adaptms.evaluation.tables import NAMES
from adaptms.reports import charts
from adaptms.reports.charts import SHARE, Figure, Series
from adaptms.reports.exports import Shown


def experiment_figures(found: Experiments, method: str, of: str) -> Iterator[Shown]:
    yield Shown(
        "learning-curve",
        _auc_by(found.learning_curve, "subjects", f"Learning curve: {of}", "Subjects learnt from"),
        "A curve that still rises means that more labelled subjects would help.",
    )
    if cells := found.grid:
        grid = charts.auc_grid(
            [None if cell.no_call == 1 else cell.auc and round(cell.auc, 2) for cell in cells],
            [NAMES[name] for name in dict.fromkeys(cell.selector for cell in cells)],
            [NAMES.get(name, name) for name in dict.fromkeys(cell.classifier for cell in cells)],
            title=f"AUC by selector and classifier: {of}",
            x_title="Classifier",
            y_title="Selector",
        )
        note = (
            f"At most {GRID_TRAINING_SUBJECTS} training subjects and about {GRID_TEST_SUBJECTS} "
            "tested ones, so it may differ from the tables."
        )
        yield Shown("selectors-and-classifiers", grid, note)
    removed = "Further share of each run's proteins removed"
    yield Shown(
        "missing-proteins",
        _auc_by(found.missingness, "removed", f"Accuracy as proteins go missing: {of}", removed),
        "Proteins are removed at random from the tested runs only.",
    )
    refused = charts.lines(
        [_series(method, found.missingness[method], "removed", "no_call")],
        title=f"Runs refused as proteins go missing: {of}",
        x_title=removed,
        y_title="Share given no call",
        y_range=SHARE,
    )
    yield Shown("refused", refused, "A refused run counts as equal odds, which lowers the AUC.")
    if points := sorted(found.features, key=lambda point: point.features_used):
        x_title = "Proteins used in a refit (median)"
        figure = _auc_by(
            {method: points}, "features_used", f"Accuracy by proteins used: {of}", x_title
        )
        yield Shown("feature-list", figure, "The feature list is rebuilt at each size.")


def _series(pipeline: str, points: Sequence[Measures], *axes: str) -> Series:
    return Series(NAMES[pipeline], *([getattr(p, axis) for p in points] for axis in axes))


def _auc_by(curves: Mapping[str, Sequence[Measures]], x: str, title: str, x_title: str) -> Figure:
    """Only the task's own curve, the first, has a band: several would hide each other."""
    own, *others = curves.items()
    series = [_series(*own, x, "auc", "auc_low", "auc_high")]
    series += [_series(*other, x, "auc") for other in others]
    return charts.auc_lines(series, title=title, x_title=x_title)
