"""`query`: one SELECT on the store's views."""

import csv
import sys
from typing import Annotated

import orjson
import typer
from pydantic import JsonValue

from adaptms.domain.query import QueryAnswer
from adaptms.formats.formulas import inert
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson
from adaptms_services.cli.output import emit, table, warn


def query(
    ctx: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    as_csv: Annotated[bool, typer.Option("--csv", help="CSV on standard output.")] = False,
    as_json: AsJson = False,
) -> None:
    """Select from the store's views.

    They are samples, metadata, proteins, intensities, tasks, models, feature_lists, decisions and
    results. "DESCRIBE samples" lists the columns of one.
    """
    with connect(ctx) as client:
        found = client.post("/api/query", {"sql": sql}, QueryAnswer)
    names = _distinct([column.name for column in found.columns])
    rows = (dict(zip(names, row, strict=True)) for row in found.rows)
    if as_json:
        emit(rows)
    elif as_csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(inert, names))
        writer.writerows(map(_cell, row) for row in found.rows)
    else:
        table(rows, "No rows.")
    if found.truncated:
        warn(f"Only the first {len(found.rows):,} rows. Narrow the query, or run it on a backup.")


def _distinct(names: list[str]) -> list[str]:
    """A join may give two columns one name."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_"
        found[name] = None
    return list(found)


def _cell(value: JsonValue) -> object:
    return orjson.dumps(value).decode() if isinstance(value, dict | list) else inert(value)
