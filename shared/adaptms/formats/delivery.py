"""The one way in: files and sheets become sample events, for the CLI, HTTP, watcher and Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from adaptms.domain.errors import InputError
from adaptms.domain.names import category
from adaptms.domain.rules.failed_runs import has_failed
from adaptms.domain.rules.revisions import is_plainly_same
from adaptms.domain.sample import Measurement, Sample, SampleEvent
from adaptms.domain.types import Metadata
from adaptms.formats import mismatches
from adaptms.formats.folder_options import options_for
from adaptms.formats.folders import OPTIONS_FILE, find_files
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms.formats.parts import Part, PartBuilder, Store
from adaptms.formats.plans import IsSheetError
from adaptms.formats.receipts import FileRead, Reading, TableReport, Unmatched
from adaptms.formats.runs import run_name
from adaptms.formats.sheet_rows import Key, SheetRow, row_key
from adaptms.formats.sheets import Sheet, read_sheet
from adaptms.formats.tables import Table, read_table


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str  # as the user knows the file, with any folders


@dataclass(frozen=True, eq=False)
class Delivery:
    parts: list[Part]  # in the order of the files, and last the sheet
    unmatched: list[Unmatched]

    @property
    def reading(self) -> Reading:
        return Reading(files=[part.read for part in self.parts], unmatched=self.unmatched)

    def events(self) -> Iterator[SampleEvent]:
        return (event for part in self.parts for event in part.events)


@dataclass(frozen=True, eq=False)
class _File:
    name: str
    options: ReadOptions
    content: Table | Sheet | InputError


def read_delivery(
    files: Sequence[Upload],
    sheet: Upload | None = None,
    options: ReadOptions = DEFAULTS,
    known: Mapping[str, Metadata] = {},
    store: Store | None = None,
) -> Delivery:
    """Read and check everything, storing nothing. `known` is the `store`'s metadata by id.

    Raises InputError only if `sheet` is refused.
    """
    read = _read_all(files, sheet, options)
    tables = [(file, file.content) for file in read if isinstance(file.content, Table)]
    sheets = [(file, file.content) for file in read if isinstance(file.content, Sheet)]
    parts = {f: _refused(f, str(f.content)) for f in read if isinstance(f.content, InputError)}
    rows, disputed = _merged_rows(content for _, content in sheets)
    builder = PartBuilder(rows, [table for _, table in tables], known, options, store)
    # Of a search's report and matrix, the matrix is the one that references are made from.
    for file, table in sorted(tables, key=lambda pair: pair[1].format.endswith("_report")):
        try:
            parts[file] = builder.table_part(table, file.name, file.options)
        except InputError as error:
            parts[file] = _refused(file, f"{file.name}: {error}", awaits_sheet=True)
    with_files = len(sheets) < len(read)
    for file, content in sheets:
        own = [row for row in rows if row.sheet == content.name]
        parts[file] = builder.sheet_part(content, own, with_files, found=sheet is None)
    lone = builder.runs_without_row if sheets else []
    runs = mismatches.runs_without_row(lone, [row.about for row in rows])
    left = builder.rows_without_run
    return Delivery(
        [parts[file] for file in read],
        [
            *mismatches.with_nearest(runs, [row.name for row in left]),
            *disputed,
            *mismatches.with_nearest(
                left, [run.name for run in runs] if with_files else builder.unlabelled()
            ),
        ],
    )


def load_samples(
    paths: Sequence[Path],
    sheet: Path | None = None,
    options: ReadOptions = DEFAULTS,
    *,
    controls: bool = False,
) -> tuple[list[Sample], dict[str, str]]:
    """The patients' samples in files and folders, and protein -> gene. Raises if one is refused.

    With `controls`, also the pools and blanks.
    """
    files = [f for p in map(Path, paths) for f in (find_files(p) if p.is_dir() else [p])]
    uploads = [Upload(file, str(file)) for file in files]
    delivery = read_delivery(uploads, Upload(Path(sheet), str(sheet)) if sheet else None, options)
    samples: dict[str, Sample] = {}
    subjects: dict[str, str] = {}  # "p7" and "P7" are one person
    genes: dict[str, str] = {}
    for part in delivery.parts:
        if part.read.error:
            raise InputError(part.read.error)
        wanted = set(part.read.samples)
        if controls and isinstance(report := part.read.report, TableReport):
            wanted.update(report.controls)
        for index, event in enumerate(e for e in part.events if e.sample_id in wanted):
            assert event.measurement is not None
            first = samples.get(event.sample_id)
            if first and not _replaces(event, event.measurement, first.measurement):
                continue
            about = {title: value for title, value in event.metadata.items() if value is not None}
            subject = about.get("subject", event.sample_id)
            subject = subjects.setdefault(category(subject), subject)
            samples[event.sample_id] = Sample(event.sample_id, subject, event.measurement, about)
            genes |= {} if index else event.genes
    return list(samples.values()), genes


def _replaces(event: SampleEvent, new: Measurement, first: Measurement) -> bool:
    """Whether a later file's run stands for its id. A study has nobody to settle a conflict."""
    if has_failed(new.depth, first.depth):
        return False
    if not (event.revises or is_plainly_same(first, new)):
        raise InputError(
            f'{event.source.name}: "{event.sample_id}" is in an earlier file too, with other '
            "values. Leave one out or, if they are the same sample, give --revises."
        )
    return True


