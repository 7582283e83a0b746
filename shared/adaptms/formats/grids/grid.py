"""What every kind of file offers: its first rows, and chosen columns a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats, Ints
from adaptms.formats import numbers
from adaptms.formats.options import ReadOptions
from adaptms.formats.runs import Run, tidy

HEAD_ROWS = 40  # room for a title and export details above the header, and for some data below

Cell = str | float
Row = tuple[int, Sequence[Cell]]  # its line number, and its cells


def cell_text(cell: Cell) -> str:
    # A spreadsheet shows 15 digits, and 7 for 7.0.
    return tidy(cell) if isinstance(cell, str) else f"{cell:.15g}"


def is_blank(cells: Iterable[Cell]) -> bool:
    return not any(not isinstance(cell, str) or cell.strip() for cell in cells)


def ragged(row: Row, width: int) -> InputError:
    line, cells = row
    cause = (
        "The file is truncated or damaged: copy or export it again."
        if len(cells) < width
        else "Put quotation marks around any value that has the separator in it."
    )
    return InputError(f"line {line} has {len(cells)} fields, but the header has {width}. {cause}")


class Labels(NamedTuple):
    """A column of text in which row `i` reads `names[codes[i]]`."""

    names: list[str]
    codes: Ints

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Labels":
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.intp)
        return cls(list(index), codes)

    @classmethod
    def of_arrow(cls, array: Any) -> "Labels":
        """From a dictionary array of strings."""
        names = [(name or "").strip() for name in array.dictionary.to_pylist()]
        joined = "".join(names)
        if not (joined.isascii() and joined.isprintable()):
            names = list(map(tidy, names))
        codes = array.indices.fill_null(len(names)) if array.null_count else array.indices
        return cls([*names, ""], np.from_dlpack(codes).astype(np.intp))

    def cells(self) -> list[str]:
        return list(map(self.names.__getitem__, self.codes.tolist()))


def arrow_floats(batch: Any) -> Floats:
    """A record batch of numbers as one array, without the import of pandas that it costs else."""
    return np.array(batch.to_tensor(null_to_nan=True).to_numpy(), dtype=np.float64)


class Batch(NamedTuple):
    text: list[Labels]
    numbers: Floats  # (rows, columns) float64, writable


@dataclass(frozen=True)
class Header:
    line: int  # the last line before the data
    names: list[str]
    body: list[list[str]]  # the first rows below it, as wide as `names`

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.body]

    def needed(self, text: list[int], numeric: list[int]) -> int:
        """The fields that a row must have for these columns to be read."""
        return 1 + max([*text, *(i for i in numeric if self.names[i])])


class Grid:
    """A grid whose rows are at hand. Large files override `rows` and `batches`."""

    ends_mid_line = False

    def __init__(self, options: ReadOptions, rows: Sequence[Row] = (), title: str = "") -> None:
        self.title = title  # of the worksheet
        self.mark = numbers.MARKS.get(options.decimal or "")
        self._mark_is_stated = self.mark is not None
        # Those met so far, since the fast parser pays for each word in each column.
        self.missing_words = {"", "NA"}
        self.runs: dict[str, Run] = {}  # what the file says of its runs outside the table
        self.about: dict[str, str] = {}  # and of itself
        self._rows = rows

    def rows(self) -> Iterator[Row]:
        """Every row that is not blank."""
        return (row for row in self._rows if not is_blank(row[1]))

    def first_rows(self) -> Iterable[Row]:
        return islice(self.rows(), HEAD_ROWS)

    @cached_property
    def head(self) -> list[Row]:
        return list(self.first_rows())

    def header(self, index: int) -> Header:
        """The table that row `index` of the head would be the header of."""
        line, cells = self.head[index]
        names, below = [cell_text(cell) for cell in cells], self.head[index + 1 :]
        while below and str(below[0][1][0]).startswith("#!{"):  # Perseus's rows of column types
            line, below = below[0][0], below[1:]
        body = [[c.strip() if isinstance(c, str) else cell_text(c) for c in r] for _, r in below]
        width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
        numbered = all(row[0] == str(i) for i, row in enumerate(body, 1))
        if width == len(names) + 1 and names[-1] and (numbered or any(row[-1] for row in body)):
            names = ["", *names]  # R leaves out the title of its row names
        elif not any(names[width:]):
            names = names[:width] + [""] * (width - len(names))
        return Header(line, names, [(row + [""] * len(names))[: len(names)] for row in body])

    def batches(self, header: Header, text: list[int], numeric: list[int]) -> Iterator[Batch]:
        """The columns at these positions, from the rows below the header."""
        rows = (row for row in self.rows() if row[0] > header.line)
        while some := list(islice(rows, 1 + 500_000 // len(header.names))):
            yield self.convert(some, header, text, numeric)

    def refuse_cut_row(self, rows: Sequence[Row], width: int) -> None:
        """The file's last row may be short only if it is ended, or no shorter than the rest."""
        shortest = min((len(cells) for _, cells in rows[:-1]), default=width)
        if self.ends_mid_line and rows and len(rows[-1][1]) < min(shortest, width):
            raise ragged(rows[-1], width)

    def convert(
        self, rows: Sequence[Row], header: Header, text: list[int], numeric: list[int]
    ) -> Batch:
        """Cell by cell: slow, but it knows every spelling and can say where a fault is."""
        needed = header.needed(text, numeric)
        for line, row in rows:
            if len(row) < needed or not is_blank(row[len(header.names) :]):
                raise ragged((line, row), len(header.names))
        cells = [row[i] if i < len(row) else "" for _, row in rows for i in numeric]

        def where(index: int) -> str:
            row, column = divmod(index, len(numeric))
            return f'line {rows[row][0]}, column "{header.names[numeric[column]]}"'

        values = self._numbers(cells, where)
        return Batch(
            [Labels.of(cell_text(row[i]) for _, row in rows) for i in text],
            np.array(values, dtype=np.float64).reshape(len(rows), len(numeric)),
        )

    def _numbers(self, cells: list[Cell], where: Callable[[int], str]) -> list[float]:
        self.mark = self.mark or numbers.evident_mark(cells)
        doubt = None if self.mark else numbers.doubtful(cells)
        mark, other = (",", ".") if self.mark == "," else (".", ",")
        values, mixed = [], False
        for index, cell in enumerate(cells):
            number: Cell | None = cell
            if isinstance(cell, str) and (number := numbers.plain_number(cell, mark)) is None:
                if number := numbers.plain_number(cell, other):
                    mixed = True  # Spectronaut writes some columns with points, whatever the rest
                elif numbers.is_missing(cell):
                    self.missing_words.add(cell)
                else:
                    raise numbers.not_a_number(where(index), tidy(cell))
            values.append(np.nan if number is None else float(number))
        if mixed and not self._mark_is_stated:
            doubt = next((i for i, cell in enumerate(cells) if numbers.reads_both_ways(cell)), None)
        if doubt is not None:
            raise numbers.ambiguous_number(where(doubt), cells[doubt])
        return values
