"""The annotation files of MSstats and MSstatsTMT, as sheets."""

from collections import defaultdict

from adaptms.domain.names import fold, qualify
from adaptms.formats.grids.grid import Cell, cell_text
from adaptms.formats.layout import Columns, key
from adaptms.formats.runs import run_name

# The conditions that MSstatsTMT reserves, for a reference channel and for an unused one.
_NORM, _EMPTY = "norm", "empty"
_OF_THE_FILE = {"run", "rawfile", "fraction"}


def is_annotation(titles: list[str]) -> bool:
    columns = Columns(titles)
    # A lab's own sheet may have these two as well, and its own ids and subjects.
    own = columns.find(("sample_id", "subject", "subject id", "patient id"))
    return columns.has("condition", "bioreplicate") and own is None


def as_sheet(columns: dict[str, list[Cell]]) -> dict[str, list[Cell]]:
    """With subjects and, for TMT, the same cells for every fraction of a mixture's channel."""
    text = {key(title): list(map(cell_text, cells)) for title, cells in columns.items()}
    conditions = list(map(fold, text["condition"]))
    blank = [""] * len(conditions)
    runs = text.get("mixture") or text.get("rawfile") or text.get("run") or blank
    subjects, added = _subjects(text["bioreplicate"], runs), {}
    if {"mixture", "channel"} <= text.keys():
        columns = {t: cells for t, cells in columns.items() if key(t) not in _OF_THE_FILE}
        pairs = zip(subjects, conditions, strict=True)
        subjects = ["" if condition in (_NORM, _EMPTY) else name for name, condition in pairs]
        added = {
            "plex": _plexes(text["mixture"], text.get("techrepmixture", blank)),
            "is_reference": [str(condition == _NORM) for condition in conditions],
            "run_type": ["blank" * (condition == _EMPTY) for condition in conditions],
        }
    added["subject"] = subjects
    return columns | {t: list(cells) for t, cells in added.items() if key(t) not in text}


def _subjects(replicates: list[str], runs: list[str]) -> list[str]:
    """The next study has a replicate 1 too, so a number goes with the first run that has it."""
    first = dict(reversed(list(zip(replicates, runs, strict=True))))
    return [qualify(name, run_name(first[name])) if name.isdigit() else name for name in replicates]


def _plexes(mixtures: list[str], injections: list[str]) -> list[str]:
    """A mixture that was measured again is another plex."""
    pairs, seen = list(zip(mixtures, injections, strict=True)), defaultdict(set)
    for mixture, injection in pairs:
        seen[mixture].add(injection)
    return [f"{mixture}_{n}" if len(seen[mixture]) > 1 else mixture for mixture, n in pairs]
