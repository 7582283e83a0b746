"""The sets of new or changed labels that could have been swapped together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adaptms.domain.types import Ints, Mask, Metadata
from adaptms.monitoring.checks import SMALLEST
from adaptms.monitoring.grouping import TECHNICAL, codes, rows_by, rows_of

_STRETCH = 10

Part = tuple[str, str, Ints]  # kind, words, rows


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of the candidate's reference whose labels are checked together."""

    name: str  # in words, as in `12 new samples of batch "7"`
    rows: Ints
    site: str | None  # None for several sites at once
    peers: int  # how many batches of its kind share one allowance for false alarms
    is_sheet: bool  # its labels came together, or were blocked together


def batches_of(
    metadata: Sequence[Metadata], labelled_at: Sequence[str], changed: Mask, change: str
) -> list[Batch]:
    """The changed rows of each site and of all sites: whole, and in every likely part."""
    kinds: dict[tuple[str, bool], list[tuple[str, Ints, str | None, bool]]] = {}
    sheets = Counter(labelled_at[row] for row in np.flatnonzero(changed).tolist())
    for site, rows in _by_site(rows_by(metadata, "site"), changed):
        where = f' at site "{site}"' if site else ""
        for kind, words, part in _parts(metadata, labelled_at, rows):
            if len(part) >= SMALLEST and (kind == "all" or len(part) < len(rows)):
                at = labelled_at[part[0]]
                is_sheet = sheets[at] == len(part) and all(labelled_at[i] == at for i in part)
                when = f" labelled at {at}" if is_sheet or kind == "sheet" else ""
                name = f"{len(part)} {change} samples{where}{words}{when}"
                kinds.setdefault((kind, site is None), []).append((name, part, site, is_sheet))
    return [
        Batch(name, rows, site, len(peers), is_sheet)
        for peers in kinds.values()
        for name, rows, site, is_sheet in peers
    ]


def blocked_before(named: Mapping[int, str], sites: dict[str, Ints], changed: Mask) -> list[Batch]:
    """What is left of the batches that blocked the last candidate; `named` is row -> batch.

    They share their allowance with no others, so honest labels that follow cannot dilute them.
    """
    batches = []
    for name in dict.fromkeys(named.values()):
        rows = np.array([row for row, own in named.items() if own == name and changed[row]], int)
        if len(rows) >= SMALLEST:
            at_one = [site for site, own in sites.items() if np.isin(rows, own).all()]
            batches += [Batch(name, rows, site, 1, is_sheet=True) for site in (*at_one, None)]
    return batches


def _by_site(sites: dict[str, Ints], changed: Mask) -> Iterator[tuple[str | None, Ints]]:
    parts = {site: rows[changed[rows]] for site, rows in sites.items() if changed[rows].any()}
    yield from parts.items()
    if len(parts) > 1:
        yield None, np.flatnonzero(changed)


def _parts(metadata: Sequence[Metadata], labelled_at: Sequence[str], rows: Ints) -> Iterator[Part]:
    yield "all", "", rows
    about = [metadata[row] for row in rows]
    for column in TECHNICAL[1:]:
        for value, part in rows_by(about, column).items():
            if value:
                yield column, f' of {column} "{value}"', rows[part]
    yield from _stretches(rows, " with neighbouring names")
    times = [labelled_at[row] for row in rows]
    for part in rows_of(codes(times)):
        yield "sheet", "", rows[part]
    if times != sorted(times):
        yield from _stretches(rows[np.argsort(times, kind="stable")], " labelled in a row")


def _stretches(rows: Ints, words: str) -> Iterator[Part]:
    """Half-overlapping runs of rows, for when nothing names the batch."""
    size = _STRETCH
    while size < len(rows):
        for start in (*range(0, len(rows) - size, size // 2), len(rows) - size):
            yield "stretch", words, rows[start : start + size]
        size *= 3
