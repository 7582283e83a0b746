"""`adaptms report` and `adaptms export`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from adaptms.domain.errors import InputError
from adaptms_services.cli.context import connect, sample_or_subject
from adaptms_services.cli.history import DayColumn
from adaptms_services.cli.options import AsOf, OfTask, Samples, option
from adaptms_services.cli.output import emit, say

_FORMATS = {".csv": "csv", ".xlsx": "xlsx", ".json": "fhir"}

_Json = Annotated[bool, typer.Option("--json", help="Name the written file in JSON.")]


def report(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A sample or subject.")] = None,
    sample: Annotated[str | None, option("ID", "A sample.")] = None,
    subject: Annotated[str | None, option("ID", "A subject, with all of their visits.")] = None,
    task: OfTask = None,
    day_column: DayColumn = None,
    out: Annotated[Path | None, option("FILE", "Unset: report-ID.html.", "--out", "-o")] = None,
    as_json: _Json = False,
) -> None:
    """Write a self-contained, printable page for a sample or a subject."""
    if len(given := [one for one in (name, sample, subject) if one]) != 1:
        raise InputError("name one sample or subject, as in `adaptms report --sample S1`")
    out = out or Path("report-" + re.sub(r"[^\w-]+", "_", given[0])[:100] + ".html")
    with connect(ctx) as hub:
        if name:
            sample, subject = sample_or_subject(hub, name)
        hub.download(
            "/api/report", out, sample=sample, subject=subject, task=task, day_column=day_column
        )
    _written(out, as_json)


def export(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Unset: printed.")] = None,
    out: Annotated[Path | None, option("FILE", "The same as FILE.", "--out", "-o")] = None,
    format: Annotated[
        Literal["csv", "xlsx", "fhir"] | None,
        typer.Option(help="Unset: by the file's ending (.csv, .xlsx, .json)."),
    ] = None,
    sample: Samples = None,
    subject: Annotated[str | None, option("ID", "Only this subject's samples.")] = None,
    task: OfTask = None,
    superseded: Annotated[bool, typer.Option("--all", help="Superseded results too.")] = False,
    as_of: AsOf = None,
    as_json: _Json = False,
) -> None:
    """Write the latest results as CSV, xlsx or a FHIR R4 bundle."""
    out = out or file
    kind = format or (_FORMATS.get(out.suffix.lower()) if out else "csv")
    if kind is None:
        raise InputError(f"{out}: end its name in .csv, .xlsx or .json, or give --format")
    if out is None and (kind == "xlsx" or (as_json and kind == "csv")):
        raise InputError(f"name a file to write, as in `adaptms export results.{kind}`")
    query = {"sample": sample, "subject": subject, "task": task, "as_of": as_of}
    with connect(ctx) as hub:
        if out is None:
            with hub.stream("GET", "/api/export", query | {"format": kind, "all": superseded}) as r:
                # The byte order mark is for Excel, and would trip up the next command in a pipe.
                sys.stdout.buffer.write(r.read().removeprefix("\ufeff".encode()))
            return
        hub.download("/api/export", out, format=kind, all=superseded, **query)
    _written(out, as_json)


def _written(path: Path, as_json: bool) -> None:
    return emit([{"path": str(path)}]) if as_json else say(f"Wrote {path}")
