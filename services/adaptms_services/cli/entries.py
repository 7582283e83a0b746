"""Ledger entries in words, and `changes`: the entries that wait for review."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

import typer

from adaptms.domain import events
from adaptms.domain.errors import InputError
from adaptms.domain.ledger import LedgerEntry
from adaptms_services.answers.results import Acknowledged
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, Limit, group, option
from adaptms_services.cli.output import emit, plain, say, table, when

changes = group("Review calls that have changed.", "list")

_WIDEST = 200  # `--json` has the rest


@changes.command("list")
def list_changes(
    ctx: typer.Context,
    acknowledged: Annotated[
        bool, typer.Option("--acknowledged", help="Those that have been reviewed instead.")
    ] = False,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List the changed calls that wait for review."""
    with connect(ctx) as client:
        found = list(client.pages("/api/changes", LedgerEntry, limit, acknowledged=acknowledged))
    rows = (entry_row(entry) | {"actor": None, "kind": None} for entry in found)
    return emit(found) if as_json else table(rows, "No changed calls.")


@changes.command()
def acknowledge(
    ctx: typer.Context,
    entries: Annotated[list[int] | None, typer.Argument(metavar="ENTRY")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that wait.")] = False,
    note: Annotated[str | None, option("TEXT", "For the ledger.")] = None,
    as_json: AsJson = False,
) -> None:
    """Record that you have seen these changed calls."""
    if bool(entries) == everything:
        raise InputError("give entry numbers from `adaptms changes`, or --all")
    with connect(ctx, writes=True) as client:
        seqs = entries or [e.seq for e in client.pages("/api/changes", LedgerEntry, sys.maxsize)]
        paths = (f"/api/changes/{seq}/acknowledge" for seq in seqs)
        done = [client.post(path, {"note": note}, Acknowledged) for path in paths]
    return emit(done) if as_json else say(f"Acknowledged: {len(done)}.")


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
            was = _said(event.previous_status, event.previous_call)
            return f"{was} to {_said(event.status, event.call)} ({event.why})"
        case events.ResultIssued():
            return f"{_said(event.status, event.call)} ({event.why})"
        case events.Decision():
            return decided(event)
        case events.AccessChanged():
            return f"token {event.name} ({event.role}) {event.change}"
    return entry.body


def _said(status: str, call: str | None) -> str:
    return f"{status} {call}" if call else status
