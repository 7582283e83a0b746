"""A study as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from adaptms.discovery.analysis import Analysis
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.diagnostics import embeddings
from adaptms.discovery.performance import HEADLINE, METRICS, MODELS, predictions
from adaptms.discovery.settings import Settings
from adaptms.discovery.summary import Marker, StratifiedSummary, Summary
from adaptms.domain.types import Floats
from adaptms.method.metrics import roc_points
from adaptms.reports import charts, pages
from adaptms.reports.charts import Figure

pages.add_templates(Path(__file__).parent / "templates")

_MOST_BOXES = 24  # per list of markers; the tables have them all
_MOST_BARS = 12


def render_report(summary: Summary | StratifiedSummary, analyses: Mapping[str, Analysis]) -> str:
    return pages.render(
        "discovery/report.html",
        summary=summary,
        settings=summary.settings,
        strata=[(name, one.summary, _figures(one)) for name, one in analyses.items()],
        MODELS=MODELS,
        METRICS=METRICS,
        HEADLINE=HEADLINE,
    )


def _figures(analysis: Analysis) -> dict[str, Figure | list[Figure]]:
    summary, markers = analysis.summary, analysis.markers
    often = [*map(markers.describe, markers.features.query("share > 0").index[:_MOST_BARS])]

    def boxes(shown: Sequence[Marker]) -> list[Figure]:
        return [
            charts.boxes(markers.levels(one.feature), title=_name(one), y_title="log10 level")
            for one in shown[:_MOST_BOXES]
        ]

    return {
        "roc": _roc(analysis, summary.settings.classes),
        "selection": charts.shares(
            [_name(one) for one in often],
            [one.share for one in often],
            title="The features selected most often",
            x_title="Share of folds",
        ),
        "candidates": boxes(summary.candidates),
        "established": boxes(summary.established),
        **{
            method: _scatters(analysis.data, method, stages, summary.settings)
            for method, stages in embeddings(analysis.data, summary.settings).items()
        },
    }


def _name(marker: Marker) -> str:
    return f"{marker.gene} ({marker.feature})" if marker.gene else marker.feature


def _roc(analysis: Analysis, classes: Sequence[str]) -> Figure:
    """Each fold's curve, averaged, so that the area is the table's mean AUC."""
    grid = np.linspace(0, 1, 201)
    curves: dict[str, list[Floats]] = {}
    for fold, model, probabilities in predictions(analysis.folds, analysis.results):
        false, true = roc_points(fold.truth[fold.test], probabilities, len(classes) - 1)
        if len(false):
            curves.setdefault(MODELS[model], []).append(np.interp(grid, false, true))
    return charts.roc(
        {name: (np.append(0, grid), np.append(0, np.mean(c, 0))) for name, c in curves.items()},
        title=f"Mean ROC curve for {classes[-1]}",
    )


def _scatters(
    data: Dataset, method: str, stages: Mapping[str, Floats], settings: Settings
) -> list[Figure]:
    colourings = {"class": (np.array(settings.classes)[data.truth], list(settings.classes))}
    if data.batch_column:
        colourings = {data.batch_column: (data.batches, sorted(set(data.batches))), **colourings}
    ids = np.array(data.reference.sample_ids)
    return [
        charts.scatter(
            [
                charts.Series(name, points[rows, 0], points[rows, 1], text=ids[rows].tolist())
                for name, rows in ((name, labels == name) for name in names)
            ],
            title=f"{method} by {colouring}" + f", {stage} ComBat" * bool(data.batch_column),
            x_title=f"{method} 1",
            y_title=f"{method} 2",
        )
        for colouring, (labels, names) in colourings.items()
        for stage, points in stages.items()
    ]
