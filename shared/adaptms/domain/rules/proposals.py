"""Change control: what waits for approval, and what a new definition changes."""

from typing import Any, get_args

from adaptms.domain.change import Difference
from adaptms.domain.events import ChangeProposed, Event, Promoted, Proposed, SiteCalibrated
from adaptms.domain.records import TaskRecord
from adaptms.domain.task import Policy, Task

_CONTROLS = ("approval", "release")  # each lists its values from the loosest to the strictest


def or_proposal(record: TaskRecord, change: SiteCalibrated, reason: str) -> Event:
    """What to record for a change that can alter calls: itself, or a proposal of it."""
    if record.policy.approval == "automatic":
        return change
    return ChangeProposed(task_name=record.name, change=change, reason=reason)


def is_proposed(record: TaskRecord, change: SiteCalibrated) -> bool:
    """Whether this very change waits already, or was the last on its topic to be rejected."""
    known = (record.proposals.get(change.topic), record.rejected.get(change.topic))
    return any(isinstance(p, ChangeProposed) and p.change == change for p in known)


def change_of(proposal: Proposed | ChangeProposed, reason: str = "") -> Promoted | SiteCalibrated:
    """What approving records."""
    if isinstance(proposal, ChangeProposed):
        return proposal.change
    model_id, name = proposal.model_id, proposal.task_name
    return Promoted(task_name=name, model_id=model_id, asked_for=model_id, reason=reason)


def view_of(record: TaskRecord) -> int:
    """The last entry that changed how a task scores. A preview from before it is out of date."""
    changes = (record.activation, *record.in_force)
    return max((change.seq for change in changes if change), default=0)


def keeping_control(before: Policy, policy: Policy) -> Policy:
    """A new policy, in which approval and release stay as they were unless they are named."""
    unnamed = set(_CONTROLS) - policy.model_fields_set
    return policy.model_copy(update={name: getattr(before, name) for name in unnamed})


def differences(before: Task | Policy, after: Task | Policy) -> list[Difference]:
    """The fields in which two definitions, or two policies, differ."""
    old, new = before.model_dump(mode="json"), after.model_dump(mode="json")
    return [
        Difference(field=name, before=old[name], after=value, loosens=_loosens(name, old, new))
        for name, value in new.items()
        if value != old[name]
    ]


def _loosens(name: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    if name not in _CONTROLS:
        return False
    order = get_args(Policy.model_fields[name].annotation)
    return order.index(new[name]) < order.index(old[name])
