"""Scores that are looked at and not issued: a what-if, a cohort, a subject under one model."""

from collections.abc import Mapping
from typing import Any

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import Activation
from adaptms.domain.names import category
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.result import Result
from adaptms.domain.rules.due import calibration_for, exclusion
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Metadata
from adaptms.method.model import Model
from adaptms.method.scoring import cohort_rows, cohort_values
from adaptms.monitoring.contaminated_calls import flags_of, score_doubting
from adaptms.monitoring.contamination import marker_levels
from adaptms.store.references import to_score
from adaptms.store.store import Store
from adaptms_services.answers.results import (
    Cohort,
    Course,
    IssuedVisit,
    Preview,
    PreviewedVisit,
    SubjectHistory,
)
from adaptms_services.app.states import stated
from adaptms_services.scoring.jobs import request_for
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
        return self._preview(record, model, loaded, sample)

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

    def subject(
        self,
        subject: str,
        task: str | None = None,
        version: str | None = None,
        as_of: str | None = None,
    ) -> SubjectHistory:
        """One subject across visits, each task under the model in use, or in use `as_of`.

        A visit that this model never scored is scored now, and is not `issued`; not so `as_of`,
        which shows only what had been reported. A released result stands in for any other, unless
        a `version` is asked for.
        """
        store, last_seq = self._store, self._store.history.seq_as_of(as_of)
        known = self._visits_as_of(subject, last_seq) if as_of else {}
        if not known:
            present = map(store.samples.get, store.samples.find_subject(subject))
            known = {} if as_of else {s.sample_id: s.metadata for s in present if s}
        seqs = store.results.seqs(known, task, superseded=True, as_of=as_of)
        results = [found.parsed() for found in stated(store, seqs, as_of)]
        issued = {(result.model_id, result.sample_id): result for result in results}
        signed = [r for r in results if r.released_by and not version]
        released = {(result.task, result.sample_id): result for result in signed}
        courses = [
            self._course(record, model, known, issued, released, preview=not as_of)
            for record in ([store.tasks.find(task)] if task else store.tasks)
            if (model := record.find_model(version) if version else _in_use(record, last_seq))
        ]
        return SubjectHistory(subject=subject, samples=list(known), tasks=courses)

    def _visits_as_of(self, subject: str, seq: int) -> dict[str, Metadata]:
        known = self._store.samples.as_of(seq).items()
        own = [pair for pair in known if category(pair[1].get("subject", "")) == category(subject)]
        return dict(sorted(own, key=lambda pair: pair[1].get("collected_at", "")))

    def _course(
        self,
        record: TaskRecord,
        model: ModelRecord,
        known: Mapping[str, Metadata],
        issued: Mapping[tuple[str, str], Result],
        released: Mapping[tuple[str, str], Result],
        *,
        preview: bool,
    ) -> Course:
        store, task = self._store, model.task
        preview = preview and not store.tasks.uses_withdrawn(model)
        visits: list[IssuedVisit | PreviewedVisit] = []
        for sample in filter(None, map(store.samples.get, known)):
            metadata = known[sample.sample_id]
            about = {
                "collected_at": metadata.get("collected_at"),
                "label": metadata.get(task.label),
            }
            parent = store.results.reported(task, sample.sample_id, 0).parent
            scored_then = issued.get((model.model_id, sample.sample_id))
            if result := released.get((record.name, sample.sample_id), scored_then):
                visits.append(IssuedVisit.extending(result, **about))
            elif preview and not exclusion(task, sample, parent):
                scored = self._preview(record, model, self._scorer.model(model.model_id), sample)
                visits.append(PreviewedVisit.extending(scored, **about))
        return Course(
            task=record.name,
            classes=task.classes,
            model_id=model.model_id,
            model_version=model.version,
            visits=visits,
        )

    def _preview(
        self, record: TaskRecord, model: ModelRecord, loaded: Model, snapshot: Snapshot
    ) -> Preview:
        sample = to_score(self._store, snapshot, self._measurement(snapshot), model, loaded.task)
        offsets = self._scorer.offsets(calibration_for(record, snapshot))
        doubted = request_for(sample, model, None).doubted
        [outcome] = score_doubting([sample], loaded, [offsets], [doubted])
        levels = marker_levels(sample.measurement)
        found = {
            "contamination": levels,
            "contaminated": flags_of(outcome, levels, model.usual_levels),
        }
        outcome = outcome.model_copy(update={"quality": outcome.quality.model_copy(update=found)})
        return Preview(
            **vars(outcome), sample_id=snapshot.sample_id, task=record.name, model_id=model.model_id
        )

    def _measurement(self, sample: Snapshot) -> Measurement:
        return self._store.samples.measurements([sample.measurement])[sample.measurement.seq]


def _in_use(record: TaskRecord, seq: int) -> ModelRecord | None:
    """The model that a task was scored with at one entry."""
    if record.activation is None or record.activation.seq <= seq:
        return record.model
    used = [made for made in record.decisions if isinstance(made, Activation) and made.seq <= seq]
    return record.models.get(used[-1].model_id or "") if used else None
