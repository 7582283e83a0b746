"""A study's figures and tables as files for a paper: SVG, and CSV in which no cell is a formula."""

import csv
import html
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from adaptms.domain.types import Json, Value
from adaptms.formats.formulas import inert
from adaptms.reports.charts import Figure

FIGURES, TABLES = "figures", "tables"
_WRITTEN = ".written"  # lists a folder's exports, so that nobody else's files are ever removed


class Bounded(Value):
    """A measure with its 95% interval."""

    value: float
    low: float
    high: float


Cell = str | int | float | Bounded | None


@dataclass(frozen=True)
class Table:
    """Described once, for the page, the terminal and the CSV."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    texts: int = 1  # leading columns that are words


class Shown(NamedTuple):
    name: str
    figure: Figure
    note: str  # how to read it


def shown(cell: Cell) -> str:
    """A cell for people."""
    match cell:
        case None:
            return "\N{EN DASH}"
        case Bounded():
            ends = f"{{:.{_places(max(abs(cell.low), abs(cell.high)))}f}}".format
            return f"{ends(cell.value)} ({ends(cell.low)} to {ends(cell.high)})"
        case float():
            return f"{cell:.{_places(abs(cell))}f}"
    return str(cell)


def _places(size: float) -> int:
    """Two, unless a numeric label's unit makes that too many or too few."""
    return 0 if size >= 100 else 1 - math.floor(math.log10(size)) if 0 < size < 0.01 else 2


def slug(name: str) -> str:
    """For a file's name, of plain letters: users' names may be anything."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")


def write_exports(folder: Path, figures: Mapping[str, Figure], tables: Mapping[str, Table]) -> None:
    """`figures/NAME.svg` and `.csv`, and `tables/NAME.csv`, in place of an earlier study's."""
    from adaptms.reports import svg  # matplotlib is slow to import

    drawn = {f"{name}.svg": svg.to_svg(figure).encode() for name, figure in figures.items()}
    data = {f"{name}.csv": as_csv(_points(figure)) for name, figure in figures.items()}
    _replace(folder / FIGURES, drawn | data)
    _replace(folder / TABLES, {f"{name}.csv": as_csv(_cells(t)) for name, t in tables.items()})


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """With a byte order mark, or Excel would garble accents."""
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _replace(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / _WRITTEN
    for name in listing.read_text(encoding="utf-8").split() if listing.exists() else ():
        (folder / Path(name).name).unlink(missing_ok=True)
    listing.write_text("\n".join(files), encoding="utf-8")
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _cells(table: Table) -> Iterator[list[object]]:
    """A column with intervals becomes three."""
    columns = range(len(table.headings))
    wide = [any(isinstance(row[i], Bounded) for row in table.rows) for i in columns]
    suffixes = [("", ", low", ", high") if bounded else ("",) for bounded in wide]
    yield [f"{table.headings[i]}{suffix}" for i in columns for suffix in suffixes[i]]
    for row in table.rows:
        parts = [(c.value, c.low, c.high) if isinstance(c, Bounded) else (c, "", "") for c in row]
        yield [part for i in columns for part in parts[i][: len(suffixes[i])]]


def _points(figure: Figure) -> list[list[object]]:
    """A row for each point that is drawn. A column that is empty throughout is left out."""
    axes = [figure["layout"][name] for name in ("xaxis", "yaxis")]
    titles = [axis["title"]["text"] or "group" for axis in axes]
    names = [dict(zip(a.get("tickvals", ()), a.get("ticktext", ()), strict=True)) for a in axes]
    rows = [
        [trace.get("name"), names[0].get(x, x), names[1].get(round(y)) if names[1] else y, *rest]
        for trace in figure["data"]
        for x, y, *rest in _of_trace(trace)
    ]
    headings = ["series", *titles, "value", "low", "high", "note"]
    kept = [i for i in range(len(headings)) if i in (1, 2) or any(r[i] is not None for r in rows)]
    return [
        [html.unescape(cell) if isinstance(cell := row[i], str) else cell for i in kept]
        for row in (headings, *rows)
    ]


def _of_trace(trace: Json) -> Iterator[tuple[Any, ...]]:
    """x, y, the value of a cell, an interval's ends, and what shows on hover."""
    for y, row in enumerate(trace.get("z", ())):
        yield from ((x, y, value, None, None, None) for x, value in enumerate(row))
    bars, notes = trace.get("error_x") or trace.get("error_y"), trace.get("hovertext")
    for i, y in enumerate(trace.get("y", ())):
        x = trace["x"][i] if "x" in trace else trace["x0"]
        at = x if "error_x" in trace else y
        ends = (at - bars["arrayminus"][i], at + bars["array"][i]) if bars else (None, None)
        yield x, y, None, *ends, notes[i] if notes else None
