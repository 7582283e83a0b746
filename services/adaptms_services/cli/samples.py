"""`add`, `label` and `score`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from adaptms.domain.errors import InputError
from adaptms.formats.folders import Scan, scan
from adaptms.formats.receipts import FileRead, SheetReport, Unmatched
from adaptms_services.answers.samples import Added, Changes
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, Sheet, expands, read_options
from adaptms_services.cli.output import emit, say, some, table, warn
from adaptms_services.cli.results import print_results
from adaptms_services.client import Client

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH", help="Files or folders.", readable=False)
]
A = TypeVar("A", bound=Added)

_LISTED = 10  # files, or names that did not match; `--json` has them all
_CELLS = 50
_KEPT = "Corrected since, so not set back (--corrections overwrite would):"
_MISMATCHES = {
    "no_row": "{n} run{s} did not match:",
    "not_stored": "{n} sheet row{s} did not match:",
    "awaits_run": "{n} sheet row{s} did not match any run, and made no sample{s}. "
    "`adaptms awaiting` lists or drops such rows:",
}


@expands(options=read_options)
def add(
    ctx: typer.Context,
    paths: Paths,
    *,
    sheet: Sheet = None,
    as_json: AsJson = False,
    options: dict[str, Any],
) -> None:
    """Store the samples in files or folders, with their metadata and labels."""
    _finish(_deliver(ctx, Client.deliver, paths, sheet, options), as_json)


@expands(options=read_options)
def label(
    ctx: typer.Context,
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="CSV, TSV, xlsx or SDRF.")],
    *,
    as_json: AsJson = False,
    options: dict[str, Any],
) -> None:
    """Add or correct labels and metadata, before or after the measurement arrives."""
    _finish(_deliver(ctx, Client.deliver, [], sheet, options), as_json)


@expands(options=read_options)
def score(
    ctx: typer.Context,
    paths: Paths,
    *,
    sheet: Sheet = None,
    as_json: AsJson = False,
    options: dict[str, Any],
) -> None:
    """Store samples as `add` does, wait, and print a result for each sample and task."""
    answer = _deliver(ctx, lambda client, *given: client.score(*given), paths, sheet, options)
    if as_json:
        emit(answer.results)
    elif answer.results:
        print_results(answer.results)
    print_changes(answer.changes)
    # The sheet of a whole study has rows for runs that are not being scored now.
    print_unmatched([u for u in answer.unmatched if u.cause != "awaits_run"])
    for skipped in answer.skipped:
        samples = some(skipped.samples, "sample")
        warn(f'Task "{skipped.task}", for {samples}: {skipped.reason}')
    answer.errors.extend(f"not scored: {line}" for line in _held(answer))
    if pending := answer.pending:
        answer.errors.append(
            f"{some(pending, 'sample')}: stored but not scored: the hub has no scorer, or is "
            "stopping. Start `adaptms worker`, or serve with --scorers 1; see `adaptms results`."
        )
    elif answer.samples and not (answer.results or answer.skipped):
        warn("The samples are stored, but there is no task yet: see `adaptms task add`.")
    elif not (answer.samples or answer.errors):
        answer.errors.append("there is nothing to score: these files hold no measurements")
    fail_on(answer.errors)


def gather(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files in these files and folders, and what is wrong with those that cannot be read."""
    problems: dict[Path, str | None] = {}
    for path in paths:
        seen = scan(path) if path.is_dir() else Scan([path])
        for file, reason in list(seen.passed_over.items())[:_LISTED]:
            warn(f"Passed over {file}: {reason}")
        found = {file: _unreadable(file) for file in seen.files}
        problems |= found or {path: f"{path}: the folder has no table of proteins or samples"}
    return [file for file in problems if not problems[file]], [*filter(None, problems.values())]


def print_unmatched(unmatched: Sequence[Unmatched]) -> None:
    """Runs without a row and rows without a run, on standard error."""
    for cause, heading in _MISMATCHES.items():
        items = sorted((u for u in unmatched if u.cause == cause), key=lambda u: not u.nearest)
        if items:
            warn(heading.format(n=len(items), s="s" * (len(items) > 1)))
        for item in items[:_LISTED]:
            nearest = f"; nearest: {', '.join(item.nearest)}" if item.nearest else ""
            warn(f"  {item.name}: {item.reason}{nearest}")
        if len(items) > _LISTED:
            warn(f"  and {len(items) - _LISTED} more, which `add --json` and `inspect --json` list")


