"""Isobaric labels: how plexes and channels are spelt, and ratios to the reference channels."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats, Mask
from adaptms.formats.runs import run_name

TMT_RATIO = "tmt_ratio"
# What labs call a reference channel.
POOL = re.compile(r"(?<![a-z])(pool(ed)?|bridge|reference)(?![a-z])", re.IGNORECASE)

_TAGS = ["126", *(f"{mass}{isotope}" for mass in range(127, 136) for isotope in "NC")]
# The six-plex kit leaves out the letter.
_SAME_TAG = {
    "126C": "126", "126N": "126", "127": "127N", "128": "128C", "129": "129N", "130": "130C",
    "131": "131N", "134": "134N", "135": "135N",
}  # fmt: skip
_TAG = (
    r"(?:X|TMT(?:pro)?(?:\d\d?(?:plex)?)??[ ._-]?)?"
    r"(?P<mass>1(?:2[6-9]|3[0-5]))[ ._-]?(?P<isotope>[NC]?D?)"
)
_CHANNEL = re.compile(_TAG + r"(?:\.0)?", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:channel|reporter)[ ._-]?0*(\d+[NC]?)", re.IGNORECASE)
_PLEX_FIRST = re.compile(r"(?:(?P<plex>.+?)[ ._:,-]+)??" + _TAG, re.IGNORECASE)
_PLEX_LAST = re.compile(_TAG + r"[ ._:,-]+(?P<plex>.+)", re.IGNORECASE)


def reference_ratios(
    values: Floats, plexes: Sequence[str], is_reference: Sequence[bool] | Mask
) -> Floats:
    """Divide each channel by the mean of its plex's reference channels, protein by protein.

    `values` is (channels, proteins), linear, NaN where missing; so is the result, which keeps
    the reference rows. A protein that no reference channel of a plex has is missing in that plex.
    """
    plex_of, reference = np.asarray(plexes), np.asarray(is_reference, dtype=bool)
    if lacking := sorted(set(plex_of.tolist()) - set(plex_of[reference].tolist())):
        raise InputError(
            f"no reference channel in plex {', '.join(map(str, lacking))}. Mark it in the sheet's "
            '"is_reference" column, or name it, as in --reference-channels 126. '
            "To keep the values as they are, give --reference-channels none."
        )
    ratios = np.empty(values.shape)
    for plex in np.unique(plex_of):
        rows = plex_of == plex
        pool = values[rows & reference]
        seen = np.isfinite(pool) & (pool > 0)
        with np.errstate(invalid="ignore"):
            ratios[rows] = values[rows] / (np.where(seen, pool, 0).sum(axis=0) / seen.sum(axis=0))
    return ratios


def channel_name(text: str) -> str:
    """`127N` for `TMT127N`, `tmt10-127n` or `127_N`; `1` for `channel.1`; other text as it is."""
    if numbered := _NUMBERED.fullmatch(text.strip()):
        return channel_name(numbered[1])
    found = _CHANNEL.fullmatch(text.strip())
    return found["mass"] + found["isotope"].upper() if found else text


def is_channel(text: str) -> bool:
    return bool(_CHANNEL.fullmatch(text))


@lru_cache(maxsize=1024)
def channel_key(text: str) -> str:
    """The form in which channels are compared."""
    name = channel_name(text)
    return _SAME_TAG.get(name, name).casefold()


@lru_cache(maxsize=4096)
def plex_key(text: str) -> str:
    """The form in which plexes are compared: `Plex 01` is `plex_1`."""
    words = re.findall(r"[^\W\d_]+|\d+", run_name(text).casefold())
    return " ".join(word.lstrip("0") or "0" for word in words)


def split_channel(name: str) -> tuple[str, str] | None:
    """The plex and the channel in a name such as `Set2_127N`, `127N Set2` or `127N`."""
    found = _PLEX_FIRST.fullmatch(name) or _PLEX_LAST.fullmatch(name)
    return (found["plex"] or "", found["mass"] + found["isotope"].upper()) if found else None


def kit(size: int) -> list[str]:
    """The channels of the TMT kit of this size, in order; none if there is no such kit."""
    if size == 6:
        return [str(mass) for mass in range(126, 132)]
    return _TAGS[:size] if size in (10, 11, 16, 18) else []
