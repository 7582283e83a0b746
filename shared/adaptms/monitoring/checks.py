"""The ways in which two classes of a batch can look swapped, each as a test.

Every test takes as its null hypothesis the worst batch that still counts as honest in its own
respect, so a typical honest batch fails far less often than `LEVEL`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, ndtr, stdtr
from scipy.stats import betabinom

from adaptms.domain.evidence import SwapCheck
from adaptms.domain.types import Floats

LEVEL = 0.01  # batches of one kind share it
# Fewer subjects than this are a few ordinary errors, even if every one of them is wrong.
SMALLEST = 5
# Cross-fitted scores share their training rows, which about doubles the variance of their mean.
CROSS_FITTED = 2
CONTRADICTS = math.log(9)  # log odds against a label

_ORDINARY_ERRORS = 0.05  # the share of wrong labels that honest work may hold
_TOO_MANY_ERRORS = 0.15  # however large the batch, a smaller share is not a swap
_DRIFT = 0.25  # how far an ordinary batch's scores may move, in standard deviations
_NOVEL = 0.3  # from this novelty on, a model may honestly fail to separate a batch's classes
_USELESS_LEVEL = 0.1  # how often such a batch may be taken for reversed
_BORROWED = 6  # degrees of freedom: a small batch takes part of its spread from the trusted rows


@dataclass(frozen=True)
class Separation:
    """Two classes of trusted rows along a model's log odds of the second."""

    middle: float
    spread: float
    gap: float  # between the class means, in units of `spread`
    sizes: tuple[int, int]  # subjects
    contradicted: float  # the share of them whose score contradicts their label

    @classmethod
    def of(cls, low: Floats, high: Floats) -> "Separation | None":
        """From one score per subject of each class. None if they are too few or all alike."""
        if min(len(low), len(high)) < 3:
            return None
        size = len(low) + len(high)
        spread = math.sqrt((low.var() * len(low) + high.var() * len(high)) / (size - 2))
        if spread < 1e-9:
            return None
        middle, gap = float(low.mean() + high.mean()) / 2, float(high.mean() - low.mean()) / spread
        against = np.r_[low - middle, middle - high] / spread * gap
        contradicted = (np.count_nonzero(against > CONTRADICTS) + 0.5) / (size + 1)
        return cls(middle, spread, gap, (len(low), len(high)), float(contradicted))

    @property
    def gap_error(self) -> float:
        return math.sqrt(CROSS_FITTED * (1 / self.sizes[0] + 1 / self.sizes[1]))

    @property
    def separates(self) -> bool:
        """Whether the model tells the two classes apart beyond doubt."""
        return bool(stdtr(sum(self.sizes) - 2, -self.gap / self.gap_error) < LEVEL)


@dataclass(frozen=True)
class BatchEffect:
    """Technical differences that can move honest scores, as `ClassProfiles` measures them."""

    novelty: float = 0.0  # of the batch, against the trusted rows
    split: float = 0.0  # between the batch's two classes


def checks(
    low: Floats, high: Floats, scale: Separation, effect: BatchEffect
) -> Iterator[tuple[SwapCheck, tuple[int, ...], float]]:
    """(check, the classes concerned, p) for each sign of a swap that is large enough to matter.

    The scores, one per subject, are standardised: honest classes lie at -gap/2 and +gap/2.
    """
    gap = scale.gap
    against = (low, -high)  # counted from the middle towards the other class
    means = [float(side.mean()) if len(side) else -gap / 2 for side in against]
    degrees = sum(max(len(side) - 1, 0) for side in against) + _BORROWED
    squares = sum(((side - mean) ** 2).sum() for side, mean in zip(against, means, strict=True))
    variance = (squares + _BORROWED) / degrees

    # A pipeline may be calibrated far more cautiously than its cross-fitted siblings. Its scores
    # then all lie near the middle, and only their order means anything.
    own_degrees = degrees - _BORROWED
    flattened = squares < own_degrees / 4 and chdtr(own_degrees, squares) < LEVEL / 10

    def chance(shortfall: float, *errors: float) -> float:
        return float(stdtr(degrees, -shortfall / math.hypot(*errors)))

    # A shift of the whole batch leaves the distance between its classes as it was.
    if len(low) and len(high) and (own_gap := -sum(means)) < gap / 4:
        error = math.hypot(math.sqrt(variance / len(low) + variance / len(high)), effect.split / 2)
        if own_gap < 0:
            weaker = chance(gap / 4 - own_gap, error, scale.gap_error / 4)
            yield "reversed", (0, 1), max(weaker, chance(-own_gap, error) * LEVEL / _USELESS_LEVEL)
        if effect.novelty < _NOVEL and not flattened:
            yield "scrambled", (0, 1), chance(gap / 2 - own_gap, error, scale.gap_error / 2)

    if flattened:
        return

    edge = CONTRADICTS / gap
    counts = []
    for own, side in enumerate(against):
        # A shift that the other class shares is technical, whether or not the proteins show it.
        shared = -means[1 - own] - gap / 2 if len(against[1 - own]) >= 3 else 0
        allowed = max(2 * effect.novelty, shared)
        counts.append(int((side > edge + allowed).sum()))
        if len(side) >= SMALLEST and means[own] > allowed:
            error = math.sqrt(variance / len(side) + CROSS_FITTED / scale.sizes[own])
            yield "one_class", (own,), chance(means[own] + gap / 2 - _DRIFT - allowed, error)

    size, known = len(low) + len(high), sum(scale.sizes) + 1
    noticed = ndtr(gap / 2 - edge)  # the share of wrong labels that a score contradicts
    if sum(counts) >= max(SMALLEST, size * (scale.contradicted + _TOO_MANY_ERRORS * noticed)):
        rate = scale.contradicted + _ORDINARY_ERRORS * noticed
        p = betabinom.sf(sum(counts) - 1, size, rate * known, (1 - rate) * known)
        yield "contradicted", (0, 1) if counts[0] >= counts[1] else (1, 0), float(p)