def summary(answer: Added) -> str:
    """How many samples and values a delivery changes."""
    counts, changes = answer.counts, answer.changes
    samples = f"Samples: {counts.new} new, {counts.revised} revised, {counts.unchanged} unchanged. "
    values = f" Values: {changes.new} new, {changes.replaced} replaced."
    has_sheet = any(isinstance(file.report, SheetReport) for file in answer.files)
    metadata = f"Metadata: {counts.metadata_changed} changed."
    held = f"Not taken for their ids: {len(answer.held)}. " * bool(answer.held)
    return samples * bool(answer.samples) + held + metadata + values * has_sheet


def print_changes(changes: Changes) -> None:
    """The stored values that a sheet replaces, and those that it may not, on standard error."""
    for outcome, count, heading, line in (
        ("replaced", changes.replaced, "Stored values replaced:", '"{stored}" -> "{sheet}"'),
        ("kept", changes.kept, _KEPT, 'stays "{stored}", not "{sheet}"'),
    ):
        if count:
            warn(heading)
        for cell in [cell for cell in changes.cells if cell.outcome == outcome][:_CELLS]:
            values = line.format(stored=cell.stored or "", sheet=cell.sheet)
            warn(f"  {cell.sample_id}, {cell.column}: {values}")
        if count > _CELLS:
            warn(f"  and {count - _CELLS} more, which --json lists")


def fail_on(errors: Sequence[str]) -> None:
    """Name each thing that was refused and, if there is any, exit non-zero."""
    for error in errors:
        warn(f"Error: {error}")
    if errors:
        raise typer.Exit(1)


def _deliver(
    ctx: typer.Context,
    send: Callable[..., A],
    paths: Sequence[Path],
    sheet: Path | None,
    options: dict[str, Any],
) -> A:
    if sheet and (problem := _unreadable(sheet)):
        raise InputError(problem)
    files, errors = gather(paths)
    if paths and not files:
        fail_on(errors)
    with connect(ctx, writes=True) as client:
        named = [(file, str(file)) for file in files]
        answer = send(client, named, sheet and (sheet, str(sheet)), options)
    return answer.model_copy(update={"errors": errors + answer.errors})


def _unreadable(file: Path) -> str | None:
    if not file.exists():
        return f"{file}: no such file or folder"
    if file.is_dir():
        return f"{file}: this is a folder, where a file is needed"
    return None if os.access(file, os.R_OK) else f"{file}: permission denied"


def _finish(answer: Added, as_json: bool) -> None:
    if as_json:
        emit([answer])
        return fail_on(answer.errors)
    read = [file for file in answer.files if not file.error]
    if read:
        table(map(_file_row, read[-_LISTED:]))
        if len(read) > _LISTED:
            say(f"and {len(read) - _LISTED} more files")
        say(summary(answer))
    notes = dict.fromkeys(note for file in read if file.report for note in file.report.notes)
    for note in list(notes)[:_LISTED]:
        warn(f"Note: {note}")
    print_changes(answer.changes)
    for line in _held(answer):
        warn(line)
    print_unmatched(answer.unmatched)
    return fail_on(answer.errors)


def _held(answer: Added) -> list[str]:
    lines = [
        f"{run.sample_id} in {run.file} is {str(run.measurement).replace('_', ' ')}: {run.note}"
        for run in answer.held[:_LISTED]
    ]
    more = len(answer.held) - _LISTED
    return [*lines, f"and {more} more, which `add --json` lists"] if more > 0 else lines


def _file_row(file: FileRead) -> dict[str, object]:
    shown = ("format", "quantity", "scale", "proteins", "rows")  # of a table, or of a sheet
    facts = {key: getattr(file.report, key, None) for key in shown}
    return {"file": file.name, **facts, "samples": len(file.samples) or None}
