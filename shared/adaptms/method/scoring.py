"""Score samples: intersect, match the cohort, refit, predict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from adaptms.domain.outcome import NoCall, Outcome, ProteinInCohort
from adaptms.domain.sample import Sample
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.method.estimation import Estimation, estimate
from adaptms.method.model import Model
from adaptms.method.outcomes import explain
from adaptms.method.pipeline import Pipeline
from adaptms.method.prediction import Prediction, predict
from adaptms.method.proteins import Located
from adaptms.method.qualifying import in_force
from adaptms.method.quality import check_quality, wrong_kind
from adaptms.method.robust import quantiles
from adaptms.method.runs import BATCH, Runs
from adaptms.method.site_effects import SiteEffect
from adaptms.method.sites import SiteOffsets

Offsets = Sequence[SiteOffsets | None]
Found = Prediction | Estimation | NoCall


def classify(runs: Runs, model: Model, pipeline: Pipeline) -> list[Found]:
    """Classify each run with a model refitted on the proteins it has, or say why not."""
    no_calls = [check_quality(run, pipeline, model.quantity) for run in runs.measures]
    usable = runs.take([i for i, no_call in enumerate(no_calls) if not no_call])
    cohorts = [pipeline.matcher.match(subject) for subject in usable.metadata]
    refits = pipeline.refit(usable, cohorts)
    conclude = estimate if model.task.numeric else partial(predict, model)
    found: Iterator[Found] = iter(conclude(pipeline, usable, cohorts, refits))
    return [no_call or next(found) for no_call in no_calls]


def score(samples: Sequence[Sample], model: Model, offsets: Offsets | None = None) -> list[Outcome]:
    """One outcome per sample, which depends on that sample, its site offsets and the model alone.

    A subject in the reference is scored by the pipeline that was cross-fitted without them.
    """
    offsets = offsets or [None] * len(samples)
    waiting: dict[Pipeline | NoCall, list[int]] = defaultdict(list)
    for i, sample in enumerate(samples):
        waiting[wrong_kind(sample, model) or model.pipeline_for(sample)].append(i)
    outcomes: dict[int, Outcome] = {}
    for route, index in waiting.items():
        for first in range(0, len(index), BATCH):
            some = index[first : first + BATCH]
            own = _outcomes([samples[i] for i in some], [offsets[i] for i in some], model, route)
            outcomes.update(zip(some, own, strict=True))
    return [outcomes[i] for i in range(len(samples))]


def score_matrix(values: Floats, metadata: Sequence[Metadata], model: Model) -> Floats:
    """Only `Outcome.answer`, for new subjects laid out on `model.proteins`; NaN for a no-call."""
    pipeline, answers = model.pipelines[0], np.full((len(values), model.task.answer_size), np.nan)
    for first in range(0, len(values), BATCH):
        some = slice(first, first + BATCH)
        runs = pipeline.intersect(values[some], metadata[some])
        for row, found in enumerate(classify(runs, model, pipeline), first):
            if isinstance(found, Prediction):
                answers[row] = found.probabilities
            elif isinstance(found, Estimation):
                answers[row] = found.numbers
    return answers


def _outcomes(
    samples: Sequence[Sample], offsets: Offsets, model: Model, route: Pipeline | NoCall
) -> list[Outcome]:
    """`route` is the pipeline for these samples, or the reason that there is none."""
    pipeline = model.pipelines[0] if isinstance(route, NoCall) else route
    runs, located = _intersect(samples, offsets, model, pipeline)
    results: Sequence[Found]
    results = [route] * len(samples) if isinstance(route, NoCall) else classify(runs, model, route)
    outcomes = []
    for i, (sample, found) in enumerate(zip(samples, results, strict=True)):
        if isinstance(found, Prediction) and found.borderline and len(samples) > 1:
            # Alone, the rounding is always the same, and so is the call.
            outcomes += _outcomes([sample], [offsets[i]], model, pipeline)
        else:
            quality = runs.measures[i].quality(depth=sample.measurement.depth)
            outcomes.append(explain(sample, model, pipeline, located[i], quality, found))
    return outcomes


def _intersect(
    samples: Sequence[Sample], offsets: Offsets, model: Model, pipeline: Pipeline
) -> tuple[Runs, list[Located]]:
    """The samples laid out on the model's proteins, less their sites' offsets."""
    located = [model.catalogue.locate(sample.measurement) for sample in samples]
    values = np.array([found.logs for found in located])
    effects: list[SiteEffect | None] = [None] * len(samples)
    for i, (sample, site) in enumerate(zip(samples, offsets, strict=True)):
        if site and (found := in_force(site, sample, model, pipeline)):
            values[i] -= found.values
            effects[i] = found.effect
    return pipeline.intersect(values, [sample.metadata for sample in samples], effects), located


def cohort_rows(sample: Sample, model: Model) -> Ints:
    """The rows of `model.sample_ids` that the sample's refit learns from."""
    if isinstance(pipeline := model.pipeline_for(sample), NoCall):
        return np.arange(0)
    return pipeline.rows[pipeline.matcher.match(sample.metadata).index]


def cohort_values(
    sample: Sample, model: Model, proteins: Sequence[str], offsets: SiteOffsets | None = None
) -> dict[str, ProteinInCohort]:
    """A protein whose values the model does not keep is left out."""
    column, stored = model.catalogue.column, model.table.column
    names = [name for name in proteins if name in column and stored[column[name]] >= 0]
    if isinstance(pipeline := model.pipeline_for(sample), NoCall) or not names:
        return {}
    wanted = np.array([column[name] for name in names])
    runs, _ = _intersect([sample], [offsets], model, pipeline)
    own = runs.values[0, wanted] - pipeline.shift_of(runs)
    index = pipeline.matcher.match(sample.metadata).index
    values, labels = pipeline.reference.values(wanted)[index], pipeline.reference.labels[index]
    boxes = {
        name: quantiles(values[labels == k].T, (0, 0.25, 0.5, 0.75, 1)).T
        for k, name in enumerate(model.task.groups)
    }
    return {
        protein: ProteinInCohort(
            sample=None if np.isnan(own[i]) else float(own[i]),
            classes={k: box[i].tolist() for k, box in boxes.items() if not np.isnan(box[i, 0])},
        )
        for i, protein in enumerate(names)
    }
