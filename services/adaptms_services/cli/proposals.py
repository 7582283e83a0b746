"""`adaptms proposals`."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from adaptms.domain.change import Difference
from adaptms.domain.errors import InputError
from adaptms_services.answers.control import Decided, Impact, Proposal, ProposalImpact
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, OfTask, group, option
from adaptms_services.cli.output import emit, fields, say, table, when

Number = Annotated[int, typer.Argument(metavar="ID", help="From `adaptms proposals`.")]
Why = Annotated[str, option("TEXT", "Why, for the ledger.")]

proposals = group("See, approve and reject the changes that wait for approval.", "list")

_LISTED = 50  # calls; `--json` has the rest


@proposals.command("list")
def list_proposals(ctx: typer.Context, task: OfTask = None, as_json: AsJson = False) -> None:
    """List the models, definitions and calibrations that wait."""
    with connect(ctx) as client:
        found = client.get("/api/proposals", list[Proposal], task=task)
    return emit(found) if as_json else table(map(_row, found), "Nothing waits for approval.")


@proposals.command()
def show(ctx: typer.Context, number: Number, as_json: AsJson = False) -> None:
    """Show which calls approving would change, and a new model's features."""
    with connect(ctx) as client:
        found = client.get(f"/api/proposals/{number}", ProposalImpact)
    if as_json:
        return emit([found])
    _print(found)
    say()
    return say(f"To approve: {_command(found)}")


@proposals.command()
def approve(
    ctx: typer.Context,
    number: Number,
    reason: Why,
    view: Annotated[int | None, option("N", "As `proposals show` gave it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put a change into effect. Without --view, show it first and ask."""
    if view is None:
        with connect(ctx) as client:
            found = client.get(f"/api/proposals/{number}", ProposalImpact)
        if not as_json:
            _print(found)
        if as_json or not sys.stdin.isatty():
            raise InputError(f"nothing is approved unseen. Once you have looked: {_command(found)}")
        typer.confirm("Approve?", abort=True)
        view = found.view
    _decide(ctx, f"{number}/approve", {"reason": reason, "view": view}, as_json)


@proposals.command()
def reject(ctx: typer.Context, number: Number, reason: Why, as_json: AsJson = False) -> None:
    """Close a proposal. Rejecting a definition brings back that of the model in use."""
    _decide(ctx, f"{number}/reject", {"reason": reason}, as_json)


def print_impact(found: Impact) -> None:
    """The calls that a change would alter."""
    if found.definition:
        print_differences(found.definition)
        say()
    of = f"the newest {found.compared:,} of " * (found.compared < found.samples)
    counts = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in found.counts.items())
    say(f"Calls that would change, among {of}{found.samples:,} samples: {counts or 'none'}.")
    rows = [
        {"sample": one.sample_id, "change": one.change, "now": one.before and one.before.words}
        | {"would be": one.after.words, "released": one.released or None}
        for one in found.calls[:_LISTED]
    ]
    if rows:
        table(rows)
    if len(found.calls) > _LISTED:
        say(f"And {len(found.calls) - _LISTED:,} more: see --json, or the console.")


def print_differences(found: Iterable[Difference]) -> None:
    """What a new definition changes."""
    table(
        {"field": one.field, "before": one.before, "after": one.after}
        | {"note": "LOOSENS CONTROL" * one.loosens}
        for one in found
    )


def _print(found: ProposalImpact) -> None:
    fields(_row(found.proposal))
    say()
    print_impact(found)
    if found.features:
        say()
        names = [feature.gene or feature.protein for feature in found.features]
        fields(
            {"features": names, "added": found.features_added, "removed": found.features_removed}
        )


def _command(found: ProposalImpact) -> str:
    return f"adaptms proposals approve {found.proposal.id} --view {found.view} --reason TEXT"


def _decide(ctx: typer.Context, path: str, body: dict[str, object], as_json: bool) -> None:
    with connect(ctx, writes=True) as client:
        done = client.post(f"/api/proposals/{path}", body, Decided)
    said = f'{done.outcome.title()}, for "{done.proposal.task}": {done.proposal.what}.'
    return emit([done]) if as_json else say(said)


def _row(proposal: Proposal) -> dict[str, object]:
    return {
        "id": proposal.id,
        "task": proposal.task,
        "what": proposal.what,
        "proposed": f"{when(proposal.proposed_at)} by {proposal.proposed_by}",
        "reason": proposal.reason,
    }
