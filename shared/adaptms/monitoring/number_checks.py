"""The ways in which a batch of numeric labels can look wrong, each as a test.

As in `checks`, the null hypothesis is the worst batch that still counts as honest. Labels and
estimates are compared as normal scores of the trusted labels, one pair to a subject.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from adaptms.domain.evidence import NumberCheck
from adaptms.domain.types import Floats, Ints, Mask
from adaptms.method.ranks import Ranks
from adaptms.monitoring.batches import Batch
from adaptms.monitoring.checks import CROSS_FITTED, LEVEL, SMALLEST

_FEWEST = 10  # trusted subjects
_KNOWN = 8  # of them, at a site whose offset the estimates allow for
# At a known site and at a new one: the share of the slope that honest labels keep, and how far
# the estimates may move, in standard deviations of their scatter.
_GAIN, _NEW_GAIN = 0.75, 0.5
_DRIFT, _NEW_DRIFT = 0.6, 3.0
_BEYOND = 0.6  # with this share of a batch outside all trusted labels, no site is excused
_OTHER_UNIT = 3.0  # times beyond them, no estimate is needed to tell
_WILD = 4.0  # standard deviations of the error, for a single label
_FAR = 4.0  # no score counts as further from the middle


@dataclass(frozen=True, eq=False)
class Mismatch:
    """A failed check."""

    batch: Batch
    check: NumberCheck
    p: float  # corrected for the batch's peers


class NumberTest:
    """How `estimates` follow the `trusted` labels, against which a batch of `numbers` is tested.

    `trusted` is NaN for a row whose label is not.
    """

    def __init__(
        self,
        estimates: Floats,
        numbers: Floats,
        trusted: Floats,
        subjects: Ints,
        sites: dict[str, Ints],
    ) -> None:
        self._numbers, self._subjects, self._sites = numbers, subjects, sites
        self._scored = np.isfinite(estimates)
        self._trusted: Mask = self._scored & np.isfinite(trusted)
        self.examined = np.zeros(len(numbers), dtype=bool)  # rows that were tested
        rows = np.flatnonzero(self._trusted)
        self._size = len(np.unique(subjects[rows]))
        self._usable = self._size >= _FEWEST and np.ptp(trusted[rows]) > 0
        if not self._usable:
            return
        ranks = Ranks.fit(trusted[rows], 1 / np.bincount(subjects[rows])[subjects[rows]])
        self._range = trusted[rows].min(), trusted[rows].max()
        self._labels, self._said = (ranks.score(v).clip(-_FAR, _FAR) for v in (numbers, estimates))
        learnt = ranks.score(trusted)
        x, y = self._by_subject(rows, learnt, self._said)
        self._slope = max(float(np.cov(x, y)[0, 1] / max(x.var(ddof=1), 1e-9)), 0)
        self._level = y.mean() - self._slope * x.mean()
        self._scatter = max(float(np.std(y - self._slope * x, ddof=2)), 0.05)
        self._error = max(float(np.sqrt(np.mean((self._said - learnt)[rows] ** 2))), 0.1)
        self._skilled = _fisher(x, y) * np.sqrt(self._size - 3) > 2.33  # one-sided, at 1%

    def examine(self, batch: Batch) -> Iterator[Mismatch]:
        """The checks that a batch fails."""
        if self._usable and len(np.unique(self._subjects[batch.rows])) >= SMALLEST:
            for check, p in self._checks(batch):
                if p * batch.peers < LEVEL:
                    yield Mismatch(batch, check, p * batch.peers)

    def follows(self, batch: Batch) -> bool:
        """Whether the estimates evidently rise with a batch's labels."""
        rows = batch.rows[self._scored[batch.rows]]
        if not self._usable or len(np.unique(self._subjects[rows])) < SMALLEST:
            return False
        x, y = self._by_subject(rows, self._labels, self._said)
        return bool(ndtr(-_fisher(x, y) * np.sqrt((len(x) - 3) / CROSS_FITTED)) < LEVEL)

    def doubts(self) -> Ints:
        """The rows whose label is wildly far from its estimate, the furthest first."""
        if not self._usable:
            return np.arange(0)
        errors = np.nan_to_num(np.abs(self._said - self._labels)) / self._error
        errors[self._outside(self._numbers, _OTHER_UNIT)] = np.inf
        return np.argsort(-errors, kind="stable")[: np.count_nonzero(errors > _WILD)]

    def _checks(self, batch: Batch) -> Iterator[tuple[NumberCheck, float]]:
        numbers = self._numbers[batch.rows]
        if self._outside(numbers, _OTHER_UNIT).mean() >= _BEYOND:
            yield "mis_scaled", 0.0
        rows = batch.rows[self._scored[batch.rows]]
        if not self._skilled or len(np.unique(self._subjects[rows])) < SMALLEST:
            return
        self.examined[rows] = True
        x, y = self._by_subject(rows, self._labels, self._said)
        known = self._is_known(rows)
        drift = _DRIFT if known else _NEW_DRIFT
        if self._outside(numbers, 1).mean() >= _BEYOND:
            drift = min(drift, 2 * _DRIFT)
        # Each estimate is held against its own label's, so that a case mix moves nothing.
        moved = abs(np.mean(y - self._level - self._slope * x)) / self._scatter
        error = np.sqrt(1 / len(x) + CROSS_FITTED * (1 + x.mean() ** 2) / self._size)
        yield "mis_scaled", float(ndtr((drift - moved) / error))
        signal = (_GAIN if known else _NEW_GAIN) * self._slope * x.std(ddof=1) / self._scatter
        error = np.sqrt(1 / (len(x) - 3) + 1 / (self._size - 3))
        found = _fisher(x, y)
        check: NumberCheck = "reversed" if found < -2 * error else "scrambled"
        yield check, float(ndtr((found - np.arcsinh(signal)) / error))

    def _outside(self, numbers: Floats, times: float) -> Mask:
        """Beyond the trusted labels, by this many times their size."""
        low, high = self._range
        size = max(abs(low), abs(high)) * (times - 1)
        return np.asarray(
            (numbers > high + size) | (numbers < (low / times if low > 0 else low - size))
        )

    def _is_known(self, rows: Ints) -> bool:
        return all(
            len(np.unique(self._subjects[own[self._trusted[own]]])) >= _KNOWN
            for own in self._sites.values()
            if np.isin(rows, own).any()
        )

    def _by_subject(self, rows: Ints, *columns: Floats) -> list[Floats]:
        """Repeat visits are not more evidence."""
        subject = np.unique(self._subjects[rows], return_inverse=True)[1]
        return [np.bincount(subject, own[rows]) / np.bincount(subject) for own in columns]


def _fisher(x: Floats, y: Floats) -> float:
    """Fisher's transform of the correlation; 0 if either does not vary."""
    x, y = x - x.mean(), y - y.mean()
    return float(np.arctanh(np.clip(x @ y / np.sqrt((x @ x) * (y @ y) + 1e-12), -0.999, 0.999)))