def _read_all(files: Sequence[Upload], sheet: Upload | None, options: ReadOptions) -> list[_File]:
    given = read_sheet(sheet.path, options, name=sheet.name) if sheet else None
    stated = {f.name: f.path for f in files if PureWindowsPath(f.name).name.lower() == OPTIONS_FILE}
    read = [_read(file, options, stated) for file in files if file.name not in stated]
    if given is None:
        return read
    # A sheet in a folder, which may be an old one, must not add to the one that was asked for.
    notes = [
        f'{file.name} is a sample sheet too, and was left out. Store it with "adaptms label".'
        for file in read
        if isinstance(file.content, Sheet) and file.content.rows != given.rows
    ]
    last = _File(given.name, options, replace(given, notes=[*notes, *given.notes]))
    return [*(file for file in read if not isinstance(file.content, Sheet)), last]


def _read(file: Upload, options: ReadOptions, stated: Mapping[str, Path]) -> _File:
    try:
        options = options_for(file.name, options, stated)
    except InputError as error:
        return _File(file.name, options, InputError(f"{file.name}: not read, because of {error}"))
    try:
        try:
            return _File(file.name, options, read_table(file.path, options, name=file.name))
        except IsSheetError:
            return _File(file.name, options, read_sheet(file.path, options, name=file.name))
    except InputError as error:
        return _File(file.name, options, InputError(str(error)))  # without what its frames hold


def _refused(file: _File, error: str, awaits_sheet: bool = False) -> Part:
    return Part(FileRead(name=file.name, error=error, awaits_sheet=awaits_sheet))


def _merged_rows(sheets: Iterable[Sheet]) -> tuple[list[SheetRow], list[Unmatched]]:
    """One row for each sample. Where two sheets disagree, neither value is taken."""
    rows: dict[Key, SheetRow] = {}
    disputed: dict[tuple[SheetRow, str], Unmatched] = {}
    for sheet in sheets:
        for record in sheet.rows:
            about = dict(record)
            written = about.pop("sample_id", "")
            new = SheetRow(run_name(written), about, sheet.name, written, sheet.source)
            row = rows.setdefault(row_key(record), new)
            for title, value in about.items() if row is not new else ():
                if category(row.about.setdefault(title, value)) != category(value):
                    why = (
                        f'{title} is "{value}", but "{row.about[title]}" in {row.sheet}: not stored'
                    )
                    disputed[row, title] = mismatches.row(row.label, sheet.name, why)
    for row, title in disputed:
        del row.about[title]
    return list(rows.values()), list(disputed.values())
