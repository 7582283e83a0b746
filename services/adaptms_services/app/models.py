"""A task's versions, and the decisions about them: refresh, promote, roll back, lift a hold."""

from typing import Literal

from adaptms.domain import events
from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.promotion import last_decision_on, previous_model
from adaptms.monitoring.versions import compare
from adaptms.store.store import Store
from adaptms_services.answers.tasks import Comparison, ModelVersion, Overridden, Refreshed
from adaptms_services.scheduler.refresh import Refresher


class Models:
    def __init__(self, store: Store, refresher: Refresher) -> None:
        self._store, self._refresher = store, refresher

    def refresh(self, task: str, actor: str) -> Refreshed:
        """Build a candidate if the reference has changed, gate it, and say what was decided."""
        return self._refresher.refresh(task, actor)

    def versions(self, task: str) -> list[ModelVersion]:
        """Every version, the oldest first."""
        record = self._store.tasks.find(task)
        return [self._version(record, model) for model in record.models.values()]

    def version(self, task: str, version: str) -> ModelVersion:
        """One version, by its number or the start of its id."""
        record = self._store.tasks.find(task)
        return self._version(record, record.find_model(version))

    def suspects(self, task: str) -> list[events.LabelDoubted]:
        """The labels that the last refresh doubted."""
        return self._store.tasks.suspects(self._store.tasks.find(task))

    def compare(self, task: str, before: str, after: str) -> Comparison:
        """What changed from one version to another."""
        old, new = map(self._store.tasks.find(task).find_model, (before, after))
        changes = vars(compare(old.summary, new.summary))
        return Comparison(task=task, before=old.version, after=new.version, **changes)

    def promote(self, task: str, version: str | None, reason: str | None, actor: str) -> Overridden:
        """Use a model (by default the last candidate), whatever the gate said. Lifts a hold."""
        with self._refresher.deciding:
            record = self._store.tasks.find(task)
            model = record.find_model(version) if version else record.candidate
            if model is None:
                raise NotFoundError(f'"{task}" has no model yet: run `adaptms refresh {task}`')
            if model is record.model and not record.held:
                raise InputError(f'version {model.version} of "{task}" is already in use')
            if record.policy.approval == "manual" and not version:
                raise InputError(f'approval is manual for "{task}": name the version that you saw')
            return self._activate(model, events.Promoted, _explained(record, reason), actor)

    def rollback(
        self, task: str, version: str | None, reason: str | None, actor: str
    ) -> Overridden:
        """Go back (by default to the model in use before), and hold there."""
        with self._refresher.deciding:
            record = self._store.tasks.find(task)
            model = record.find_model(version) if version else previous_model(record)
            return self._activate(model, events.RolledBack, _explained(record, reason), actor)

    def lift_hold(self, task: str, reason: str, actor: str) -> Overridden:
        """Let refreshes promote again."""
        with self._refresher.deciding:
            record = self._store.tasks.find(task)
            if not record.held:
                raise InputError(f'no rollback holds "{task}"')
            model_id = record.model.model_id if record.model else None
            lifted = events.HoldLifted(task_name=task, model_id=model_id, reason=reason)
            return self._decide(lifted, None, actor)

    def _activate(
        self,
        model: ModelRecord,
        decision: type[events.Promoted | events.RolledBack],
        reason: str,
        actor: str,
    ) -> Overridden:
        clean = self._refresher.without_withdrawn(model, actor)
        made = decision(
            task_name=model.task.name,
            model_id=clean.model_id,
            reason=reason,
            asked_for=model.model_id,
        )
        return self._decide(made, None if clean is model else model.version, actor)

    def _decide(self, made: events.Decision, rebuilt_from: int | None, actor: str) -> Overridden:
        self._store.append([made], actor)
        record = self._store.tasks.ever()[made.task_name]
        return Overridden(
            task=record.name,
            outcome=made.kind,
            model_id=made.model_id,
            model_version=record.model.version if record.model else None,
            rebuilt_from=rebuilt_from,
            held=record.held,
        )

    def _version(self, record: TaskRecord, model: ModelRecord) -> ModelVersion:
        origin = record.models.get(model.rebuilt_from or "")
        return ModelVersion(
            **vars(model.summary),
            task=record.name,
            version=model.version,
            model_id=model.model_id,
            built_at=model.at,
            status=_status(record, model),
            erased=self._store.tasks.artifact_seq(model.model_id) is None,
            rebuilt_from=origin.version if origin else None,
            feature_count=len(model.summary.features),
            decisions=[made for made in record.decisions if made.model_id == model.model_id],
        )


def _explained(record: TaskRecord, reason: str | None) -> str:
    if reason is None and record.policy.approval == "manual":
        raise InputError(f'approval is manual for "{record.name}": give a reason')
    return reason or "no reason given"


def _status(
    record: TaskRecord, model: ModelRecord
) -> Literal["in_use", "superseded", "blocked", "proposed", "rejected", "built"]:
    if model is record.model:
        return "in_use"
    match last_decision_on(record, model):
        case None:
            return "built"
        case events.Blocked():
            return "blocked"
        case events.Proposed():
            return "proposed"
        case events.Rejected():
            return "rejected"
    return "superseded"
