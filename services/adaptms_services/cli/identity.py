"""`conflicts` and `twins`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.events import Settlement, TwinsSeparated
from adaptms.domain.outcome import said_as
from adaptms_services.answers.identity import ConflictShown, Specimen
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, Reason, given, group, option
from adaptms_services.cli.output import emit, say, table, when

conflicts = group("Settle runs that came under an id in use.", "list")
twins = group("Show the runs of one specimen, and possible mix-ups.", "list")

Numbers = Annotated[list[int] | None, typer.Argument(metavar="CONFLICT")]
Every = Annotated[bool, typer.Option("--all", help="All that wait.")]
OfSample = Annotated[str | None, option("ID", "Only this sample's.")]


@conflicts.command("list")
def list_conflicts(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Settled and failed ones too.")] = False,
    sample: OfSample = None,
    as_json: AsJson = False,
) -> None:
    """List the held runs that wait for a person."""
    with connect(ctx) as client:
        query = {"all": everything, "sample": sample}
        found = list(client.pages("/api/conflicts", ConflictShown, sys.maxsize, **query))
    return emit(found) if as_json else table(map(_conflict_row, found), "No conflicts.")


@conflicts.command()
def replace(
    ctx: typer.Context,
    numbers: Numbers = None,
    every: Every = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """It is the same sample: its values replace those stored."""
    _settle(ctx, "replace", numbers, every, reason, as_json)


@conflicts.command()
def another(
    ctx: typer.Context,
    numbers: Numbers = None,
    every: Every = False,
    new_id: Annotated[str | None, option("ID", "Its own id. Unset: ID~HASH.", "--as")] = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """It is another sample: store it under an id of its own."""
    if new_id and len(numbers or ()) != 1:
        raise InputError("--as names one run: give one conflict")
    _settle(ctx, "another", numbers, every, reason, as_json, new_id)


@conflicts.command()
def discard(
    ctx: typer.Context,
    numbers: Numbers = None,
    every: Every = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """It is not wanted. It stays in the ledger, and can still be taken later."""
    _settle(ctx, "discard", numbers, every, reason, as_json)


@twins.command("list")
def list_twins(
    ctx: typer.Context,
    mix_ups: Annotated[bool, typer.Option("--mix-ups", help="Only possible mix-ups.")] = False,
    sample: OfSample = None,
    as_json: AsJson = False,
) -> None:
    """List the specimens that were run more than once."""
    with connect(ctx) as client:
        found = list(
            client.pages("/api/twins", Specimen, sys.maxsize, mix_ups=mix_ups, sample=sample)
        )
    rows = (row for number, one in enumerate(found, 1) for row in _twin_rows(number, one))
    return emit(found) if as_json else table(rows, "No twins.")


@twins.command()
def separate(
    ctx: typer.Context,
    sample: Annotated[str, typer.Argument(metavar="SAMPLE")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Record that a run is of another specimen than its twins."""
    with connect(ctx, writes=True) as client:
        body = given({"sample_id": sample, "reason": reason})
        done = client.post("/api/twins/separate", body, TwinsSeparated)
    return emit([done]) if as_json else say(f"Separated from {', '.join(done.twins)}.")


def _settle(
    ctx: typer.Context,
    decision: Settlement,
    numbers: list[int] | None,
    every: bool,
    reason: str | None,
    as_json: bool,
    new_id: str | None = None,
) -> None:
    if bool(numbers) == every:
        raise InputError("give numbers from `adaptms conflicts`, or --all")
    body = given({"decision": decision, "new_id": new_id, "reason": reason})
    with connect(ctx, writes=True) as client:
        chosen = numbers or [
            c.id for c in client.pages("/api/conflicts", ConflictShown, sys.maxsize)
        ]
        done = [client.post(f"/api/conflicts/{number}", body, ConflictShown) for number in chosen]
    return emit(done) if as_json else table(map(_conflict_row, done), "No conflicts.")


def _conflict_row(one: ConflictShown) -> dict[str, object]:
    state = "waits" if one.waits else "set aside"
    if done := one.settled:
        state = f"{done.became or done.decision}, by {done.actor}"
    return {
        "conflict": one.id, "sample": one.sample_id, "at": when(one.held.at),
        "file": one.held.source, "stored from": one.stored.source, "why": one.reason,
        "distance": one.distance, "strangers": one.strangers, "state": state,
    }  # fmt: skip


def _twin_rows(number: int, specimen: Specimen) -> Iterator[dict[str, object]]:
    for run in specimen.runs:
        row: dict[str, object] = {
            "specimen": number, "sample": run.sample_id, "subject": run.metadata.get("subject"),
            "proteins": run.depth, "distance": run.distance, "strangers": specimen.strangers,
        }  # fmt: skip
        for task in specimen.tasks:
            for result in (r for r in task.results if r.sample_id == run.sample_id):
                marks = " (stands)" * (task.stands == run.sample_id) + " (calls differ)" * (
                    task.agree is False
                )
                row[f"task {task.task}"] = (
                    said_as(result.status, result.call or result.estimate) + marks
                )
        differing = (
            f"{column} {run.metadata.get(column, 'unknown')}" for column in specimen.mix_up
        )
        yield row | {"possible mix-up": ", ".join(differing) or None}
