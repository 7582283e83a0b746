"""The name of a run, whatever path, suffix or column title it came in."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PureWindowsPath

from adaptms.domain.names import is_generic
from adaptms.domain.types import Metadata

# Only these are suffixes: the end of "P_1.RIC_2" is part of its name.
_RAW = re.compile(
    r"(\.(raw|(?-i:d)|wiff2?|scan|mzml|mzxml|mzmlb|mgf|dia|htrms|hdf|quant|gz|zip))+[/\\]?$", re.I
)
_TITLE = re.compile(
    r"^(\[\d+\] |X\.\d+\.\.|LFQ[ .]intensity[ .]|(Intensity|Abundance|iBAQ)(: ?|[ .])(?=.))"
    r"|(\.PG\.\w*Quantity|[ .]((MaxLFQ[ .])?Intensity|(Protein[ .])?Abundance|Area))$",
    re.I,
)
_AS_TEXT = re.compile(r'^="(.*)"$')  # how exports stop a spreadsheet from reading 007 as 7
_PATH = re.compile(r"^([A-Za-z]:/|[.~]{0,2}/|file:)|\\")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
# What engines call their output. The folder says more about such a file than its name.
_STOCK = re.compile(r"(combined_)?protein(s|groups)?|report|pg|precursors?|txt|combined", re.I)
_ENDING = re.compile(
    r"([._](proteins|peptidegroups|pg_matrix|matrix|mztab))*(\.\w{2,7})??(\.gz)?$", re.I
)


@dataclass(frozen=True, slots=True)
class Run:
    """One column of quantities, and what its file says about it."""

    name: str
    generic: bool = False  # the name may recur for another person
    plex: str = ""
    channel: str = ""
    number: str = ""  # the channel's number, where the engine counts them
    is_reference: bool = False
    file: str = ""  # the raw file that it came from, where `name` is not that
    # What else the file says: `run_type`, `plate`, `acquired_at`, `instrument` and the like.
    about: Metadata = field(default_factory=dict, hash=False)

    @property
    def is_control(self) -> bool:
        """Whether it is a QC sample or a blank, and so nobody's sample."""
        return self.about.get("run_type", "patient") != "patient"


def tidy(text: str) -> str:
    """Text without what cannot be seen: stray spaces, control codes, accents stored apart."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def is_raw_file(text: str) -> bool:
    return bool(_RAW.search(_TITLE.sub("", text)))


@lru_cache(maxsize=65_536)  # a sheet asks several times for each row
def run_name(text: str) -> str:
    """A run's name without folders, raw-file suffixes and the engine's column title."""
    name = _TITLE.sub("", _AS_TEXT.sub(r"\1", tidy(text)))
    # A slash alone makes no path: "AD/001" and "control/001" are two samples.
    if _PATH.search(name) or _RAW.search(name):
        name = _RAW.sub("", PureWindowsPath(name).name)
    return name or tidy(text)


@lru_cache(maxsize=65_536)
def may_recur(name: str) -> bool:
    """Whether search engines hand out this name afresh in every search."""
    return is_generic(name) or bool(re.fullmatch(r"assay\[\d+\]", name))


def named_run(title: str) -> Run:
    name = run_name(title)
    return Run(name, may_recur(name))


def through_r(name: str) -> str:
    """The column title that R makes of a name."""
    return re.sub(r"[^\w.]", ".", name if name[:1].isalpha() else f"X{name}")


def acquired_as(file_name: str) -> str | None:
    """The raw file named by AlphaKraken's layout, `out_<raw file>/<software>/<output>`."""
    folders = PureWindowsPath(file_name).parts[-3:-1]
    raw = (f[4:] for f in folders if f.startswith("out_") and is_raw_file(f))
    return next(map(run_name, raw), None)


def origin(file_name: str) -> str:
    """What a user would call a result file: `P07` for `P07_Proteins.txt` or `P07/protein.tsv`."""
    path = PureWindowsPath(file_name)
    names = [run_name(_ENDING.sub("", path.name, count=1)), *reversed(path.parts[:-1])]
    telling = (name for name in names if not _STOCK.fullmatch(name) and name != path.anchor)
    return next(telling, names[0]).replace(":", "_")
