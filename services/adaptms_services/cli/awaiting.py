"""`awaiting`: rows of sheets whose runs have not come."""

from typing import Annotated

import typer

from adaptms_services.answers.samples import AwaitingRow
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, group, option
from adaptms_services.cli.output import emit, say, some, table, when

awaiting = group("Labels and metadata that are kept for runs that have not come.", "list")


@awaiting.command("list")
def list_rows(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List them, oldest first."""
    with connect(ctx) as client:
        rows = list(client.pages("/api/awaiting", AwaitingRow, 10**9))
    if as_json:
        return emit(rows)
    shown = ({"row": r.sample_id, "since": when(r.at), "sheet": r.sheet} for r in rows)
    return table(shown, "No row awaits a run.")


@awaiting.command()
def drop(
    ctx: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ROW")] = None,
    sheet: Annotated[str | None, option("NAME", "Those of this sheet, as listed.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take them back, so that no later run of that name gets their labels."""
    with connect(ctx) as client:
        rows = client.delete("/api/awaiting", list[AwaitingRow], id=ids, sheet=sheet, all=every)
    if as_json:
        return emit(rows)
    return say(f"Dropped {some([row.sample_id for row in rows], 'row')}.")
