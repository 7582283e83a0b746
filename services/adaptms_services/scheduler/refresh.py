"""A refresh: build a candidate from the reference as it stands, gate it, record the decision."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from adaptms.domain import events
from adaptms.domain.errors import AdaptmsError, NotReadyError, StoreError
from adaptms.domain.evidence import GateEvidence
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.membership import lacks, quantity_of
from adaptms.domain.rules.promotion import fate_of, why_no_candidate
from adaptms.domain.rules.selection import select
from adaptms.domain.task import Task
from adaptms.store.membership import membership
from adaptms.store.references import load_offsets, load_reference
from adaptms.store.store import Store, Transaction
from adaptms.store.tasks import encode_members
from adaptms.store.twin_search import record_twins
from adaptms_services.answers.tasks import Refreshed, RefreshOutcome
from adaptms_services.scheduler.qualifier import Qualifier
from adaptms_services.scheduler.rows import Rows, gate_for, rows_of
from adaptms_services.scheduler.screening import leave_out_failed
from adaptms_services.scheduler.site_steps import record_steps
from adaptms_services.scheduler.trainer import Order, Trained

log = logging.getLogger(__name__)

GATE = "gate"  # the actor of what is decided by rule, so that it never reads as a sign-off


def shortage(store: Store, task: Task, members: Sequence[Snapshot]) -> str | None:
    """What a reference lacks, with the values found in its place: the cause is often a spelling."""
    if (lacking := lacks(task, members)) is None:
        return None
    described = store.samples.all_metadata().values()
    labels = Counter(metadata[task.label] for metadata in described if task.label in metadata)
    others = [f'"{label}"' for label, _ in labels.most_common(9) if not task.is_label(label)]
    return lacking + (f"; other values found: {', '.join(others[:5])}" if others else "")


class Refresher:
    """Builds models, one at a time. The store is held only to record them."""

    def __init__(
        self,
        store: Store,
        train: Callable[[Order], Trained],
        await_results: Callable[[Iterable[str]], object],
        qualifier: Qualifier,
    ) -> None:
        self.deciding = threading.RLock()  # held by whoever may change a model in use
        self._store, self._train, self._await_results = store, train, await_results
        self._qualifier = qualifier

    def refresh(self, name: str, actor: str, *, scheduled: bool = False) -> Refreshed:
        """Refresh a task if its reference has changed; if `scheduled`, changed enough."""
        store = self._store
        with self.deciding:
            while True:
                self.rebuild_if_needed(name, actor)
                record_twins(store)
                with store.steady():
                    record, samples, seq = (
                        store.tasks.find(name),
                        list(store.samples),
                        store.head.seq,
                    )
                members = membership(store, record.task, samples).members
                if lacking := shortage(store, record.task, members):
                    return self._report(name, "not_ready", lacking)
                learnt = store.tasks.members(record.candidate) if record.candidate else {}
                chosen = select(record.task, members)
                doubted = [suspect.sample_id for suspect in store.tasks.suspects(record)]
                if reason := why_no_candidate(
                    record, members, chosen, learnt, doubted, scheduled=scheduled
                ):
                    return self._report(name, "unchanged", reason)
                rows = rows_of(store, record, members, chosen, seq)
                if leave_out_failed(store, record.task, rows.examined, GATE):
                    continue
                ids = (member.sample_id for member in chosen)
                unscored = [s for s in ids if store.results.first(name, s) is None]
                if record.model and unscored:  # a sample is scored before it is learnt from
                    self._await_results(unscored)
                if made := self._build(record, rows, actor):
                    return self._report(name, cast(RefreshOutcome, made.kind.value), made.reason)

    def rebuild_if_needed(self, name: str, actor: str) -> None:
        """Replace a model in use that holds a withdrawn sample, whatever the gate would say."""
        tasks = self._store.tasks
        made: events.Decision
        with self.deciding:
            while (model := tasks.find(name).model) and tasks.uses_withdrawn(model):
                try:
                    clean = self.without_withdrawn(model, actor).model_id
                    reason = f"version {model.version} without withdrawn samples"
                    made = events.Rebuilt(task_name=name, model_id=clean, reason=reason)
                except NotReadyError as error:
                    reason = f"after a withdrawal, it {error}"
                    made = events.Retired(task_name=name, model_id=None, reason=reason)
                self._store.append([made], actor)

    def without_withdrawn(self, model: ModelRecord, actor: str) -> ModelRecord:
        """A model fitted again on what it had learnt from, less what has been withdrawn."""
        store, task = self._store, model.task
        while store.tasks.uses_withdrawn(model):
            learnt = filter(None, store.tasks.members(model).values())
            members = [row for row in learnt if row.sample_id not in store.samples.withdrawn]
            in_force = store.tasks.find(task.name).calibration_ids
            calibrations = dict(in_force.items() & model.calibrations.items())
            labelled = model.labelled and model.labelled - model.summary.samples + len(members)
            rows = Rows(members, members, labelled, model.gated_seq or model.seq)
            trained, stored = self._fit(task, rows, calibrations)
            steps = self._qualifier.for_candidate(task, trained, rebuilt=True)
            with store.transaction(actor) as transaction:
                if self._overtaken(members):
                    continue
                _keep(transaction, task, rows, calibrations, trained, stored, model.model_id)
                record_steps(store, transaction, steps)
            return store.tasks.find(task.name).models[trained.model_id]
        return model

    def _build(self, record: TaskRecord, rows: Rows, actor: str) -> events.Decision | None:
        """Record a candidate and its fate; None if a withdrawal or a new definition overtook it."""
        store, task, calibrations = self._store, record.task, record.calibration_ids
        members = rows.examined
        try:
            trained, stored = self._fit(task, rows, calibrations)
        except StoreError:
            raise
        except Exception as error:  # a classifier from any package may raise anything
            return None if self._overtaken(members) else self._failed(task, error, actor)
        verdict, model_id = trained.verdict, trained.model_id
        if (current := rows.current) and model_id == current.model_id:
            # It stays in use whatever the gate says, so labels that failed must stay new.
            seq = rows.seq if verdict and verdict.passed else current.gated_seq or current.seq
            rows = replace(rows, seq=seq, spares=current.spares)
        elif not trained.is_alike:
            rows = replace(rows, spares=())
        names = {store.samples.pseudonym(m.sample_id): m.sample_id for m in members}
        # A blocked one has no need of them, and its labels are in doubt.
        passed = verdict is None or verdict.passed
        steps = self._qualifier.for_candidate(task, trained, rebuilt=False) if passed else []
        with store.transaction(GATE) as transaction:
            record = store.tasks.find(task.name)
            if self._overtaken(members) or record.task != task:
                return None
            _keep(transaction, task, rows, calibrations, trained, stored, None)
            record_steps(store, transaction, steps)
            for pseudonym, suspect in verdict.suspects.items() if verdict else ():
                about = {"sample_id": names[pseudonym], "task_name": task.name}
                transaction.add(events.LabelDoubted.extending(suspect, **about, model_id=model_id))
            fate, reason = fate_of(record, model_id, verdict)
            if rows.spares and fate is not events.Blocked:
                reason += "; it changes next to nothing, so results stand"
            made = fate.model_validate(
                {
                    "task_name": task.name,
                    "model_id": model_id,
                    "reason": reason,
                    "evidence": verdict.evidence if verdict else GateEvidence(),
                    "requested_by": actor,
                }
            )
            transaction.add(made)
        return made

    def _failed(self, task: Task, error: Exception, actor: str) -> events.Decision:
        expected = isinstance(error, AdaptmsError)
        log.error("refresh of %s failed", task.name, exc_info=not expected)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        made = events.RefreshFailed(task_name=task.name, model_id=None, reason=cause)
        self._store.append([made], actor)
        return made

    def _fit(
        self, task: Task, rows: Rows, calibrations: Mapping[str, str]
    ) -> tuple[Trained, bytes]:
        """A model, and its bytes as they are stored."""
        store = self._store
        offsets = load_offsets(store, rows.examined, calibrations)
        reference = load_reference(store, rows.examined)
        trained = self._train(Order(task, reference, offsets, gate_for(store, rows), rows.learnt))
        seqs = [member.measurement.seq for member in rows.chosen]
        return trained, store.tasks.model_bytes.stored(trained.content, seqs)

    def _overtaken(self, members: Sequence[Snapshot]) -> bool:
        """Whether one of them was withdrawn during the fit."""
        return not self._store.samples.withdrawn.isdisjoint(m.sample_id for m in members)

    def _report(self, name: str, outcome: RefreshOutcome, reason: str) -> Refreshed:
        record = self._store.tasks.ever()[name]
        model = record.model
        candidate = record.candidate if outcome not in ("not_ready", "refresh_failed") else None
        return Refreshed(
            task=name,
            outcome=outcome,
            reason=reason,
            model_id=model.model_id if model else None,
            model_version=model.version if model else None,
            candidate_id=candidate.model_id if candidate else None,
            candidate_version=candidate.version if candidate else None,
            suspects=self._store.tasks.suspects(record) if candidate else [],
        )


def _keep(
    transaction: Transaction,
    task: Task,
    rows: Rows,
    calibrations: dict[str, str],
    trained: Trained,
    stored: bytes,
    rebuilt_from: str | None,
) -> None:
    transaction.keep(trained.model_id, stored, task.name)
    built = events.ModelBuilt(
        task_name=task.name,
        model_id=trained.model_id,
        task=task,
        quantity=quantity_of(rows.chosen),
        summary=trained.summary,
        usual_levels=trained.usual_levels,
        calibrations=calibrations,
        rebuilt_from=rebuilt_from,
        labelled=rows.labelled,
        gated_seq=rows.seq,
        spares=rows.spares,
    )
    transaction.add(built, encode_members(rows.chosen))
