"""Ledger entries in words."""

from collections.abc import Iterable, Iterator, Mapping

from adaptms.domain import events
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.outcome import said_as
from adaptms.domain.result import ResultBrief
from adaptms.domain.standing import caution
from adaptms_services.cli.output import plain, when

_WIDEST = 200  # `--json` has the rest


def entry_row(entry: LedgerEntry) -> dict[str, object]:
    """An entry as a row of a table."""
    what = plain(_gist(entry))
    return {
        "entry": entry.seq, "at": when(entry.at), "actor": entry.actor, "kind": entry.kind,
        "sample": entry.sample_id, "task": entry.task,
        "what": what if len(what) <= _WIDEST else f"{what[: _WIDEST - 3]}...",
    }  # fmt: skip


def learnt(entries: Iterable[LedgerEntry]) -> Iterator[dict[str, object]]:
    """What became known about one sample, entry by entry."""
    before: Mapping[str, str] = {}
    for entry in entries:
        row = entry_row(entry) | {"sample": None}
        if isinstance(event := entry.event(), events.Described):
            now = event.metadata
            row["what"] = {k: now.get(k) for k in {**before, **now} if before.get(k) != now.get(k)}
            before = now
        yield row


def decided(decision: events.Decision) -> str:
    """What was decided, by whom, and why."""
    asked = f" for {decision.requested_by}" if decision.requested_by else ""
    return f"{decision.kind} by {decision.actor}{asked}: {decision.reason}"


def _gist(entry: LedgerEntry) -> object:
    match event := entry.event():
        case None:
            return "erased"
        case events.Described():
            return event.metadata
        case events.Measured():
            return f"revision {event.revision}, {event.depth} proteins, from {event.source.name}"
        case events.RunHeld():
            return f"held ({event.cause}), {event.depth} proteins, from {event.source.name}"
        case events.ConflictSettled():
            return f"conflict {event.conflict}: {event.became or event.decision}; {event.reason}"
        case events.TwinsFound():
            return f"twin of {event.twin}: {event.distance} apart, and strangers {event.strangers}"
        case events.CallChanged():
            was = said_as(event.previous_status, event.previous_call or event.previous_estimate)
            notes = ", ".join((event.why, *event.contaminated, *_cautions(event)))
            return f"{was} to {said_as(event.status, event.call or event.estimate)} ({notes})"
        case events.ResultIssued():
            notes = ", ".join((event.why, *event.quality.contaminated, *_cautions(event)))
            return f"{said_as(event.status, event.call or event.estimate)} ({notes})"
        case events.StateChanged():
            return f"{event.state}: result {event.result_id}. {event.reason}"
        case events.ControlJudged():
            return f"{event.verdict} {event.reason}".strip()
        case events.QcNews() | events.RunLeftOut() | events.StandingChanged():
            return event.reason
        case events.SiteCalibrated():
            return f'site "{event.site}": {event.words}'
        case events.Decision():
            return decided(event)
        case events.AccessChanged():
            return f"token {event.name} ({event.role}) {event.change}"
    return entry.body


def _cautions(result: ResultBrief) -> list[str]:
    return [doubt] if (doubt := caution(result.standing)) else []
