"""`adaptms inspect`."""

from pathlib import Path
from statistics import median
from typing import Annotated, Any

from adaptms.domain.errors import InputError
from adaptms_services.cli.options import AsJson, Sheet, expands, option, read_options
from adaptms_services.cli.output import emit, fields, say, table
from adaptms_services.cli.samples import Paths, fail_on, gather, print_unmatched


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
    for file in files:
        try:
            report = {"file": str(file), **_read(file, sheet, export, options)}
        except InputError as error:
            errors.append(str(error))
            continue
        if as_json:
            emit([report])
        else:
            _show(report)
    fail_on(errors)


def _read(
    file: Path, sheet: Path | None, export: Path | None, given: dict[str, Any]
) -> dict[str, Any]:
    from adaptms.formats.delivery import Upload, read_delivery
    from adaptms.formats.export import export_table
    from adaptms.formats.options import ReadOptions
    from adaptms.formats.plans import IsSheetError
    from adaptms.formats.tables import read_table

    options, report = ReadOptions(**given), {}
    # These say which runs are samples, and under which ids they would be stored.
    placed = sheet or options.reference_channels or options.source
    if export or not placed:
        try:
            found = read_table(file, options)
        except IsSheetError:
            if export:
                raise
            sheets = read_delivery([], Upload(file, str(file)), options).reading
            return dict(sheets.model_dump()["files"][0]["report"])
        if export:
            export_table(found, export)
        report = found.describe()
    if placed:
        labels = Upload(sheet, str(sheet)) if sheet else None
        delivery = read_delivery([Upload(file, str(file))], labels, options)
        if error := delivery.parts[0].read.error:
            raise InputError(error)
        read = delivery.reading.model_dump(mode="json")
        report = read["files"][0]["report"]
        if sheet:
            report = report | {"sheet": read["files"][-1]["report"], "unmatched": read["unmatched"]}
    return report


def _show(report: dict[str, Any]) -> None:
    depth, unmatched = report.pop("depth", {}), report.pop("unmatched", [])
    if depth:
        low, high = min(depth.values()), max(depth.values())
        report["samples"] = len(depth)
        report["depth"] = f"{median(depth.values()):g} per run (median), from {low} to {high}"
    fields(report)
    say()
    if depth:
        table({"sample": sample, "depth": count} for sample, count in depth.items())
        say()
    print_unmatched(unmatched)
