"""What counts as a changed call."""

from typing import NamedTuple

from adaptms.domain.change import Change
from adaptms.domain.events import Signed
from adaptms.domain.names import category
from adaptms.domain.outcome import Estimate, Outcome, Status
from adaptms.domain.result import ResultBrief, Why

NEW_MODEL: tuple[Why, ...] = ("promoted", "rolled_back", "rebuilt", "requested")


class Said(NamedTuple):
    """All of a result that bears on whether its call has changed."""

    status: Status
    call: str | None
    estimate: Estimate | None = None

    @classmethod
    def of(cls, result: "_Call | Signed") -> "Said":
        return cls(result.status, result.call, result.estimate)


_Call = Said | Outcome | ResultBrief


def agree(before: _Call, after: _Call) -> bool:
    """Whether both favour one class, or the later estimate is within the earlier interval."""
    if before.estimate and after.estimate:
        return before.estimate.holds(after.estimate.value)
    same_kind = bool(before.estimate) == bool(after.estimate)
    return same_kind and category(before.call or "") == category(after.call or "")


def change_between(before: _Call, after: _Call) -> Change:
    """The kind of a changed call."""
    if before.status != "called":
        return "against_lean"
    if after.status == "called":
        return "reversed"
    return "weakened" if agree(before, after) else "taken_back"


def needs_action(change: Change, why: Why, *, released: bool) -> bool:
    """Each new model moves a few calls to just under the threshold, and still favours them.

    That is for a person only if the call was signed for, and so goes on standing.
    """
    return change != "weakened" or released or why not in NEW_MODEL


def changes_call(previous: _Call, unreviewed: Said | None, after: _Call) -> bool:
    """Whether a new result does. A call can also be reversed by way of uncertain results."""
    if unreviewed and unreviewed.status == after.status == "called" != previous.status:
        return call_changed(unreviewed, after) or call_changed(previous, after)
    return call_changed(previous, after)


def call_changed(before: _Call, after: _Call) -> bool:
    """A call was reversed or taken back, or is made against the earlier lean.

    An uncertain result that leans the other way now is no news: nobody could act on either.
    """
    if not agree(before, after):
        return "called" in (before.status, after.status)
    return before.status == "called" and after.status != "called"
