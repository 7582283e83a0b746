"""The runs that are most like a run, found without looking at them all."""

import numpy as np

from adaptms.domain.fingerprint import (
    FINGERPRINT,
    SLOTS,
    TAGS,
    Fingerprints,
    centred,
    keys_of,
    logs_of,
)
from adaptms.domain.types import Floats, Ints

NEIGHBOURS = 32

_ALL = 2048  # up to this many runs, every one is looked at
_CELLS = 4  # times the root of their number
_PROBES = 12  # cells looked in
_MOST_IN_A_CELL = 1024  # the latest: thousands of copies of one run must not make it slow
_BLOCK = 1024  # rows at a time, to bound memory
_WIDEST = 0.5  # log10: no single protein decides who is near


class Neighbours:
    """Fingerprints in cells of like direction from the average run, redrawn as they double."""

    def __init__(self) -> None:
        self.count = self._drawn_at = 0
        self.prints: Fingerprints = np.zeros(0, FINGERPRINT)
        self._directions = np.zeros((0, SLOTS), np.float32)
        self._absent = np.zeros(0, np.float32)  # 2 for an empty row: less near than any other
        self._usual = np.full(SLOTS * TAGS, np.nan, np.float32)
        self._centres = np.zeros((1, SLOTS), np.float32)
        self._cells: list[Ints] = [np.zeros(0, np.intp)]

    def add(self, prints: Fingerprints) -> None:
        """They take the next rows."""
        start, self.count = self.count, self.count + len(prints)
        if self.count > len(self.prints):
            room = self.count * 3 // 2
            self.prints = np.resize(self.prints, room)
            self._directions = np.resize(self._directions, (room, SLOTS))
            self._absent = np.resize(self._absent, room)
        self.prints[start : self.count] = prints
        self._absent[start : self.count] = 2 * ~prints["tags"].any(axis=1)
        if self.count >= 2 * self._drawn_at:
            self._draw()
        else:
            self._place(start, self.count)

    def forget(self, row: int) -> None:
        """An empty fingerprint is like no other."""
        self.prints[row], self._absent[row] = np.zeros((), FINGERPRINT), 2

    def nearest(self, prints: Fingerprints) -> tuple[Ints, Floats]:
        """(runs, up to NEIGHBOURS) rows in no set order, and their cosines to each run."""
        directions = self._direction(prints)
        if self.count <= _ALL or len(self._cells) <= _PROBES:
            cosines = directions @ self._directions[: self.count].T - self._absent[: self.count]
            found = _top(cosines, NEIGHBOURS)
            return found, np.take_along_axis(cosines, found, 1)
        found = np.zeros((len(prints), NEIGHBOURS), np.intp)
        cosines = np.zeros(found.shape, np.float32)
        for i, cells in enumerate(_top(directions @ self._centres.T, _PROBES).tolist()):
            rows = np.concatenate([self._cells[cell] for cell in cells])
            rows = rows if len(rows) >= NEIGHBOURS else np.union1d(rows, np.arange(NEIGHBOURS))
            own = self._directions.take(rows, axis=0) @ directions[i] - self._absent[rows]
            best = _top(own, NEIGHBOURS)
            found[i], cosines[i] = rows[best], own[best]
        return found, cosines

    def _draw(self) -> None:
        self._drawn_at = count = self.count
        self._usual[:] = np.nan
        some = self.prints[: count : count // 4096 + 1]
        self._learn(some)
        cells = int(_CELLS * count**0.5) if count > _ALL // 2 else 1
        chosen = np.random.default_rng(0).permutation(count)[:cells]
        self._centres = self._direction(self.prints[chosen])
        self._cells = [np.zeros(0, np.intp)] * len(chosen)
        for start in range(0, count, 8 * _BLOCK):
            self._place(start, min(start + 8 * _BLOCK, count))

    def _learn(self, prints: Fingerprints) -> None:
        """The usual level of each protein that has none yet."""
        seen = prints["tags"] > 0
        keys = keys_of(prints)[seen]
        if (unknown := np.isnan(self._usual[keys])).any():
            keys, logs = keys[unknown], logs_of(prints)[seen][unknown]
            self._usual[keys] = np.bincount(keys, logs)[keys] / np.bincount(keys)[keys]

    def _place(self, start: int, end: int) -> None:
        self._learn(self.prints[start:end])
        self._directions[start:end] = directions = self._direction(self.prints[start:end])
        homes = (directions @ self._centres.T).argmax(axis=1)
        for home in set(homes.tolist()):
            rows = np.append(self._cells[home], start + np.flatnonzero(homes == home))
            self._cells[home] = rows[-_MOST_IN_A_CELL:]

    def _direction(self, prints: Fingerprints) -> Floats:
        apart = centred(logs_of(prints) - self._usual[keys_of(prints)])
        apart = np.where(np.isnan(apart), 0, apart.clip(-_WIDEST, _WIDEST))
        return np.asarray(apart / (np.linalg.norm(apart, axis=1, keepdims=True) + 1e-9))


def _top(scores: Floats, count: int) -> Ints:
    if scores.shape[-1] <= count:
        return np.argsort(scores)
    return np.argpartition(scores, -count)[..., -count:]
