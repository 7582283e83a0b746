"""What the folds add up to, in each stratum and across them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from adaptms.discovery.dataset import Dataset, cohort, missingness
from adaptms.discovery.diagnostics import batch_prediction
from adaptms.discovery.folds import Fold, groups_of
from adaptms.discovery.markers import Markers
from adaptms.discovery.methods import methods_paragraph
from adaptms.discovery.performance import METRICS, MODELS, summarise
from adaptms.discovery.settings import Variant
from adaptms.discovery.summary import (
    BatchEffect,
    Comparison,
    Estimate,
    Heading,
    MarkerInStratum,
    StratifiedSummary,
    Summary,
)
from adaptms.discovery.workflow import FoldResult

_SHUFFLED = (
    "The labels were shuffled, afresh for each repeat, as a control: the AUC should be 0.5 "
    "within its interval, and the selected features mean nothing."
)


@dataclass(frozen=True, eq=False)
class Analysis:
    """One stratum's summary, with the detail that its tables and charts also need."""

    summary: Summary
    data: Dataset
    folds: Sequence[Fold]
    results: Sequence[FoldResult]  # of the study's own variant
    markers: Markers


def analyse(
    heading: Heading,
    folder: str,
    data: Dataset,
    warnings: list[str],
    folds: Sequence[Fold],
    results: Mapping[Variant, Sequence[FoldResult]],
) -> Analysis:
    """`results` has the study's own variant first."""
    settings, own, sizes = heading.settings, next(iter(results)), Counter(data.groups)
    subjects, groups = len(set(data.subjects)), len(set(groups_of(data, settings)))
    performance = {v: summarise(folds, results[v], subjects, groups) for v in sorted(results)}
    markers = Markers(data, results[own], settings)
    prediction = batch_prediction(data, settings) if data.batch_column else None
    summary = Summary(
        **dict(heading),
        folder=folder,
        warnings=[_SHUFFLED] if settings.shuffle_labels else warnings,
        models=performance[own],
        panel=[marker.feature for marker in markers.candidates],
        candidates=markers.candidates,
        runners_up=markers.runners_up,
        established=markers.established,
        not_measured=markers.not_measured,
        stability=markers.stability,
        batch=BatchEffect(column=data.batch_column, combat=own.combat, prediction=prediction),
        comparison=[
            Comparison(**variant._asdict(), models=models)
            for variant, models in performance.items()
            if settings.compare
        ],
        groups={name: sizes[name] for name in (*settings.classes, *sorted(sizes))},
        cohort=cohort(data, settings),
        folds=len(folds),
        flow=data.flow,
        outliers=data.outliers,
        constant=data.constant,
        missingness=missingness(data),
        methods=methods_paragraph(data, own, folds[-1], settings),
        subjects=sorted(set(data.reference.subjects)),
    )
    return Analysis(summary, data, folds, results[own], markers)


def compare_strata(
    heading: Heading, analyses: Mapping[str, Analysis], no_stratum: int
) -> StratifiedSummary:
    strata = {name: one.summary for name, one in analyses.items()}
    panels = Counter(feature for one in strata.values() for feature in one.panel)

    def mean(model: str, metric: str) -> Estimate:
        # The mean of the bounds holds however alike the strata are: they often share subjects.
        parts = [dict(one.models[model][metric]) for one in strata.values()]
        return Estimate(**{key: fmean(p[key] for p in parts) for key in Estimate.model_fields})

    return StratifiedSummary(
        **dict(heading),
        warnings=[f"{name}: {text}" for name, one in strata.items() for text in one.warnings],
        models={model: {metric: mean(model, metric) for metric in METRICS} for model in MODELS},
        shared_candidates=[feature for feature, count in panels.items() if count == len(strata)],
        candidates_by_stratum=[
            MarkerInStratum(stratum=name, **dict(one.markers.describe(feature)))
            for feature in panels
            for name, one in analyses.items()
            if feature in one.markers.features.index
        ],
        no_stratum=no_stratum,
        strata=strata,
    )
