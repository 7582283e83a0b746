"""Read a sample sheet: CSV, TSV, a workbook or SDRF."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from adaptms.domain.errors import InputError
from adaptms.domain.names import fold
from adaptms.domain.source import SheetSource
from adaptms.formats import limits, msstats, sdrf
from adaptms.formats.catalog import SAMPLE_TITLES
from adaptms.formats.grids.grid import Cell, Grid, Row, cell_text, is_blank, ragged
from adaptms.formats.grids.opening import opened, sha256
from adaptms.formats.layout import Columns, key
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms.formats.runs import is_raw_file
from adaptms.formats.sheet_rows import one_row_each
from adaptms.formats.sheet_values import Speller, run_type

# The standard columns, and other titles that can mean nothing else.
STANDARD = {
    "sample_id": (*SAMPLE_TITLES, "id"),
    "subject": ("subject", "subject id", "patient id", "participant id", "donor id"),
    "collected_at": ("collected_at", "collection date", "date of collection", "sampling date"),
    "site": ("site", "collection site"),
    "instrument": ("instrument",),
    "batch": ("batch",),
    "plex": ("plex", "tmt plex", "tmt set", "tmt batch", "mixture"),
    "channel": ("channel", "tmt channel", "tmt label", "tmt tag"),
    "is_reference": ("is_reference",),
    "file": ("file",),  # the result file, where several have an "F1"
}
_PEOPLE = ("patient", "participant", "individual", "donor")
_TOTALS = {"total", "totals", "grandtotal", "sum"}


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    format: str  # "sheet", "sdrf" or "msstats"
    columns: list[str]  # folded
    # Column -> text; a blank cell has no key. A TMT row may have no `sample_id`.
    rows: list[dict[str, str]]
    notes: list[str]
    source: SheetSource


def read_sheet(path: Path, options: ReadOptions = DEFAULTS, *, name: str | None = None) -> Sheet:
    """Read a sheet. `name` is what the user calls it, if not `path`."""
    path = Path(path)
    name = name or str(path)
    with opened(path, name, options, limits.SHEET_BYTES) as grids:
        mapping = _mapping(options)
        grid, (line, header) = _find_header(grids, mapping)
        titles = [fold(cell_text(cell)) for cell in header]
        rows = _body(grid, line, titles)
        notes = [f'Read from worksheet "{grid.title}".'] if grid.title else []
        if sdrf.is_sdrf(titles):
            columns, kept = sdrf.as_sheet(titles, [list(map(cell_text, r)) for _, r in rows])
            kind, rows = "sdrf", [rows[i] for i in kept]
        elif msstats.is_annotation(titles):
            kind, columns = "msstats", msstats.as_sheet(_by_title(titles, rows))
        else:
            kind, columns = "sheet", _by_title(titles, rows)
        columns = _with_run_types(_standardised(columns, mapping, notes), notes)
        lines = [line for line, _ in rows]
        # Title rows below the header and totals must not sway how a column is read.
        wanted = [i for i in range(len(rows)) if _names_a_sample(columns, i)]
        if skipped := sorted(set(lines) - {lines[i] for i in wanted}):
            notes.append(f"Lines that name no sample: {', '.join(map(str, skipped[:20]))}.")
        if not wanted:
            raise InputError("no row below the header names a sample.")
        lines = [lines[i] for i in wanted]
        speller = Speller(
            {t: [c[i] for i in wanted] for t, c in columns.items()}, lines, grid, options
        )
        spelt = zip(*map(speller.spell, columns), strict=True)
        records = [{t: v for t, v in zip(columns, row, strict=True) if v} for row in spelt]
        records = one_row_each(records, lines, notes)
        overwrites = options.corrections == "overwrite"
        source = SheetSource(
            name=name[-4096:], sha256=sha256(path), rows=len(records), overwrites=overwrites
        )
        return Sheet(name, kind, list(columns), records, [*notes, *speller.notes], source)


def _mapping(options: ReadOptions) -> dict[str, str]:
    mapping = {}
    for pair in options.columns:
        standard, _, theirs = map(fold, pair.partition("="))
        if not standard or not theirs:
            raise InputError(f'--columns "{pair}" is not of the form "subject=Patient ID".')
        mapping[next((name for name in STANDARD if key(name) == key(standard)), standard)] = theirs
    return mapping


def _find_header(grids: Iterable[Grid], mapping: dict[str, str]) -> tuple[Grid, Row]:
    ids = [mapping["sample_id"]] if "sample_id" in mapping else STANDARD["sample_id"]
    plexes, channels = ([mapping[n]] if n in mapping else STANDARD[n] for n in ("plex", "channel"))
    found: list[str] = []
    for grid in grids:
        rows = [[cell_text(cell) for cell in row] for _, row in grid.head]
        filled = [sum(map(bool, row)) for row in rows]
        fitting = [
            index
            for index, columns in enumerate(map(Columns, rows))
            if columns.find(ids) is not None
            or sdrf.is_sdrf(columns.titles)
            or None not in (columns.find(plexes), columns.find(channels))
        ]
        if fitting:
            # A title or a row of group names may say "Sample" too, but it has fewer cells.
            return grid, grid.head[max(fitting, key=filled.__getitem__)]
        found = found or max(rows, key=lambda row: sum(map(bool, row)), default=[])
    raise InputError(
        f'no column "{ids[0]}"; found {_listed(found)}. '
        'Name the column of run names with --columns "sample_id=NAME".'
    )


def _listed(titles: Iterable[str]) -> str:
    return ", ".join([f'"{title[:40]}"' for title in titles if title][:20]) or "nothing"


def _body(grid: Grid, header_line: int, titles: list[str]) -> list[Row]:
    width = max(i for i, title in enumerate(titles) if title) + 1
    rows = []
    for line, cells in grid.rows():
        if line > header_line:
            if not is_blank(cells[len(titles) :]):
                raise ragged((line, cells), len(titles))
            rows.append((line, cells))
            limits.check(len(rows) * len(titles), limits.SHEET_CELLS, "cells in a sample sheet")
    grid.refuse_cut_row(rows, width)
    return [(line, [*cells, *[""] * len(titles)][: len(titles)]) for line, cells in rows]


def _by_title(titles: list[str], rows: list[Row]) -> dict[str, list[Cell]]:
    columns: dict[str, list[Cell]] = {}
    for i, title in enumerate(titles):
        cells = [row[i] for _, row in rows]
        if title and columns.setdefault(title, cells) != cells:
            raise InputError(f'two columns are called "{title}". Rename one.')
    return columns


def _standardised(
    columns: dict[str, list[Cell]], mapping: dict[str, str], notes: list[str]
) -> dict[str, list[Cell]]:
    """The columns under the standard names. One taken under another title keeps that too."""
    titles = Columns(list(columns))
    taken = {name: titles.find(others) for name, others in STANDARD.items()}
    if not titles.has("sample_id"):
        found = [i for title in STANDARD["sample_id"] if (i := titles.find([title])) is not None]
        taken["sample_id"] = max(
            found, key=lambda i: _as_ids(columns[titles.titles[i]]), default=None
        )
    person = titles.find(_PEOPLE)
    # With two values, "patient" is a yes or a no.
    if taken["subject"] is None and person is not None:
        taken["subject"] = person if len(set(columns[titles.titles[person]]) - {""}) > 3 else None
    for name, theirs in mapping.items():
        taken[name] = titles.find([theirs])
        if taken[name] is None:
            raise InputError(f'no column "{theirs}" for --columns; found {_listed(columns)}.')
    if taken["file"] == taken["sample_id"]:
        taken["file"] = None
    renamed = dict(columns)
    for name, position in taken.items():
        if position is not None and (title := titles.titles[position]) != name:
            if name == "sample_id" or key(title) == key(name):
                renamed.pop(title, None)
            renamed[name] = columns[title]
            if key(title) != key(name):
                notes.append(f'Column "{title}" is taken as "{name}".')
    return renamed


def _as_ids(cells: list[Cell]) -> tuple[bool, ...]:
    """How well a column names runs: a "Run" may be a place in the queue, a "Sample" a tube."""
    names = [name for name in map(cell_text, cells) if name]
    distinct = len(set(names)) == len(names)
    return bool(names), any(map(is_raw_file, names)), distinct, not all(map(str.isdigit, names))


def _names_a_sample(columns: dict[str, list[Cell]], row: int) -> bool:
    name, channel = (
        cell_text(columns[t][row]) if t in columns else "" for t in ("sample_id", "channel")
    )
    return bool(channel or (key(name) and key(name) not in _TOTALS))


def _with_run_types(columns: dict[str, list[Cell]], notes: list[str]) -> dict[str, list[Cell]]:
    """A column of types may name specimens or methods, and QC runs and blanks among them."""
    titles = Columns(list(columns))
    if "run_type" in columns or (found := titles.find(("run type", "sample type"))) is None:
        return columns
    title = titles.titles[found]
    types = [run_type(cell_text(cell)) for cell in columns[title]]
    if key(title) == "runtype" and all(types):
        return {"run_type" if other == title else other: cells for other, cells in columns.items()}
    controls: list[Cell] = ["" if kind == "patient" else kind for kind in types]
    if not any(controls):
        return columns
    notes.append(f'QC runs and blanks are taken from column "{title}".')
    return columns | {"run_type": controls}
