"""Numbers as labs write them: either decimal mark, grouped thousands, words for "missing"."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

from adaptms.domain.errors import InputError

MARKS = {"point": ".", "comma": ","}
# "n. def." is NaN on a German Windows; the "#" words are a spreadsheet's log of 0 and the like.
_MISSING = {
    "", "na", "nan", "n/a", "#n/a", "#nv", "#num!", "#div/0!", "<na>", "null", "none", "filtered",
    "profiled", "n.d.", "nd", "n. def.", "-", "inf", "-inf", "+inf", "infinity", "-infinity", "∞",
    "-∞", "no data", "<lod", "< lod", "<lloq", "< lloq",
}  # fmt: skip
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)([{mark}]\d*)?"
        r"([eE][+-]?\d{1,3})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_HUNDREDS = re.compile(r"[1-9]\d\d(\.0)?")
# Enough cells to settle a file's decimal mark; the rest are held to it.
_VOTES = 2_000


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def plain_number(text: str, mark: str) -> str | None:
    """The number that `text` spells with this decimal mark, as Python spells it, or None."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    text = text.strip()
    return text.translate(_PLAIN[mark]) if _NUMBER[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    return bool(plain_number(text, ".") or plain_number(text, ","))


def reads_both_ways(cell: str | float) -> bool:
    if not isinstance(cell, str):
        return False
    point, comma = plain_number(cell, "."), plain_number(cell, ",")
    return bool(point and comma and point != comma)


def evident_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark shown by the cells that can be read in only one way, if there are any."""
    marked = (c for c in cells if isinstance(c, str) and ("." in c or "," in c))
    lead = sum(
        bool(plain_number(cell, ".")) - bool(plain_number(cell, ","))
        for cell in islice(marked, _VOTES)
    )
    return None if lead == 0 else "." if lead > 0 else ","


def doubtful(cells: Sequence[str | float]) -> int | None:
    """Where the first cell is that could be 1234 or 1.234, when no mark is evident."""
    # A point is taken as decimal, except where "1.170" stands beside "703".
    whole = any(_HUNDREDS.fullmatch(str(cell).strip()) for cell in cells)
    for index, cell in enumerate(cells):
        if (whole or "," in str(cell)) and reads_both_ways(cell):
            return index
    return None


def ambiguous_number(where: str, cell: object) -> InputError:
    return InputError(
        f'{where}: "{cell}" is ambiguous, as its mark may be for decimals or for thousands. '
        "Name the decimal mark with --decimal point or --decimal comma."
    )


def not_a_number(where: str, text: str) -> InputError:
    return InputError(
        f'{where}: "{text[:60]}" is not a number. '
        "Correct it, or leave the cell empty if the value is missing."
    )
