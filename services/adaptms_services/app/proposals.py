"""Changes that wait for approval: list them, see what they would do, and decide."""

from typing import Literal

from adaptms.domain import events
from adaptms.domain.errors import ConflictError, NotFoundError
from adaptms.domain.records import TaskRecord
from adaptms.domain.rules.proposals import change_of, view_of
from adaptms.store.store import Store
from adaptms_services.answers.control import Decided, Impact, Proposal, ProposalImpact
from adaptms_services.app.impact import impact
from adaptms_services.scheduler.refresh import Refresher
from adaptms_services.scoring.worker import Scorer

_Open = events.Proposed | events.ChangeProposed


class Proposals:
    def __init__(self, store: Store, scorer: Scorer, refresher: Refresher) -> None:
        self._store, self._scorer, self._refresher = store, scorer, refresher

    def open(self, task: str | None = None) -> list[Proposal]:
        """Oldest first."""
        records = [self._store.tasks.find(task)] if task else self._store.tasks
        found = [_shown(record, one) for record in records for one in self._open(record)]
        return sorted(found, key=lambda proposal: proposal.id)

    def preview(self, number: int) -> ProposalImpact:
        """Which calls approving would change."""
        record, proposal = self._find(number)
        found = impact(self._store, self._scorer, record, change_of(proposal))
        return ProposalImpact(**vars(found), proposal=_shown(record, proposal))

    def preview_version(self, task: str, version: str) -> Impact:
        """Which calls putting any version to use would change."""
        record = self._store.tasks.find(task)
        model = record.find_model(version)
        if self._store.tasks.uses_withdrawn(model):
            raise ConflictError(
                f"version {model.version} holds a withdrawn sample, and scores nothing until it "
                "has been rebuilt, as `promote` and `rollback` do"
            )
        promoted = events.Promoted(task_name=task, model_id=model.model_id, reason="")
        return impact(self._store, self._scorer, record, promoted)

    def approve(self, number: int, view: int, reason: str, actor: str) -> Decided:
        """Put a change into effect, unless the task scores otherwise than when `view` was had."""
        with self._refresher.deciding, self._store.transaction(actor) as transaction:
            record, proposal = self._find(number)
            if view != view_of(record):
                raise ConflictError(
                    f'"{record.name}" has had another model or calibration since that preview: '
                    f"look at proposal {number} again"
                )
            about = {"task_name": record.name, "proposal": number, "reason": reason}
            transaction.add(events.Approved.model_validate(about))
            transaction.add(change_of(proposal, reason))
        return Decided(proposal=_shown(record, proposal), outcome="approved")

    def reject(self, number: int, reason: str, actor: str) -> Decided:
        """Close a proposal. Rejecting a definition brings back that of the model in use."""
        with self._refresher.deciding, self._store.transaction(actor) as transaction:
            record, proposal = self._find(number)
            name, shown = record.name, _shown(record, proposal)
            if shown.kind == "definition" and record.model:
                task, policy = record.model.task, record.policy
                transaction.add(events.TaskDefined(task_name=name, task=task, policy=policy))
            model_id = proposal.model_id if isinstance(proposal, events.Proposed) else None
            transaction.add(
                events.Rejected(task_name=name, model_id=model_id, proposal=number, reason=reason)
            )
        return Decided(proposal=shown, outcome="rejected")

    def _open(self, record: TaskRecord) -> list[_Open]:
        return [
            one
            for one in record.proposals.values()
            if isinstance(one, events.ChangeProposed)
            or not self._store.tasks.uses_withdrawn(record.models[one.model_id or ""])
        ]

    def _find(self, number: int) -> tuple[TaskRecord, _Open]:
        store = self._store
        for record in store.tasks:
            for proposal in self._open(record):
                if proposal.seq == number:
                    return record, proposal
        if not any(isinstance(entry.event(), _Open) for entry in store.history.get([number])):
            raise NotFoundError(f"no proposal {number}: see `adaptms proposals`")
        for cls in (events.Approved, events.Rejected):
            for made in store.history.events(cls, after=number):
                if isinstance(made, events.Approved | events.Rejected) and made.proposal == number:
                    raise ConflictError(f'proposal {number} was {made.kind} by "{made.actor}"')
        raise ConflictError(
            f"proposal {number} has been overtaken by a later proposal, decision or withdrawal: "
            "see `adaptms proposals`, or refresh the task"
        )


def _shown(record: TaskRecord, proposal: _Open) -> Proposal:
    kind: Literal["first_model", "model", "definition", "calibration"]
    if isinstance(proposal, events.ChangeProposed):
        made, version, by = proposal.change, None, proposal.actor
        verb = "calibrate" if made.calibration_id else "lift the calibration of"
        kind, what = "calibration", f'{verb} site "{made.site}"'
    else:
        model, in_use = record.models[proposal.model_id or ""], record.model
        version, by = model.version, proposal.requested_by or proposal.actor
        kind = "model" if in_use else "first_model"
        what = f"use version {version}"
        if in_use and in_use.task != model.task:
            kind, what = "definition", f"{what}, with a new definition"
    return Proposal(
        id=proposal.seq,
        task=record.name,
        kind=kind,
        what=what,
        reason=proposal.reason,
        proposed_at=proposal.at,
        proposed_by=by,
        model_version=version,
    )
