"""Score samples: intersect, match the cohort, refit, predict."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from adaptms.domain.outcome import NoCall, Outcome
from adaptms.domain.sample import Sample
from adaptms.domain.types import Floats, Ints, Metadata, Value
from adaptms.method.model import Model
from adaptms.method.outcomes import explain
from adaptms.method.pipeline import Pipeline
from adaptms.method.prediction import Prediction, predict
from adaptms.method.proteins import Located
from adaptms.method.quality import check_quality, wrong_kind
from adaptms.method.robust import quantiles
from adaptms.method.runs import Runs
from adaptms.method.sites import SiteOffsets

_BATCH = 256  # larger ones are no quicker

Offsets = Sequence[SiteOffsets | None]


def classify(
    values: Floats, metadata: Sequence[Metadata], model: Model, pipeline: Pipeline
) -> tuple[Runs, list[Prediction | NoCall]]:
    """Classify each run, a row of log10 `values`, with a model refitted on the proteins it has."""
    runs = pipeline.intersect(values, metadata)
    no_calls = [check_quality(run, pipeline) for run in runs.measures]
    usable = runs.take([i for i, no_call in enumerate(no_calls) if not no_call])
    cohorts = [pipeline.matcher.match(subject) for subject in usable.metadata]
    refits = pipeline.refit(usable, cohorts)
    predictions = iter(predict(model, pipeline, cohorts, refits))
    return runs, [no_call or next(predictions) for no_call in no_calls]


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
        for first in range(0, len(index), _BATCH):
            some = index[first : first + _BATCH]
            own = _outcomes([samples[i] for i in some], [offsets[i] for i in some], model, route)
            outcomes.update(zip(some, own, strict=True))
    return [outcomes[i] for i in range(len(samples))]


def score_matrix(values: Floats, metadata: Sequence[Metadata], model: Model) -> Floats:
    """Only the probabilities, for new subjects laid out on `model.proteins`; NaN for a no-call."""
    probabilities = np.full((len(values), len(model.priors)), np.nan)
    for first in range(0, len(values), _BATCH):
        some = slice(first, first + _BATCH)
        _, results = classify(values[some], metadata[some], model, model.pipelines[0])
        for row, found in enumerate(results, first):
            if isinstance(found, Prediction):
                probabilities[row] = found.probabilities
    return probabilities


def _outcomes(
    samples: Sequence[Sample], offsets: Offsets, model: Model, route: Pipeline | NoCall
) -> list[Outcome]:
    """`route` is the pipeline for these samples, or the reason that there is none."""
    values, located = _lay_out(samples, offsets, model)
    metadata = [sample.metadata for sample in samples]
    results: Sequence[Prediction | NoCall]
    if isinstance(route, NoCall):
        pipeline = model.pipelines[0]
        runs, results = pipeline.intersect(values, metadata), [route] * len(samples)
    else:
        pipeline, (runs, results) = route, classify(values, metadata, model, route)
    outcomes = []
    for i, (sample, found) in enumerate(zip(samples, results, strict=True)):
        if isinstance(found, Prediction) and found.borderline and len(samples) > 1:
            # Alone, the rounding is always the same, and so is the call.
            outcomes += _outcomes([sample], [offsets[i]], model, pipeline)
        else:
            quality = runs.measures[i].quality(depth=len(sample.measurement.proteins))
            outcomes.append(explain(sample, model, pipeline, located[i], quality, found))
    return outcomes


def _lay_out(
    samples: Sequence[Sample], offsets: Offsets, model: Model
) -> tuple[Floats, list[Located]]:
    """(samples, the model's proteins) in log10, less each sample's site offsets."""
    located = [model.catalogue.locate(sample.measurement) for sample in samples]
    values = np.array([found.logs for found in located])
    for row, sample, site in zip(values, samples, offsets, strict=True):
        if site is not None:
            row -= site.of(model.catalogue, sample.id, sample.subject, sample.relatives)
    return values, located


def cohort_rows(sample: Sample, model: Model) -> Ints:
    """The rows of `model.sample_ids` that the sample's refit learns from."""
    if isinstance(pipeline := model.pipeline_for(sample), NoCall):
        return np.arange(0)
    return pipeline.rows[pipeline.matcher.match(sample.metadata).index]


class ProteinInCohort(Value):
    """In log10, normalised as the refit saw it."""

    sample: float | None  # None if it was not measured
    classes: dict[str, list[float]]  # minimum, quartiles and maximum


def cohort_values(
    sample: Sample, model: Model, proteins: Sequence[str], offsets: SiteOffsets | None = None
) -> dict[str, ProteinInCohort]:
    """A protein whose values the model does not keep is left out."""
    column, stored = model.catalogue.column, model.table.column
    names = [name for name in proteins if name in column and stored[column[name]] >= 0]
    if isinstance(pipeline := model.pipeline_for(sample), NoCall) or not names:
        return {}
    wanted = np.array([column[name] for name in names])
    runs = pipeline.intersect(_lay_out([sample], [offsets], model)[0], [sample.metadata])
    own = runs.values[0, wanted] - pipeline.shift_of(runs)
    index = pipeline.matcher.match(sample.metadata).index
    values, labels = pipeline.normalised(wanted)[index], model.table.labels[pipeline.rows[index]]
    boxes = {
        name: quantiles(values[labels == k].T, (0, 0.25, 0.5, 0.75, 1)).T
        for k, name in enumerate(model.task.classes)
    }
    return {
        protein: ProteinInCohort(
            sample=None if np.isnan(own[i]) else float(own[i]),
            classes={k: box[i].tolist() for k, box in boxes.items() if not np.isnan(box[i, 0])},
        )
        for i, protein in enumerate(names)
    }
