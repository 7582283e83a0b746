"""A study's summary as files: `evaluation.json` and a self-contained `evaluation.html`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from adaptms.evaluation.experiments import GRID_TEST_SUBJECTS, GRID_TRAINING_SUBJECTS, TEST_SUBJECTS
from adaptms.evaluation.summary import DesignResult, Evaluation, Experiments, GridCell, Measures
from adaptms.reports import charts, pages
from adaptms.reports.charts import Figure

pages.add_templates(Path(__file__).parent / "templates")

NAMES = {
    "auto": "auto",
    "paper": "paper",
    "fixed_panel": "Fixed panel, no refit",
    "xgboost_imputed": "XGBoost, imputed",
    "xgboost_zero": "XGBoost, zero-filled",
    "xgboost_native": "XGBoost, native gaps",
    "ttest": "t-test",
    "anova": "ANOVA",
    "forest": "Random forest",
    "logistic": "Logistic",
    "xgboost": "XGBoost",
}


def write_report(summary: Evaluation, folder: Path) -> Path:
    """Write both files into a folder that exists, and return the page."""
    (folder / "evaluation.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    found, classes = summary.experiments, summary.task.classes
    page = pages.render(
        "evaluation/report.html",
        **dict(summary),
        names=NAMES,
        design_figures={name: _curves(design, classes) for name, design in summary.designs.items()},
        figures=found
        and _figures(found, summary.designs[summary.main_design], summary.task.method),
        test_limit=TEST_SUBJECTS,
        grid_limits=(GRID_TRAINING_SUBJECTS, GRID_TEST_SUBJECTS),
    )
    path = folder / "evaluation.html"
    path.write_text(page, encoding="utf-8")
    return path


def _curves(design: DesignResult, classes: Sequence[str]) -> list[Figure]:
    """With two classes, a curve for each kind of pipeline; with more, for each class."""
    if len(classes) > 2:
        return [charts.roc(design.own.roc), charts.calibration(design.own.calibration)]
    hidden = ("xgboost_zero", "xgboost_native")
    shown = {NAMES[name]: one for name, one in design.pipelines.items() if name not in hidden}
    return [
        charts.roc({name: one.roc[classes[1]] for name, one in shown.items()}),
        charts.calibration({name: one.calibration[classes[1]] for name, one in shown.items()}),
    ]


def _figures(found: Experiments, design: DesignResult, method: str) -> dict[str, Figure]:
    scored = [p for p in design.predictions if p.call and p.repeat == 0]
    by_features = {method: sorted(found.features, key=lambda point: point.features_used)}
    removed = "Further share of each run's proteins removed"
    return {
        "learning_curve": _auc_by(
            found.learning_curve, "subjects", "Learning curve", "Subjects learnt from"
        ),
        "missingness": _auc_by(
            found.missingness, "removed", "Accuracy as proteins go missing", removed
        ),
        "features": _auc_by(
            by_features,
            "features_used",
            "Accuracy by proteins used",
            "Proteins used in a refit (median)",
        ),
        "used": charts.boxes(
            {
                "Right": [p.features_used for p in scored if p.call == p.label],
                "Wrong": [p.features_used for p in scored if p.call != p.label],
            },
            title="Proteins behind right and wrong calls",
            y_title="Proteins used in the refit",
        ),
        "no_call": charts.lines(
            [_series(method, found.missingness[method], "removed", "no_call")],
            title="Runs refused as proteins go missing",
            x_title=removed,
            y_title="Share given a no_call",
            y_range=(-0.03, 1.03),
        ),
        "grid": _grid(found.grid),
    }


def _series(pipeline: str, points: Sequence[Measures], *axes: str) -> charts.Series:
    return charts.Series(NAMES[pipeline], *([getattr(p, axis) for p in points] for axis in axes))


def _auc_by(curves: Mapping[str, Sequence[Measures]], x: str, title: str, x_title: str) -> Figure:
    """Only the task's own curve, the first, has a band: several would hide each other."""
    own, *others = curves.items()
    series = [_series(*own, x, "auc", "auc_low", "auc_high")]
    series += [_series(*other, x, "auc") for other in others]
    return charts.auc_lines(series, title=title, x_title=x_title)


def _grid(cells: Sequence[GridCell]) -> Figure:
    return charts.auc_grid(
        [None if cell.no_call == 1 else cell.auc and round(cell.auc, 2) for cell in cells],
        [NAMES[name] for name in dict.fromkeys(cell.selector for cell in cells)],
        [NAMES.get(name, name) for name in dict.fromkeys(cell.classifier for cell in cells)],
        x_title="Classifier",
        y_title="Selector",
    )
