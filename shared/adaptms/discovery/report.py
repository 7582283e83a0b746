"""A study's figures, and its self-contained HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adaptms.discovery.analysis import Analysis
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.diagnostics import embeddings
from adaptms.discovery.performance import HEADLINE, METRICS, MODELS, predictions
from adaptms.discovery.settings import Settings
from adaptms.discovery.summary import Marker, StratifiedSummary, Summary
from adaptms.domain.types import Floats
from adaptms.evaluation.cohort import cohort_table
from adaptms.method.metrics import roc_points
from adaptms.reports import charts, pages
from adaptms.reports.charts import Figure
from adaptms.reports.exports import Table, slug

pages.add_templates(Path(__file__).parent / "templates")

_MOST_BOXES = 24  # per list of markers; the tables have them all
_MOST_BARS = 12


class Drawn(NamedTuple):
    """One stratum's. Figures go by section of the page, then by the name of their file."""

    figures: dict[str, dict[str, Figure]]
    tables: dict[str, Table]


def render_report(summary: Summary | StratifiedSummary, drawn: Mapping[str, Drawn]) -> str:
    return pages.render(
        "discovery/report.html",
        summary=summary,
        settings=summary.settings,
        strata=[(name, part, drawn[name]) for name, part in summary.strata.items()],
        MODELS=MODELS,
        METRICS=METRICS,
        HEADLINE=HEADLINE,
    )


def draw(analysis: Analysis) -> Drawn:
    summary, markers = analysis.summary, analysis.markers
    often = [*map(markers.describe, markers.features.query("share > 0").index[:_MOST_BARS])]
    stratum = summary.folder and f"{summary.folder.rpartition('/')[2]}-"

    def boxes(kind: str, shown: Sequence[Marker]) -> dict[str, Figure]:
        return {
            f"{kind}-{number}-{slug(one.gene or one.feature)}": charts.boxes(
                {f"{k} (n = {len(v)})": v for k, v in markers.levels(one.feature).items()},
                title=_name(one),
                y_title="log10 level",
            )
            for number, one in enumerate(shown[:_MOST_BOXES], 1)
        }

    selection = charts.shares(
        [_name(one) for one in often],
        [one.share for one in often],
        title="The features selected most often",
        x_title="Share of folds",
    )
    sections = {
        "accuracy": {"roc": _roc(analysis, summary.settings.classes), "selection": selection},
        "candidates": boxes("candidate", summary.candidates),
        "established": boxes("established", summary.established),
        **{
            method: _scatters(analysis.data, method, stages, summary.settings)
            for method, stages in embeddings(analysis.data, summary.settings).items()
        },
    }
    return Drawn(
        {key: {stratum + name: one for name, one in own.items()} for key, own in sections.items()},
        {f"{stratum}cohort": cohort_table(summary.cohort, "Subjects by group")},
    )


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
) -> dict[str, Figure]:
    colourings = {"class": (np.array(settings.classes)[data.truth], list(settings.classes))}
    if data.batch_column:
        colourings = {data.batch_column: (data.batches, sorted(set(data.batches))), **colourings}
    ids = np.array(data.reference.sample_ids)
    return {
        slug(f"{method} {'class' if colouring == 'class' else 'batch'} {stage}"): charts.scatter(
            [
                charts.Series(name, points[rows, 0], points[rows, 1], text=ids[rows].tolist())
                for name, rows in ((name, labels == name) for name in names)
            ],
            title=f"{method} by {colouring}" + f", {stage} ComBat" * bool(data.batch_column),
            x_title=f"{method} 1".replace("PCA ", "PC"),
            y_title=f"{method} 2".replace("PCA ", "PC"),
        )
        for colouring, (labels, names) in colourings.items()
        for stage, points in stages.items()
    }
