"""What did not match between a sheet and the runs, with the nearest candidates."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import takewhile

from adaptms.domain.errors import InputError
from adaptms.domain.sample import is_reference
from adaptms.domain.types import Metadata
from adaptms.formats.receipts import Unmatched
from adaptms.formats.runs import Run, run_name
from adaptms.formats.sheet_rows import SheetRow

_NEIGHBOURS = 4
_ALIKE = 0.3
_EXPLAINED = 1_000  # a longer list is not read line by line


class Nearest:
    """Finds similar names among those that sort next to a name, read forwards or backwards."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name.casefold(): name for name in names}
        self._forwards = sorted(self._names)
        self._backwards = sorted(name[::-1] for name in self._names)

    def to(self, name: str) -> tuple[str, ...]:
        name = name.casefold()
        near = {*_around(self._forwards, name)}
        near |= {other[::-1] for other in _around(self._backwards, name[::-1])}
        ranked = sorted((-_likeness(name, other), other) for other in near)
        return tuple(self._names[other] for unlike, other in ranked[:3] if -unlike >= _ALIKE)


def _likeness(a: str, b: str) -> float:
    """The share of a name that the two have in common at its start and its end."""
    return (_same_start(a, b) + _same_start(a[::-1], b[::-1])) / max(len(a), len(b))


def _same_start(a: str, b: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, a, b)))


def _around(names: list[str], name: str) -> list[str]:
    at = bisect_left(names, name)
    return names[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]


def runs_without_row(runs: list[tuple[str, str]], rows: Sequence[Metadata]) -> list[Unmatched]:
    """Why each (sample id, file) has no row. Often the sheet has it, but in another column."""
    cells = {value: title for row in (rows if runs else ()) for title, value in row.items()}
    advice = 'the sheet has it under another title: give --columns "sample_id={}"'
    reasons = {run_name(value): advice.format(title) for value, title in cells.items()}
    lacking = "no row of the sheet has this name"
    return [
        Unmatched(kind="run", name=run, file=file, cause="no_row", reason=reasons.get(run, lacking))
        for run, file in runs
    ]


def row(name: str, sheet: str, reason: str) -> Unmatched:
    """A row, or a cell of it, that is not stored."""
    return Unmatched(kind="row", name=name, file=sheet, cause="not_stored", reason=reason)


def awaiting(row: SheetRow, about: Metadata) -> Unmatched:
    """A row that is stored ahead of its run."""
    reason = "no run yet: kept for when it comes"
    if re.fullmatch(r"F\d+", plex := about.get("plex", "")):
        reason += f', but every search has a plex "{plex}": give this sheet with its file, or after'
    return Unmatched(kind="row", name=row.label, file=row.sheet, cause="awaits_run", reason=reason)


def channels(runs: list[Run], matched: list[SheetRow | None], rows: list[SheetRow]) -> str | None:
    """Both lists of names, if a reference channel that a sheet marks is not found in a file."""
    taken = set(matched)
    left = [row for row in rows if "channel" in row.about and row not in taken]
    lone = [run for run, row in zip(runs, matched, strict=True) if run.channel and not row]
    if not (lone and any(is_reference(row.about) for row in left)):
        return None
    ours = [f"{run.plex} {run.channel}" + f" (or {run.number})" * bool(run.number) for run in lone]
    theirs = [f"{row.about.get('plex', '')} {row.about['channel']}" for row in left]
    ours, theirs = ([name.strip() for name in names[:18]] for names in (ours, theirs))
    return (
        f"no reference channel, since its plexes and channels are not those of {left[0].sheet}. "
        f"The file has {', '.join(ours)}. The sheet has {', '.join(theirs)}. Write them alike."
    )


def check_numbering(runs: list[Run], matched: list[SheetRow | None], rows: list[SheetRow]) -> None:
    """MaxQuant once counted channels from 0: a sheet of the other kind would shift every label."""
    pairs = [(run, row) for run, row in zip(runs, matched, strict=True) if row and run.number]
    plexes = {
        (run.plex, row.slot[1]) for run, row in pairs if row.slot and row.slot[2] == run.number
    }
    for ours, theirs in plexes:
        file = {int(run.number) for run in runs if run.number and run.plex == ours}
        slots = (row.slot for row in rows if row.slot and row.slot[1] == theirs)
        sheet = {int(slot[2]) for slot in slots if re.fullmatch(r"\d\d?", slot[2])}
        if sheet and (min(sheet) < min(file) or (min(file) == 0 and max(sheet) > max(file))):
            raise InputError(
                f"its channels are numbered {min(file)} to {max(file)}, and the sheet's "
                f"{min(sheet)} to {max(sheet)}. Number them alike, or write tags such as 127N."
            )


def with_nearest(entries: list[Unmatched], candidates: list[str]) -> list[Unmatched]:
    """`candidates` are the other side's unmatched names."""
    nearest = Nearest(candidates if entries else ())
    explained = [e.model_copy(update={"nearest": nearest.to(e.name)}) for e in entries[:_EXPLAINED]]
    return explained + entries[_EXPLAINED:]
