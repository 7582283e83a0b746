"""Scores that are looked at and not issued: a what-if, a cohort, runs under one model."""

from collections.abc import Mapping, Sequence
from typing import Any

from adaptms.domain.errors import NotFoundError
from adaptms.domain.evidence import UsualLevels
from adaptms.domain.outcome import Outcome
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement, Sample
from adaptms.method.model import Model
from adaptms.method.scoring import cohort_rows, cohort_values
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contaminated_calls import flags_of, score_doubting
from adaptms.monitoring.contamination import doubted_proteins, flag, marker_levels
from adaptms.store.references import to_score
from adaptms.store.store import Store
from adaptms_services.answers.results import (
    Cohort,
    Preview,
)
from adaptms_services.scoring.worker import Scorer


class Previews:
    def __init__(self, store: Store, scorer: Scorer) -> None:
        self._store, self._scorer = store, scorer

    def what_if(self, name: str, task: str, matching: Mapping[str, Any]) -> Preview:
        """A sample under the model in use, against another reference group."""
        store, record = self._store, self._store.tasks.find(task)
        model, sample = record.model, store.samples.get(store.samples.find(name))
        if model is None or store.tasks.uses_withdrawn(model) or sample is None:
            raise NotFoundError(f'"{task}" has no model in use, or "{name}" has no measurement')
        loaded = self._scorer.model(model.model_id).with_matching(**matching)
        return self._previews(record, model, loaded, [sample])[0]

    def cohort(self, result: Result) -> Cohort:
        """Exactly which samples a result was refitted on, and their values of its main proteins."""
        store, provenance = self._store, result.provenance
        if result.answer is None:
            return Cohort(samples=[], values={})
        model = self._scorer.model(result.model_id)
        pinned = store.samples.at(provenance.measurement.seq, 0)
        if pinned is None:
            raise NotFoundError(f"the measurement of result {result.result_id} has been erased")
        sample = provenance.scored_as.sample(self._measurement(pinned))
        members = store.tasks.members(store.tasks.ever()[result.task].models[result.model_id])
        names = {store.samples.pseudonym(name): name for name in members}
        proteins = [row.protein for row in result.contributions]
        offsets = self._scorer.offsets(provenance.calibration_id)
        return Cohort(
            samples=[names[model.sample_ids[row]] for row in cohort_rows(sample, model)],
            values=cohort_values(sample, model, proteins, offsets),
        )

    def under(
        self, record: TaskRecord, model: ModelRecord, runs: Sequence[Snapshot]
    ) -> list[Preview]:
        """Stored runs under any version of a task."""
        if not runs:
            return []
        return self._previews(record, model, self._scorer.model(model.model_id), runs)

    def _previews(
        self, record: TaskRecord, model: ModelRecord, loaded: Model, runs: Sequence[Snapshot]
    ) -> list[Preview]:
        store = self._store
        measured = store.samples.measurements([run.measurement for run in runs])
        samples = [
            to_score(store, run, measured[run.measurement.seq], model, loaded.task) for run in runs
        ]
        offsets = [self._scorer.offsets(calibration_under(record, model, run)) for run in runs]
        about = {"task": record.name, "model_id": model.model_id, "model_version": model.version}
        outcomes = score_now(samples, loaded, offsets, model.usual_levels)
        return [
            Preview.extending(outcome, sample_id=run.sample_id, **about)
            for run, outcome in zip(runs, outcomes, strict=True)
        ]

    def _measurement(self, sample: Snapshot) -> Measurement:
        return self._store.samples.measurements([sample.measurement])[sample.measurement.seq]


def calibration_under(record: TaskRecord, model: ModelRecord, run: Snapshot) -> str | None:
    """The id of a run's site offsets under any version: each may have its own."""
    found = record.calibrations.for_run(run.origin, model.model_id, run.measurement.seq)
    return found.calibration_id if found else None


def score_now(
    samples: Sequence[Sample],
    model: Model,
    offsets: Sequence[SiteOffsets | None],
    usual: UsualLevels,
) -> list[Outcome]:
    """As a worker and the hub would between them, with the check for contamination."""
    levels = [marker_levels(sample.measurement) for sample in samples]
    doubted = [
        doubted_proteins(sample.measurement, flag(own, usual))
        for sample, own in zip(samples, levels, strict=True)
    ]
    outcomes = []
    for outcome, own in zip(score_doubting(samples, model, offsets, doubted), levels, strict=True):
        found = {"contamination": own, "contaminated": flags_of(outcome, own, usual)}
        quality = outcome.quality.model_copy(update=found)
        outcomes.append(outcome.model_copy(update={"quality": quality}))
    return outcomes
