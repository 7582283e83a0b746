"""Gather what the store knows of a model in use, for its validation."""

from collections.abc import Sequence

from adaptms.domain.errors import NotFoundError
from adaptms.domain.outcome import Outcome
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.due import calibration_for
from adaptms.domain.sample import Sample
from adaptms.evaluation.summary import Evaluation, Plan
from adaptms.monitoring.contaminated_calls import score_doubting
from adaptms.store.references import load_samples, to_score
from adaptms.store.store import Store
from adaptms_services.scheduler.alerts import live_results
from adaptms_services.scoring.jobs import request_for
from adaptms_services.scoring.worker import Scorer

_LATEST = 1000  # of the live runs, the specimens and the pools: no more have their values read


class Validation:
    def __init__(self, store: Store, scorer: Scorer) -> None:
        self._store, self._scorer = store, scorer

    def of_model_in_use(self, task: str, plan: Plan) -> Evaluation:
        """Nothing is fitted, and nothing is recorded."""
        # Here, so that no other command pays for scikit-learn.
        from adaptms.evaluation.in_use import LiveResult, validate
        from adaptms.evaluation.repeatability import repeats_among

        store, record = self._store, self._store.tasks.find(task)
        if (model := record.model) is None or store.tasks.uses_withdrawn(model):
            raise NotFoundError(f'"{task}" has no model in use: run `adaptms refresh {task}`')
        snapshots: dict[Sample, Snapshot] = {}

        def load(wanted: Sequence[Snapshot]) -> list[Sample]:
            loaded = load_samples(store, wanted)
            snapshots.update(zip(loaded, wanted, strict=True))
            return loaded

        def applies(sample: Snapshot) -> bool:
            return not (sample.withdrawn or model.task.excludes(sample.metadata))

        live = [
            (result, sample, record.models[result.model_id])
            for result in live_results(store, record)
            if (sample := store.samples.get(result.sample_id)) and not sample.withdrawn
        ]
        labelled = [s for _, s, _ in live if model.task.class_of(s.metadata) is not None]
        linked = store.twins.specimens(sorted(store.twins.linked()))
        specimens = [runs for runs in linked if all(map(applies, runs))]
        pools = [s for s in store.samples if s.run_type == "qc" and applies(s)]
        return validate(
            self._scorer.model(model.model_id),
            model.version,
            plan,
            members=load([*filter(None, store.tasks.members(model).values())]),
            live=[
                LiveResult(
                    sample.sample_id,
                    sample.subject,
                    sample.metadata,
                    sample.measurement.depth,
                    Outcome(**vars(result)),
                    by.version,
                    len(by.summary.features),
                )
                for result, sample, by in live
            ],
            mapped=load(labelled[-_LATEST:]),
            repeats=repeats_among(
                model.task,
                [load(runs) for runs in specimens[-_LATEST:]],
                load(pools[-_LATEST:]),
            ),
            score=lambda runs: self._score(record, model, {run: snapshots[run] for run in runs}),
        )

    def _score(
        self, record: TaskRecord, model: ModelRecord, runs: dict[Sample, Snapshot]
    ) -> list[Outcome]:
        """As a worker would, with the site calibrations in force."""
        samples = [to_score(self._store, own, run.measurement, model) for run, own in runs.items()]
        offsets = [self._scorer.offsets(calibration_for(record, own)) for own in runs.values()]
        doubted = [request_for(sample, model, None).doubted for sample in samples]
        return score_doubting(samples, self._scorer.model(model.model_id), offsets, doubted)
