"""One spelling for each number, date and label in a sample sheet."""

import re
from collections import Counter
from decimal import Decimal
from functools import cache

from adaptms.domain.errors import InputError
from adaptms.domain.names import fold
from adaptms.domain.run_types import spelt_type
from adaptms.formats import dates, numbers, tmt
from adaptms.formats.grids.grid import Cell, Grid, cell_text
from adaptms.formats.options import ReadOptions

_UNKNOWN = {"", "na", "n/a", "nan", "null", "<na>", "not available", "not applicable"}
_SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|\w+!|div/0!|name\?)")
_YES = {"true", "yes", "y", "t", "1", "1.0", "x", "+", "wahr", "ja", "ref"}
_NO = {"false", "no", "n", "f", "0", "0.0", "-", "falsch", "nein", "sample"}
_DATES = ("collected_at", "acquired_at", "acquired at")
# Names, however much they look like numbers or dates.
_NAMES = re.compile(r"subject|plex|instrument|batch|file|specimen|.*(\b|_)(id|name|barcode|code)")


class Speller:
    """Each column is read by what its own cells show, or else by what the whole sheet shows."""

    def __init__(
        self, columns: dict[str, list[Cell]], lines: list[int], grid: Grid, options: ReadOptions
    ) -> None:
        self._columns, self._lines, self._grid, self._options = columns, lines, grid, options
        cells = [cell for title, c in columns.items() if not _NAMES.fullmatch(title) for cell in c]
        self._mark = numbers.evident_mark(cells)
        self._order = dates.evident_order({cell for cell in cells if isinstance(cell, str)})
        self.notes: list[str] = []

    def spell(self, title: str) -> list[str]:
        """The column's values; empty where the sheet says nothing."""
        texts = list(map(cache(cell_text), self._columns[title]))
        if title == "sample_id":
            return texts
        said = {text: "" if _is_unknown(text) else text for text in set(texts)}
        texts = [said[text] for text in texts]
        filled = Counter(text for text in texts if text)
        if title == "is_reference":
            return [self._yes_or_no(row, text) for row, text in enumerate(texts)]
        if title == "run_type":
            return [self._run_type(row, text) for row, text in enumerate(texts)]
        if title == "channel":
            return [tmt.channel_name(text) for text in texts]
        if title in _DATES:
            return self._dates(title, texts)
        if _NAMES.fullmatch(title):
            return texts
        if 2 * sum(n for text, n in filled.items() if dates.is_date(text)) > filled.total():
            return self._dates(title, texts)
        if 2 * sum(n for text, n in filled.items() if numbers.is_number(text)) >= filled.total():
            return self._numbers(title, texts)
        return _labels(texts, filled)

    def _where(self, title: str, row: int) -> str:
        return f'line {self._lines[row]}, column "{title}"'

    def _yes_or_no(self, row: int, text: str) -> str:
        if fold(text) in _YES or tmt.is_pool(text):
            return "true"
        if text and fold(text) not in _NO:
            where = self._where("is_reference", row)
            raise InputError(f'{where}: "{text}" is neither yes nor no. Write true or false.')
        return text and "false"

    def _run_type(self, row: int, text: str) -> str:
        if text and not run_type(text):
            where = self._where("run_type", row)
            raise InputError(f'{where}: "{text}" is no type of run. Write patient, qc or blank.')
        return run_type(text)

    def _dates(self, title: str, texts: list[str]) -> list[str]:
        order = self._options.dates or dates.evident_order(set(texts)) or self._order
        spelt = {"": "", "-": ""}
        for row, text in enumerate(texts):
            try:
                if text not in spelt:
                    wanted = title in _DATES or dates.is_date(text)
                    spelt[text] = dates.iso_date(text, order) if wanted else text
            except dates.AmbiguousDateError:
                raise InputError(
                    f'{self._where(title, row)}: the date "{text}" is ambiguous. '
                    "Give --dates day-first or --dates month-first, or write it as 2024-01-31."
                ) from None
            except ValueError:
                raise InputError(
                    f'{self._where(title, row)}: "{text}" is not a {order or "valid"} date. '
                    "Write it as 2024-01-31."
                ) from None
        return [spelt[text] for text in texts]

    def _numbers(self, title: str, texts: list[str]) -> list[str]:
        cells = self._columns[title]
        mark = self._grid.mark or numbers.evident_mark(cells) or self._mark
        if not mark and (row := numbers.doubtful(cells)) is not None:
            raise numbers.ambiguous_number(self._where(title, row), cells[row])
        spelt, words = {}, []
        for cell, text in dict(zip(cells, texts, strict=True)).items():
            # Typed by several people, a column may have "71,5" among its points.
            tried = (mark or ".", ".", ",") if isinstance(cell, str) else "."
            plain = next(filter(None, (numbers.plain_number(text, m) for m in tried)), None)
            if plain is None:
                spelt[cell] = "" if numbers.is_missing(text) else text
                words += [f'"{text}"'] if spelt[cell] else []
            else:  # leading zeros make a code
                spelt[cell] = text if re.fullmatch(r"0\d+", text) else _shortest(plain)
        if words:
            self.notes.append(f'Column "{title}" has text among its numbers, such as {words[0]}.')
        return [spelt[cell] for cell in cells]


def run_type(text: str) -> str:
    """`patient`, `qc` or `blank`; empty if the text says none of them."""
    return spelt_type(text) or ""


def _is_unknown(text: str) -> bool:
    return fold(text) in _UNKNOWN or bool(_SPREADSHEET_ERROR.fullmatch(fold(text)))


def _shortest(number: str) -> str:
    value = Decimal(number)
    if abs(value.adjusted()) > 20 or len(number) > 25:
        return number
    return format(value.normalize() + 0, "f")


def _labels(texts: list[str], counts: Counter[str]) -> list[str]:
    """Spellings that differ in case or a final full stop all become the commonest of them."""
    usual: dict[str, str] = {}
    spelt = {"": ""}
    for text in sorted(
        counts, key=lambda text: (text.endswith("."), -counts[text], not text.isascii())
    ):
        spelt[text] = usual.setdefault(fold(text).removesuffix("."), text)
    return [spelt[text] for text in texts]
