"""A numeric label's normal scores, on which it is fitted: skew and outliers then do no harm."""

from dataclasses import dataclass

import numpy as np

from adaptms.domain.types import Floats, Ints

_KNOTS = 15  # more would follow the noise of the reference's ranks
_TAIL = 1.0  # the stretch of scores at either end whose slope continues beyond it
_FURTHEST = 6.0
_PILED = 1.5  # subjects at the very lowest or highest label: it is the end of a scale


@dataclass(frozen=True, eq=False)
class Ranks:
    """A rising, piecewise linear map between labels and scores, which are about standard normal."""

    numbers: Floats
    scores: Floats
    floor: float  # no estimate or interval goes beyond these
    ceiling: float

    @classmethod
    def fit(
        cls, numbers: Floats, shares: Floats, bounds: tuple[float, float] = (-np.inf, np.inf)
    ) -> "Ranks":
        """From labels that are not all the same, each weighted by its share of its subject."""
        from scipy.special import ndtri

        levels, level_of = np.unique(numbers, return_inverse=True)
        sizes = np.bincount(level_of, shares)
        scores = ndtri((sizes.cumsum() - sizes / 2 + 0.5) / (sizes.sum() + 1))
        wanted = np.linspace(scores[0], scores[-1], _KNOTS)
        knots = np.unique(np.abs(scores - wanted[:, None]).argmin(axis=1))
        ends, inner = scores[[0, -1]], scores[[0, -1]] + (_TAIL, -_TAIL)
        slopes = (np.interp(inner, scores, levels) - levels[[0, -1]]) / (inner - ends)
        outer = np.array([-_FURTHEST, _FURTHEST])
        least, most = levels[[0, -1]] + slopes * (outer - ends)
        floor = levels[0] if sizes[0] > _PILED else max(least, 0) if levels[0] >= 0 else least
        ceiling = levels[-1] if sizes[-1] > _PILED else most
        return cls(
            np.r_[least, levels[knots], most],
            np.r_[outer[0], scores[knots], outer[1]],
            max(float(floor), bounds[0]),
            min(float(ceiling), bounds[1]),
        )

    def score(self, numbers: Floats) -> Floats:
        return np.asarray(np.interp(numbers, self.numbers, self.scores))

    def within(self, scores: Floats) -> Floats:
        """A score beyond the end of a scale is no error, if the label is at that end."""
        return np.asarray(scores.clip(*self.score(np.array([self.floor, self.ceiling]))))

    def number(self, scores: Floats) -> Floats:
        return np.asarray(
            np.interp(scores, self.scores, self.numbers).clip(self.floor, self.ceiling)
        )


def halves(numbers: Floats) -> Ints:
    """0 or 1, as evenly as ties allow."""
    levels, counts = np.unique(numbers, return_counts=True)
    cut = np.abs(counts.cumsum()[:-1] - len(numbers) / 2).argmin()
    return np.asarray(numbers > levels[cut], dtype=np.intp)
