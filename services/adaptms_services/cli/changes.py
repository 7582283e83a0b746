"""`adaptms changes`."""

import sys
from typing import Annotated

import typer

from adaptms.domain.change import CHANGES, Change
from adaptms.domain.errors import InputError
from adaptms_services.answers.control import Promotion, Review, Reviews
from adaptms_services.answers.results import Acknowledged
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, Limit, OfTask, Samples, Subjects, group, option
from adaptms_services.cli.output import emit, say, table, when

changes = group("Review calls that have changed.", "list")

OfKind = Annotated[Change | None, typer.Option("--change", help="Only this kind.")]


@changes.command("list")
def list_changes(
    ctx: typer.Context,
    acknowledged: Annotated[
        bool, typer.Option("--acknowledged", help="Those that have been reviewed instead.")
    ] = False,
    task: OfTask = None,
    sample: Samples = None,
    subject: Subjects = None,
    change: OfKind = None,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List the changed calls that wait for review, reversals first."""
    query = {"task": task, "sample": sample, "subject": subject, "change": change}
    with connect(ctx) as client:
        found = list(
            client.pages("/api/changes", Review, limit, acknowledged=acknowledged, **query)
        )
        if as_json:
            return emit(found)
        whole = client.get("/api/changes", Reviews, limit=1, acknowledged=acknowledged, **query)
    table(map(_row, found), "No changed calls.")
    counts = (f"{whole.counts[c]:,} {c.replace('_', ' ')}" for c in CHANGES if c in whole.counts)
    if found:
        say(f"In all {whole.total:,}: {', '.join(counts)}.")
    aside = f"{whole.aside:,} more are uncertain now, and lean the same way: --change weakened."
    return say(aside) if whole.aside else None


@changes.command()
def acknowledge(
    ctx: typer.Context,
    entries: Annotated[list[int] | None, typer.Argument(metavar="ENTRY")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that wait.")] = False,
    task: OfTask = None,
    change: OfKind = None,
    note: Annotated[str | None, option("TEXT", "For the ledger.")] = None,
    as_json: AsJson = False,
) -> None:
    """Record that you have seen these changed calls."""
    if bool(entries) == everything:
        raise InputError("give entry numbers from `adaptms changes`, or --all")
    with connect(ctx, writes=True) as client:
        waiting = client.pages("/api/changes", Review, sys.maxsize, task=task, change=change)
        paths = [f"/api/changes/{seq}/acknowledge" for seq in entries or (r.seq for r in waiting)]
        done = [client.post(path, {"note": note}, Acknowledged) for path in paths]
    return emit(done) if as_json else say(f"Acknowledged: {len(done)}.")


@changes.command()
def summary(
    ctx: typer.Context, task: OfTask = None, limit: Limit = 10, as_json: AsJson = False
) -> None:
    """Show what each promotion or rollback changed, newest first."""
    with connect(ctx) as client:
        found = client.get("/api/promotions", list[Promotion], task=task, limit=limit)
    rows = (
        {"at": when(one.at), "task": one.task, "version": one.model_version}
        | {"decision": f"{one.kind} by {one.actor}", "scored again": one.rescored}
        | {kind.replace("_", " "): one.changes.get(kind, 0) for kind in CHANGES}
        for one in found
    )
    return emit(found) if as_json else table(rows, "No model has been put to use.")


def _row(review: Review) -> dict[str, object]:
    return {
        "entry": review.seq,
        "at": when(review.at),
        "sample": review.sample_id,
        "task": review.task,
        "change": review.change,
        "what": f"{review.before.words} to {review.now.words} ({review.body.get('why')})",
        "released": review.released or None,
    }
