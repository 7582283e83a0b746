"""The frozen profile: what a run of this reference looks like, and how far a sample is from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Ints
from adaptms.method.levelled import Levelled
from adaptms.method.robust import (
    CLIP,
    centre_and_scale,
    observed_mean,
    quantiles,
    spaced,
    zero_gaps,
)

_COMPLETE = 0.9  # an anchor is seen in this share of rows, so that depth does not move the shift
_FEWEST_ANCHORS = 50  # below this many complete proteins, the most complete ones stand in
_MOST_ANCHORS = 300  # their median is then good to a tenth of a protein's spread
# With fewer proteins than this, a median would take the disease away with the loading.
MIN_TO_NORMALISE = 10
_FAR = 10.0  # standard deviations; no single anchor adds more to a distance
_TYPICAL_ROWS = 500
_TARGETED = 100  # proteins


class Comparison(NamedTuple):
    """Runs against a profile, one value per run."""

    shift: Floats  # median log10 difference: the loading
    distance: Floats  # mean deviation from the nearest class; 1 is typical of the reference
    share: Floats  # of the anchors that were measured
    spread: Floats  # standard deviation of the anchors' log10 values
    correlation: Floats  # with the profile


@dataclass(frozen=True, eq=False)
class Profile:
    anchors: Ints  # proteins
    centre: Floats
    scale: Floats
    class_centres: Floats  # (classes, anchors), standardised
    # What the reference's own rows show:
    deviation: float = 1.0
    share: float = 1.0
    low_spread: float = 0.0
    high_spread: float = 0.0
    correlation: float = 0.0
    # A targeted panel. Its few proteins have no profile that another laboratory must share.
    targeted: bool = False

    @classmethod
    def fit(cls, reference: Levelled, anchors: Ints) -> "Profile":
        """From rows that still have their loading."""
        table, labels = reference.table, reference.labels
        of_classes = (np.flatnonzero(labels == k) for k in range(table.classes))
        reference = reference.take(np.concatenate([spaced(k, _TYPICAL_ROWS) for k in of_classes]))
        values, labels = reference.values(anchors), reference.labels
        rough = quantiles(np.ascontiguousarray(values.T), [0.5])[0]
        levelled = values - shifts_from(rough, values)[:, None]
        centre, scale = centre_and_scale(levelled)
        standard = ((levelled - centre) / scale).clip(-CLIP, CLIP)
        class_centres = observed_mean(standard, np.eye(table.classes)[labels].T)
        own = cls(anchors, centre, scale, class_centres).compare(values)
        # A row is closer to a centre that it helped to place than a new sample will be.
        size = np.bincount(labels)[labels]
        distance = own.distance * np.sqrt((size + 1) / np.maximum(size - 1, 1))
        typical = np.stack([distance, own.share, own.spread, own.correlation])
        low, middle, high = quantiles(typical, (0.05, 0.5, 0.95)).tolist()
        deviation = max(middle[0], 0.5)
        usual = deviation, middle[1], low[2], high[2], middle[3]
        return cls(anchors, centre, scale, class_centres, *usual, len(table.column) < _TARGETED)

    @property
    def normalises(self) -> bool:
        return len(self.anchors) >= MIN_TO_NORMALISE

    def standardise(self, values: Floats) -> Floats:
        """Runs' normalised values of the anchors."""
        return np.asarray(((values - self.centre) / self.scale).clip(-CLIP, CLIP))

    def compare(self, values: Floats) -> Comparison:
        """For runs' log10 values of the anchors, (runs, anchors)."""
        seen = values == values
        count = seen.sum(axis=1)
        divisor = np.maximum(count, 1)
        shift = shifts_from(self.centre, values)
        standard = (values - self.centre - shift[:, None]) / self.scale
        # fmin turns each gap into the cap, which is then taken off again.
        capped = np.fmin(np.abs(standard[:, None] - self.class_centres), _FAR)
        deviation = (capped.sum(axis=2).min(axis=1) - _FAR * (seen.shape[1] - count)) / divisor

        own, usual = zero_gaps(values), seen * self.centre
        own -= seen * (own.sum(axis=1) / divisor)[:, None]
        usual -= seen * (usual.sum(axis=1) / divisor)[:, None]
        squares = np.vecdot(own, own)
        correlation = np.vecdot(own, usual) / np.sqrt(squares * np.vecdot(usual, usual) + 1e-24)
        spread = np.sqrt(squares / divisor)
        return Comparison(
            shift, deviation / self.deviation, count / seen.shape[1], spread, correlation
        )


def shifts_from(centre: Floats, values: Floats) -> Floats:
    """Each run's median difference from `centre`."""
    if len(centre) < MIN_TO_NORMALISE:
        return np.zeros(len(values))
    return zero_gaps(quantiles(values - centre, [0.5])[0])


def choose_anchors(values: Floats) -> Ints:
    """The columns of (rows, proteins) that a profile is made of."""
    complete = (values == values).mean(axis=0)
    enough = max(np.count_nonzero(complete >= _COMPLETE), _FEWEST_ANCHORS)
    return spaced(np.sort(np.argsort(-complete, kind="stable")[:enough]), _MOST_ANCHORS)
