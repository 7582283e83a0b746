"""What each file of a delivery comes to: the events that store it, and the report that shows it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Protocol

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.names import category
from adaptms.domain.run_types import DEFAULT_NAMES, NamePatterns, RunType, run_type, stated_type
from adaptms.domain.sample import SampleEvent, is_reference
from adaptms.domain.source import SheetSource, Source
from adaptms.domain.types import Metadata
from adaptms.formats import mismatches
from adaptms.formats.events import Events, with_ratios
from adaptms.formats.identity import Identities, Placed
from adaptms.formats.late_rows import READ_FROM
from adaptms.formats.options import ReadOptions
from adaptms.formats.receipts import FileRead, SheetReport, TableReport, Unmatched
from adaptms.formats.sheet_rows import SheetRow, is_name
from adaptms.formats.sheets import Sheet
from adaptms.formats.tables import Table

_ORIGIN = ("site", "instrument")
# What a file or an option may say of a run that no sheet has described.
_OF_THE_RUN = {*_ORIGIN, "run_type", "plate", "platform_qc", "acquired_at", "plex", "channel"}


@dataclass(frozen=True, eq=False)
class Part:
    """One file of a delivery. A refused file has an error and no events."""

    read: FileRead
    events: Iterable[SampleEvent] = ()


class Store(Protocol):
    """What reading needs to know of a store, besides its metadata."""

    def get(self, sample_id: str) -> object | None:
        """None unless the sample is measured."""

    def outdated(self, sample_id: str, cells: Metadata, sheet: SheetSource) -> set[str]:
        """The columns in which a row would undo a correction."""


class PartBuilder:
    """Builds the parts of one delivery, and remembers what was and was not matched."""

    def __init__(
        self,
        rows: list[SheetRow],
        tables: Sequence[Table],
        known: Mapping[str, Metadata],
        options: ReadOptions,
        store: Store | None,
    ) -> None:
        self._identities = Identities(rows, tables, known, options.source)
        self._rows, self._known, self._options, self._store = rows, known, options, store
        self._seen: dict[str, tuple[Table, str]] = {}
        self._matched: set[SheetRow] = set()
        self.runs_without_row: list[tuple[str, str]] = []
        self.rows_without_run: list[Unmatched] = []

    def table_part(self, table: Table, name: str, options: ReadOptions) -> Part:
        """Raises InputError where a sheet lacks something, or contradicts the file."""
        placed = self._identities.place(table, name)
        mismatches.check_numbering(table.runs, [one.row for one in placed], self._rows)
        about = list(map(self._as_it_will_be, placed))
        try:
            measured, flags = with_ratios(table, about, options)
        except InputError as error:
            unlike = mismatches.channels(table.runs, [one.row for one in placed], self._rows)
            raise InputError(unlike or str(error)) from None
        runs = {i: one for i, one in enumerate(placed) if not flags[i]}
        if not runs:
            raise InputError("every one of its runs is marked as a reference channel.")
        repeats = {i for i, one in runs.items() if self._is_repeat(one.sample_id, table, name)}
        runs = {i: one for i, one in runs.items() if i not in repeats}
        channels = [run.name for run, flag in zip(table.runs, flags, strict=True) if flag]
        notes = [*table.notes, *self._state_origin(runs.values(), options)]
        if repeats:
            notes.append(f"{len(repeats)} runs were taken from another file.")
        if channels:
            notes.append(f"Reference channels: {_some(channels)}.")
        names = NamePatterns(
            options.qc_names or DEFAULT_NAMES.qc, options.blank_names or DEFAULT_NAMES.blank
        )
        types = {one.sample_id: _typed(one, about[i], names) for i, one in runs.items()}
        controls: dict[str, str] = {run: kind for run, kind in types.items() if kind != "patient"}
        if by_name := [
            r.sample_id
            for i, r in runs.items()
            if r.sample_id in controls and not stated_type(about[i])
        ]:
            notes.append(f"QC pools or blanks by their names, and not diagnosed: {_some(by_name)}.")
        samples = {i: one for i, one in runs.items() if one.sample_id not in controls}
        self._matched |= {one.row for one in placed if one.row}
        self.runs_without_row += [
            (one.sample_id, name)
            for one in samples.values()
            if not one.row and not _is_described(self._known.get(one.sample_id, {}))
        ]
        depth = np.isfinite(measured.values).sum(axis=0).tolist()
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
            notes=notes,
            alternatives=table.alternatives,
            sha256=table.sha256,
            matched=sum(one.row is not None for one in samples.values()),
            reference_channels=channels,
            controls=controls,
            name_patterns=names._asdict(),
            engine_version=options.engine_version or table.engine_version,
            library=options.library or table.library,
        )
        # What marks a reference channel is kept, so that its plex can be read again alone.
        marks = [one for one, flag in zip(placed, flags, strict=True) if flag and one.row]
        events = Events(measured, runs, _source(name, report), marks, bool(options.revises))
        return Part(FileRead(name=name, report=report), events)

    def _as_it_will_be(self, one: Placed) -> Metadata:
        stored, row = self._known.get(one.sample_id, {}), one.row
        old = set()
        if self._store is not None and row and row.source:
            old = self._store.outdated(one.sample_id, row.about, row.source)
        return {**stored, **{title: new for title, new in one.about.items() if title not in old}}

    def _is_measured(self, sample_id: str) -> bool:
        return self._store is not None and self._store.get(sample_id) is not None

    def _state_origin(self, runs: Iterable[Placed], options: ReadOptions) -> list[str]:
        """Give the stated site and instrument to runs that have none, and note those that do."""
        stated = options.model_dump(include=set(_ORIGIN), exclude_none=True)
        kept: dict[str, list[str]] = {title: [] for title in stated}
        for one in runs:
            stored, said = self._known.get(one.sample_id, {}), one.row.about if one.row else {}
            for title, value in stated.items():
                if title not in said and title not in stored:
                    one.about[title] = value
                elif category(one.about.get(title) or stored[title]) != category(value):
                    kept[title].append(one.sample_id)
        return [
            f'The {title} is "{stated[title]}"'
            + (f", but a sheet or the store has another for {_some(runs)}." if runs else ".")
            for title, runs in kept.items()
        ]

    def _is_repeat(self, sample_id: str, table: Table, name: str) -> bool:
        """Whether it is a copy, or the same search's other table."""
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
            may_be_ahead = found and (bool(row.name) or not is_name(row.about.get("plex", "")))
            one = self._identities.late(row, with_files or may_be_ahead)
            if one and one.sample_id in late:
                one, row.problem = None, "another row is for the same sample"
            if one:
                late[one.sample_id] = one
            # A reference channel is divided by, and never stored as a run.
            if one is None and not is_reference(row.about):
                why = f"not stored: {row.problem}"
                self.rows_without_run.append(mismatches.row(row.label, sheet.name, why))
            elif one and not (self._is_measured(one.sample_id) or is_reference(row.about)):
                self.rows_without_run.append(mismatches.awaiting(row, one.about))
        # A folder's sheet may be the whole study's, with the runs of other sites.
        notes = [] if found or with_files else self._state_origin(late.values(), self._options)
        report = SheetReport(
            format=sheet.format,
            rows=len(sheet.rows),
            columns=sheet.columns,
            notes=[*sheet.notes, *notes],
            matched=sum(row in self._matched for row in rows) + sum(map(self._is_measured, late)),
        )
        events = [one.event() for one in late.values()]
        return Part(FileRead(name=sheet.name, report=report), events)

    def unlabelled(self) -> list[str]:
        """Stored samples of which nothing is known: what a mistyped row probably meant."""
        known = self._known.items() if self.rows_without_run else ()
        return [sample_id for sample_id, about in known if not _is_described(about)]


def _typed(run: Placed, about: Metadata, names: NamePatterns) -> RunType:
    """The store knows only the default names, so what others change is written in a column."""
    if (kind := run_type(run.sample_id, about, names)) != run_type(run.sample_id, about):
        run.about["run_type"] = kind
    return kind


def _is_described(about: Metadata) -> bool:
    return bool(about.keys() - _OF_THE_RUN - {READ_FROM})


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)


def _source(name: str, report: TableReport) -> Source:
    always = {"sha256", "format", "quantity", "scale", "filters", "contaminants"}
    read = report.model_dump(include={*always, "reference_channels", "engine_version", "library"})
    return Source(name=name, **{key: how for key, how in read.items() if how or key in always})
