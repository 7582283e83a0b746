"""What counts as a changed call."""

from adaptms.domain.names import category
from adaptms.domain.outcome import Outcome
from adaptms.domain.result import ResultBrief


def call_changed(before: ResultBrief, after: Outcome | ResultBrief) -> bool:
    """A call was reversed or taken back, or is made against the earlier lean.

    An uncertain result that leans the other way now is no news: nobody could act on either.
    """
    if category(before.call or "") != category(after.call or ""):
        return "called" in (before.status, after.status)
    return before.status == "called" and after.status != "called"
