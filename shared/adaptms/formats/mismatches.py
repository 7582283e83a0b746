"""What did not match between a sheet and the runs, with the nearest candidates."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import takewhile

from adaptms.domain.types import Metadata
from adaptms.formats.receipts import Unmatched
from adaptms.formats.runs import run_name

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


def awaiting(name: str, sheet: str) -> Unmatched:
    """A row that is stored ahead of its run."""
    reason = "no run yet: kept for when it comes"
    return Unmatched(kind="row", name=name, file=sheet, cause="awaits_run", reason=reason)


def with_nearest(entries: list[Unmatched], candidates: list[str]) -> list[Unmatched]:
    """`candidates` are the other side's unmatched names."""
    nearest = Nearest(candidates if entries else ())
    explained = [e.model_copy(update={"nearest": nearest.to(e.name)}) for e in entries[:_EXPLAINED]]
    return explained + entries[_EXPLAINED:]
