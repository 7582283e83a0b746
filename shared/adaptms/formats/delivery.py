"""The one way in: files and sheets become sample events, for the CLI, HTTP, watcher and Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.names import category
from adaptms.domain.sample import Sample, SampleEvent
from adaptms.domain.source import Source
from adaptms.domain.types import Metadata
from adaptms.formats import mismatches
from adaptms.formats.events import Events, with_ratios
from adaptms.formats.folders import find_files
from adaptms.formats.identity import Identities, Placed, SheetRow
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms.formats.plans import IsSheetError
from adaptms.formats.receipts import FileRead, Reading, SheetReport, TableReport, Unmatched
from adaptms.formats.runs import run_name
from adaptms.formats.sheets import Sheet, read_sheet, row_key
from adaptms.formats.tables import Table, read_table


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str  # as the user knows the file, with any folders


@dataclass(frozen=True, eq=False)
class Part:
    """One file of a delivery. A refused file has an error and no events."""

    read: FileRead
    events: Iterable[SampleEvent] = ()


@dataclass(frozen=True, eq=False)
class Delivery:
    parts: list[Part]  # in the order of the files, and last the sheet
    unmatched: list[Unmatched]

    @property
    def reading(self) -> Reading:
        return Reading(files=[part.read for part in self.parts], unmatched=self.unmatched)

    def events(self) -> Iterator[SampleEvent]:
        return (event for part in self.parts for event in part.events)


def read_delivery(
    files: Sequence[Upload],
    sheet: Upload | None = None,
    options: ReadOptions = DEFAULTS,
    known: Mapping[str, Metadata] = {},
) -> Delivery:
    """Read and check everything, storing nothing. `known` is the store's samples by id.

    Raises InputError only if `sheet` is refused.
    """
    given = read_sheet(sheet.path, options, name=sheet.name) if sheet else None
    uploads = list(files)
    contents = [_content(file, options) for file in files]
    if sheet and given:
        # A sheet in a folder must not overrule the one that was asked for.
        others = [i for i, c in enumerate(contents) if not isinstance(c, Sheet)]
        uploads = [*(uploads[i] for i in others), sheet]
        contents = [*(contents[i] for i in others), given]
    tables = {i: c for i, c in enumerate(contents) if isinstance(c, Table)}
    sheets = {i: c for i, c in enumerate(contents) if isinstance(c, Sheet)}
    parts = {i: _refused(uploads[i], c) for i, c in enumerate(contents) if isinstance(c, str)}
    rows, disputed = _merged_rows(sheets.values())
    reader = _Reader(Identities(rows, list(tables.values()), known, options.source), known, options)
    # Of a search's report and matrix, the matrix is the one that references are made from.
    for i in sorted(tables, key=lambda i: tables[i].format.endswith("_report")):
        try:
            parts[i] = reader.table_part(tables[i], uploads[i].name)
        except InputError as error:
            parts[i] = _refused(uploads[i], f"{uploads[i].name}: {error}", awaits_sheet=True)
    with_files = len(sheets) < len(contents)
    for i, content in sheets.items():
        own = [row for row in rows if row.sheet == content.name]
        parts[i] = reader.sheet_part(content, own, with_files, found=content is not given)
    lone = reader.runs_without_row if sheets else []
    runs = mismatches.runs_without_row(lone, [row.about for row in rows])
    left = reader.rows_without_run
    return Delivery(
        [parts[i] for i in sorted(parts)],
        [
            *mismatches.with_nearest(runs, [row.name for row in left]),
            *disputed,
            *mismatches.with_nearest(
                left, [run.name for run in runs] if with_files else reader.unlabelled()
            ),
        ],
    )


def load_samples(
    paths: Sequence[Path], sheet: Path | None = None, options: ReadOptions = DEFAULTS
) -> tuple[list[Sample], dict[str, str]]:
    """The samples in files and folders, and protein -> gene. Raises if a file is refused."""
    files = [f for p in map(Path, paths) for f in (find_files(p) if p.is_dir() else [p])]
    uploads = [Upload(file, str(file)) for file in files]
    delivery = read_delivery(uploads, Upload(Path(sheet), str(sheet)) if sheet else None, options)
    samples: dict[str, Sample] = {}  # as in the store, a later file's run replaces an earlier one
    subjects: dict[str, str] = {}  # "p7" and "P7" are one person
    genes: dict[str, str] = {}
    for part in delivery.parts:
        if part.read.error:
            raise InputError(part.read.error)
        for index, event in enumerate(e for e in part.events if e.measurement):
            assert event.measurement is not None
            about = {title: value for title, value in event.metadata.items() if value is not None}
            subject = about.get("subject", event.sample_id)
            subject = subjects.setdefault(category(subject), subject)
            samples[event.sample_id] = Sample(event.sample_id, subject, event.measurement, about)
            genes |= {} if index else event.genes
    return list(samples.values()), genes


def _content(file: Upload, options: ReadOptions) -> Table | Sheet | str:
    """What a file holds, or why it is refused."""
    try:
        try:
            return read_table(file.path, options, name=file.name)
        except IsSheetError:
            return read_sheet(file.path, options, name=file.name)
    except InputError as error:
        return str(error)


def _refused(file: Upload, error: str, awaits_sheet: bool = False) -> Part:
    return Part(FileRead(name=file.name, error=error, awaits_sheet=awaits_sheet))


def _merged_rows(sheets: Iterable[Sheet]) -> tuple[list[SheetRow], list[Unmatched]]:
    """One row for each sample. Where two sheets disagree, neither value is taken."""
    rows: dict[tuple[str, ...], SheetRow] = {}
    disputed: dict[tuple[SheetRow, str], Unmatched] = {}
    for sheet in sheets:
        for record in sheet.rows:
            about = dict(record)
            written = about.pop("sample_id", "")
            new = SheetRow(run_name(written), about, sheet.name, written)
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


class _Reader:
    """Builds the parts of one delivery, and remembers what was and was not matched."""

    def __init__(
        self, identities: Identities, known: Mapping[str, Metadata], options: ReadOptions
    ) -> None:
        self._identities, self._known, self._options = identities, known, options
        self._seen: dict[str, tuple[Table, str]] = {}
        self._matched: set[SheetRow] = set()
        self.runs_without_row: list[tuple[str, str]] = []
        self.rows_without_run: list[Unmatched] = []

    def table_part(self, table: Table, name: str) -> Part:
        placed = self._identities.place(table, name)
        measured, is_reference = with_ratios(table, placed, self._known, self._options)
        references = [one for one, flag in zip(placed, is_reference, strict=True) if flag]
        samples = {i: one for i, one in enumerate(placed) if not is_reference[i]}
        if not samples:
            raise InputError("every one of its runs is marked as a reference channel.")
        repeats = {i for i, one in samples.items() if self._is_repeat(one.sample_id, table, name)}
        samples = {i: one for i, one in samples.items() if i not in repeats}
        self._matched |= {one.row for one in placed if one.row}
        self.runs_without_row += [
            (one.sample_id, name)
            for one in samples.values()
            if not one.row and not self._known.get(one.sample_id)
        ]
        source = {
            "name": name,
            "sha256": table.sha256,
            "format": table.format,
            "quantity": table.quantity,
            "scale": table.scale,
            "filters": table.filters,
            "contaminants": table.contaminants,
        }
        channels = [run.name for run, flag in zip(table.runs, is_reference, strict=True) if flag]
        if channels:
            source["reference_channels"] = channels
        depth = np.isfinite(table.values).sum(axis=0).tolist()
        taken = [f"{len(repeats)} runs were taken from another file."] if repeats else []
        report = TableReport(
            format=table.format,
            quantity=table.quantity,
            kind=measured.kind,
            scale=table.scale,
            level=table.level,
            samples=[one.sample_id for one in samples.values()],
            proteins=len(table.proteins),
            dropped=table.dropped,
            filters=table.filters,
            contaminants=table.contaminants,
            depth={one.sample_id: depth[i] for i, one in samples.items()},
            notes=[*table.notes, *taken],
            alternatives=table.alternatives,
            sha256=table.sha256,
            matched=sum(one.row is not None for one in samples.values()),
            reference_channels=channels,
        )
        # What marks a reference channel is kept, so that its plex can be read again alone.
        marks = [one for one in references if one.row]
        return Part(
            FileRead(name=name, report=report),
            Events(measured, samples, Source.model_validate(source), marks),
        )

    def _is_repeat(self, sample_id: str, table: Table, name: str) -> bool:
        """Whether it is a copy, or the same search's other table. A new search is a revision."""
        other, other_name = self._seen.get(sample_id, (None, ""))
        if other is not None:
            beside = PureWindowsPath(name).parent == PureWindowsPath(other_name).parent
            same_search = beside and other.kind == table.kind and other.format != table.format
            if same_search or other.sha256 == table.sha256:
                return True
        self._seen[sample_id] = table, name
        return False

    def sheet_part(self, sheet: Sheet, rows: list[SheetRow], with_files: bool, found: bool) -> Part:
        """A sheet `found` in a folder may be ahead of its file: its "F1" is no earlier search's."""
        late: dict[str, Placed] = {}
        for row in (row for row in rows if row not in self._matched):
            one = self._identities.late(row, with_files or (found and bool(row.name)))
            if one and one.sample_id in late:
                one, row.problem = None, "another row is for the same sample"
            if one:
                late[one.sample_id] = one
            if one is None:
                why = f"not stored: {row.problem}"
                self.rows_without_run.append(mismatches.row(row.label, sheet.name, why))
            elif one.sample_id not in self._known:
                self.rows_without_run.append(mismatches.awaiting(row.label, sheet.name))
        report = SheetReport(
            format=sheet.format,
            rows=len(sheet.rows),
            columns=sheet.columns,
            notes=sheet.notes,
            matched=sum(row in self._matched for row in rows),
        )
        events = [SampleEvent(one.sample_id, None, one.about) for one in late.values()]
        return Part(FileRead(name=sheet.name, report=report), events)

    def unlabelled(self) -> list[str]:
        """Stored samples of which nothing is known: what a mistyped row probably meant."""
        return [i for i, about in self._known.items() if not about] if self.rows_without_run else []
