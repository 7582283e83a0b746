"""When two spellings mean the same thing, and when one name may mean two people."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# Names that are handed out afresh in every search or study. A longer number is a barcode.
_GENERIC = re.compile(
    r"f\d{1,3}|sample[ ._-]?\d+|(tmt(pro)?\d{0,2}[ ._-]?)?1(2[6-9]|3[0-5])[ ._]?[nc]?d?"
    r"|(channel|reporter|abundance|intensity)[ ._-]?\d+|\d{1,5}",
    re.IGNORECASE,
)


@lru_cache(maxsize=65_536)
def fold(text: str) -> str:
    """The form in which columns and labels are compared: case and stray spaces do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def number(text: str | None) -> float | None:
    """The finite number that a metadata value spells, if it spells one."""
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


@lru_cache(maxsize=65_536)
def category(text: str) -> str:
    """The form in which values are compared: as `fold`, and a spreadsheet's `1.0` is `1`."""
    folded = fold.__wrapped__(text)  # one cache will do
    return re.sub(r"^(-?\d+)\.0+$", r"\1", folded) if ".0" in folded else folded


def is_generic(name: str) -> bool:
    """Whether a sample name says nothing about whose run it is (`F1`, `Sample 1`, `127N`, `7`)."""
    return _GENERIC.fullmatch(name.strip()) is not None


def qualify(name: str, source: str) -> str:
    """The sample id of a generic name from one source."""
    return f"{source}:{name}"


def unqualified(sample_id: str) -> str:
    """The generic name inside a qualified sample id; any other id as it is."""
    _, colon, name = sample_id.rpartition(":")
    return name if colon and is_generic(name) else sample_id


def spellings(values: Iterable[str]) -> list[str]:
    """Each value as it was first spelt, so that "AD" and "ad " are one."""
    first: dict[str, str] = {}
    return [first.setdefault(category(value), value.strip()) for value in values]
