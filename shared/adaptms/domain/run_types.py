"""Whether a run is a patient's, a QC pool or a blank."""

import fnmatch
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from adaptms.domain.names import category, fold, unqualified
from adaptms.domain.sample import is_reference
from adaptms.domain.types import Metadata

RunType = Literal["patient", "qc", "blank"]

_SPELLINGS: dict[RunType, tuple[str, ...]] = {
    "patient": ("patient", "sample"),
    "qc": (
        *("qc", "pool", "pooled", "qcpool", "pooledqc", "qualitycontrol"),
        *("qualitycontrolsample", "platecontrol", "calibrator", "carrier"),
    ),
    "blank": ("blank", "empty", "wash", "buffer"),
}
_TYPE_OF = {spelling: kind for kind, own in _SPELLINGS.items() for spelling in own}
_FLAGS: dict[str, RunType] = {
    **dict.fromkeys(("is_blank", "is blank", "isblank"), "blank"),
    **dict.fromkeys(("is_qc", "is qc", "isqc", "is_pool", "is pool"), "qc"),
}
_YES = {"true", "yes", "y", "t", "1", "x", "+", "wahr", "ja"}
_TOKEN = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]|QC)|(?<=QC)(?=[A-Z][a-z])")  # SerumPool, PlasmaQC


class NamePatterns(NamedTuple):
    """Words that mark a run's name. Case does not count, and `*` stands for any letters."""

    qc: tuple[str, ...] = ("qc", "pool", "pooled*", "qcpool", "poolqc", "hela")
    blank: tuple[str, ...] = ("blank", "blanc", "wash")


DEFAULT_NAMES = NamePatterns()


def run_type(name: str, metadata: Metadata, names: NamePatterns = DEFAULT_NAMES) -> RunType:
    """What its columns say; without any, what its name says, unless it has a person as subject."""
    if stated := stated_type(metadata):
        return stated
    named = _named(unqualified(name), names)
    if named == "patient" or "plex" in metadata:  # a TMT plex is often called a pool
        return "patient"
    if named == "qc" and metadata.get("is_qc"):  # which says no
        return "patient"
    subject = metadata.get("subject")
    return "patient" if subject and _named(subject, names) == "patient" else named


def stated_type(metadata: Metadata) -> RunType | None:
    """By `run_type`, or by a yes-or-no column such as `is_qc`."""
    if "is_reference" in metadata and is_reference(metadata):
        return "qc"
    if "run_type" in metadata and (stated := spelt_type(metadata["run_type"])):
        return stated
    if _FLAGS.keys().isdisjoint(metadata):
        return None
    # A "no" does not make it a patient's: a blank is no QC pool either.
    return next((k for c, k in _FLAGS.items() if category(metadata.get(c, "")) in _YES), None)


@lru_cache(maxsize=1024)
def spelt_type(text: str) -> RunType | None:
    """The type that a cell spells, if any."""
    return _TYPE_OF.get("".join(_TOKEN.findall(fold(text))))


def words_of(name: str) -> list[str]:
    """The whole words of a name, folded, less the numbers at their ends (`QC01`)."""
    tokens = _TOKEN.findall(name)
    parts = [part for token in tokens for part in _HUMP.split(token)]
    return [word.strip("0123456789").casefold() for word in dict.fromkeys(tokens + parts)]


def _named(name: str, names: NamePatterns) -> RunType:
    if not _compiled(names.qc + names.blank, "*").match(name.casefold()):
        return "patient"  # nearly every name, at a tenth of the cost
    words = list(filter(None, words_of(name)))
    if any(map(_compiled(names.blank).match, words)):  # "QC_blank" is a blank
        return "blank"
    return "qc" if any(map(_compiled(names.qc).match, words)) else "patient"


@lru_cache(maxsize=64)
def _compiled(patterns: tuple[str, ...], around: str = "") -> re.Pattern[str]:
    # As people type them: "QC_, Ref" is two words, and a name's words end in no number.
    words = (w.strip("0123456789") for p in patterns for w in re.split(r"[\s,;_.-]", fold(p)))
    each = (fnmatch.translate(around + word + around) for word in words if word)
    return re.compile("|".join(each) or "(?!)")
