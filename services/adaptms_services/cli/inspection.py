"""`adaptms inspect`."""

from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

from adaptms.domain.errors import InputError
from adaptms_services.cli.options import AsJson, Sheet, expands, option, read_options
from adaptms_services.cli.output import emit, fields, say, table, warn
from adaptms_services.cli.samples import Paths, fail_on, gather, print_unmatched

if TYPE_CHECKING:
    from adaptms.formats.receipts import Reading


@expands(options=read_options)
def inspect(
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
    """Show how a file would be read, and how it matches a sheet. Nothing is stored."""
    files, errors = gather(paths)
    if export and len(files) > 1:
        raise InputError(f"--export takes one file at a time; {len(files)} were found")
    sources = [path for path in (*files, sheet) if path and path.exists()]
    if export and export.exists() and any(map(export.samefile, sources)):
        raise InputError(f"{export} is being read: export to another file")
    if export and files:
        _export(files[0], export, options)
    reading = _read(files, sheet, options)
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
            emit([report | {"unmatched": [entry.model_dump() for entry in reading.unmatched]}])
        else:
            _show(report)
    if not as_json:
        print_unmatched([entry.model_dump() for entry in reading.unmatched])
    fail_on(errors)


def _export(file: Path, target: Path, given: dict[str, Any]) -> None:
    from adaptms.formats.export import export_table
    from adaptms.formats.options import ReadOptions
    from adaptms.formats.tables import read_table

    export_table(read_table(file, ReadOptions(**given)), target)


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
