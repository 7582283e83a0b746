"""What counts as a changed call."""

from typing import Literal, NamedTuple, get_args

from adaptms.domain.names import category
from adaptms.domain.outcome import Outcome, Status
from adaptms.domain.result import ResultBrief

Change = Literal["reversed", "taken_back", "against_lean"]
CHANGES: tuple[Change, ...] = get_args(Change)  # the gravest first


class Said(NamedTuple):
    """All of a result that bears on whether its call has changed."""

    status: Status
    call: str | None


_Call = Said | Outcome | ResultBrief


def change_between(before: _Call, after: _Call) -> Change:
    """The kind of a changed call."""
    if before.status != "called":
        return "against_lean"
    return "reversed" if after.status == "called" else "taken_back"


def changes_call(previous: _Call, unreviewed: Said | None, after: _Call) -> bool:
    """Whether a new result does. A call can also be reversed by way of uncertain results."""
    if unreviewed and unreviewed.status == after.status == "called" != previous.status:
        return call_changed(unreviewed, after) or call_changed(previous, after)
    return call_changed(previous, after)


def call_changed(before: _Call, after: _Call) -> bool:
    """A call was reversed or taken back, or is made against the earlier lean.

    An uncertain result that leans the other way now is no news: nobody could act on either.
    """
    if category(before.call or "") != category(after.call or ""):
        return "called" in (before.status, after.status)
    return before.status == "called" and after.status != "called"
