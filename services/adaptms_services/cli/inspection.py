"""`adaptms inspect`."""

from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptms.domain.errors import InputError
from adaptms_services.answers.samples import Added
from adaptms_services.cli.context import connect, home_of, url_of
from adaptms_services.cli.options import AsJson, Sheet, expands, option, read_options
from adaptms_services.cli.output import emit, fields, say, table, warn
from adaptms_services.cli.samples import (
    Paths,
    fail_on,
    gather,
    print_changes,
    print_unmatched,
    summary,
)

if TYPE_CHECKING:
    from adaptms.formats.receipts import Reading


@expands(options=read_options)
def inspect(
    ctx: typer.Context,
    paths: Paths,
    *,
    sheet: Sheet = None,
    export: Annotated[
        Path | None,
        option("OUT", "Write proteins by samples, on the file's scale: .tsv, .parquet or .h5ad."),
    ] = None,
    as_json: AsJson = False,
    options: dict[str, Any],
) -> None:
    """Show what `add` would store, and which stored values a sheet would change."""
    files, errors = gather(paths)
    if export and len(files) > 1:
        raise InputError(f"--export takes one file at a time; {len(files)} were found")
    sources = [path for path in (*files, sheet) if path and path.exists()]
    if export and export.exists() and any(map(export.samefile, sources)):
        raise InputError(f"{export} is being read: export to another file")
    if not files:
        fail_on(errors)
    if export:
        _export(files[0], export, options)
    reading = _preview(ctx, files, sheet, options) or _read(files, sheet, options)
    whole = reading.model_dump(include={"unmatched", "counts", "changes"})
    given = reading.files[-1].report if sheet else None
    for file in reading.files[:-1] if sheet and len(reading.files) > 1 else reading.files:
        if export and file.awaits_sheet:  # an export needs no ratios
            warn(f"Exported, but it cannot be stored: {file.error}")
        elif file.error:
            errors.append(file.error)
        if not file.report:
            continue
        report = {"file": file.name, **file.report.model_dump()}
        if given:
            report["sheet"] = given.model_dump()
        if as_json:
            emit([report | whole])
            whole = {}  # said once, with the first file
        else:
            _show(report)
    if isinstance(reading, Added):
        errors += reading.errors[sum(bool(file.error) for file in reading.files) :]
        if not as_json and any(file.report for file in reading.files):
            say(f"If added now: {summary(reading)}")
            print_changes(reading.changes)
    if not as_json:
        print_unmatched(reading.unmatched)
    fail_on(errors)


def _export(file: Path, target: Path, given: dict[str, Any]) -> None:
    from adaptms.formats.export import export_table
    from adaptms.formats.options import ReadOptions
    from adaptms.formats.tables import read_table

    export_table(read_table(file, ReadOptions(**given)), target)


def _preview(
    ctx: typer.Context, files: list[Path], sheet: Path | None, options: dict[str, Any]
) -> Added | None:
    """What is stored already decides ids, ratios and changes. None if there is no store to ask."""
    from adaptms_services.client import AccessError, HubUnreachableError

    if not (url_of(ctx) or any(home_of(ctx).glob("*.duckdb"))):
        return None
    try:
        with connect(ctx) as client:
            named = [(file, str(file)) for file in files]
            return client.inspect(named, (sheet, str(sheet)) if sheet else None, options)
    except (AccessError, HubUnreachableError) as error:
        warn(f"Note: shown as for an empty store, since the hub cannot be asked: {error}")
        return None


def _read(files: list[Path], sheet: Path | None, given: dict[str, Any]) -> "Reading":
    from adaptms.formats.delivery import Upload, read_delivery
    from adaptms.formats.options import ReadOptions

    uploads = [Upload(file, str(file)) for file in files]
    labels = Upload(sheet, str(sheet)) if sheet else None
    return read_delivery(uploads, labels, ReadOptions(**given)).reading


def _show(report: dict[str, Any]) -> None:
    depth = report.pop("depth", {})
    if depth:
        low, high = min(depth.values()), max(depth.values())
        report["samples"] = len(depth)
        report["depth"] = f"{median(depth.values()):g} per run (median), from {low} to {high}"
    fields(report)
    say()
    if depth:
        table({"sample": sample, "depth": count} for sample, count in depth.items())
        say()
