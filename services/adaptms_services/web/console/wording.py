"""Recorded values as people read them. Each is a filter in the templates."""

import re
from typing import Any

from adaptms.domain import events
from adaptms.domain.types import Value
from adaptms.reports.pages import decimal

_WHY = {
    "first_model": "First model",
    "new_sample": "New sample",
    "new_measurement": "Measured again",
    "twin_found": "Its twin is in the reference",
    "metadata_corrected": "Metadata corrected",
    "applicability_changed": "The task now applies, or no longer does",
    "promoted": "New model",
    "rolled_back": "Rollback",
    "rebuilt": "Model rebuilt after a withdrawal",
    "site_calibrated": "Site calibrated",
    "requested": "Re-scored on request",
}


def why(cause: str) -> str:
    """Why a result exists."""
    return _WHY.get(cause) or words(cause)


def words(name: str) -> str:
    """`rolled_back` as "Rolled back"."""
    return name[:1].upper() + name[1:].replace("_", " ")


def sentence(text: str | None) -> str:
    """A recorded reason, to stand by itself. A file name at its start keeps its case."""
    if not text:
        return ""
    return re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), text).rstrip(".") + "."


def flagless(complaint: str) -> str:
    """The reader names its options as the command line does; a form has fields."""
    return re.sub(r"(?<= )--([a-z-]+)", lambda flag: flag[1].replace("-", " "), complaint)


def chance(probability: float) -> str:
    """No model is certain, so rounding never gives 0% or 100%."""
    if probability >= 0.995:
        return ">99%"
    return "<1%" if probability <= 0.005 else f"{probability:.0%}"


def when(at: str) -> str:
    """A time from the ledger."""
    return f"{at[:10]} {at[11:19]}"


def collected(text: str | None) -> str:
    """A time from a sheet or an event, which may be any text. Its zone is kept."""
    return re.sub(r"(?<=\d)T(\d\d:\d\d)(:00)?", r" \1", plain(text)).replace("+00:00", "")


def gist(event: events.Event) -> str:
    """An event in a line. A result has the macro `verdict` instead."""
    match event:
        case events.Measured():
            return f"{counted(event.depth, 'protein')} from {event.source.name}"
        case events.ProteinsNumbered():
            return counted(len(event.names), "new protein id")
        case events.ModelBuilt():
            return f"Learnt from {counted(event.summary.samples, 'sample')}"
        case events.TaskDefined():
            return f"{event.task.label}: {plain(event.task.classes or 'a number')}"
        case events.ChangeAcknowledged():
            return f"Entry {event.change_seq}. {event.note}"
        case events.Described():
            return plain(event.metadata)
        case events.StateChanged():
            return f"{words(event.state)}: result {event.result_id}. {event.reason}"
        case events.Approved():
            return f"Proposal {event.proposal}. {event.reason}"
        case events.ControlJudged():
            return f"{words(event.verdict)}. {sentence(event.reason)}"
        case events.QcNews() | events.RunLeftOut() | events.StandingChanged():
            return plain(event.reason)
        case events.SiteCalibrated():
            return f'Site "{event.site}": {event.words}'
        case events.AlertRaised():
            return event.message
        case events.Decision() | events.Refused() | events.TaskRemoved() | events.Withdrawn():
            return plain(event.reason)
    return plain(event.model_dump(exclude=set(events.Event.model_fields)))


def decider(made: events.Decision) -> str:
    """Starting a refresh is no sign-off, though format 1 has that person as the actor."""
    if isinstance(made, events.Promoted | events.Proposed | events.Blocked) and not made.asked_for:
        return f"The gate, in a refresh started by {made.requested_by or made.actor}"
    return made.actor


def plain(value: Any) -> str:
    """Any JSON value, in a line."""
    match value:
        case None | "" | [] | ():
            return decimal(None)
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        case Value():
            return plain(dict(value))
        case dict():
            return "; ".join(f"{key}: {plain(item)}" for key, item in value.items()) or plain(None)
        case list() | tuple():
            return ", ".join(map(plain, value))
    return str(value)


def counted(number: int, noun: str = "") -> str:
    """A number, and its noun in the singular or plural."""
    return f"{number:,} {noun}{'s' if noun and number != 1 else ''}".rstrip()


FILTERS = {
    f.__name__: f for f in
    (why, words, sentence, flagless, chance, when, collected, gist, decider, plain, counted)
}  # fmt: skip
