"""What a site does to a numeric task's score: an offset, and errors of another size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptms.domain.types import Floats, Truth
from adaptms.method.site_effects import NEEDED, SiteEffect, Yardstick

_OFFSET = 0.7  # an unseen site's, with its case mix, in standard deviations of the label
_SPREAD = 1.2  # its errors, against the reference's
_SPREAD_PRIOR = 8.0  # subjects whose errors are like the reference's
_MIX_PRIOR = 16.0  # subjects with its case mix: a site's first few labels say little of its own


@dataclass(frozen=True, eq=False)
class Ruler(Yardstick):
    """`means` is the score's slope on the label's, and `scatter` the mean squared error."""

    @staticmethod
    def measure(logits: Floats, truth: Truth, weights: Floats) -> tuple[Floats, float, float]:
        slope = slope_of(logits[:, 0], truth, weights)
        scatter = float(np.average((logits[:, 0] - truth) ** 2, weights=weights))
        return np.array([[slope]]), slope, scatter

    @cached_property
    def unseen(self) -> SiteEffect:
        lacking = NEEDED["labelled"]
        return SiteEffect([0.0], 1.0, _OFFSET**2, self.distance, lacking=lacking, spread=_SPREAD)

    def from_labels(
        self,
        logits: Floats,
        labels: Truth,
        shares: Floats,
        distances: Floats,
        subjects: int,
        own: float = 0,
    ) -> SiteEffect:
        """The posterior of the mean error, and the size of the errors about it."""
        if not len(labels):
            return self.unseen
        errors, size = logits[:, 0] - labels, float(shares.sum())
        # Every estimate leans towards the middle, so severe cases alone would pass for an offset.
        leaning = (self.gap - 1) * (shares @ labels) / size * _MIX_PRIOR / (size + _MIX_PRIOR)
        unknown = 1 / (size / self.scatter + 1 / self.unseen.variance)
        offset = float((shares @ errors / size - leaning) * unknown * size / self.scatter)
        squares = float(shares @ (errors - offset) ** 2) / self.scatter
        spread = (squares + _SPREAD_PRIOR) / (max(size - 1, 0) + _SPREAD_PRIOR)
        return replace(
            self.labelled(distances, subjects),
            offset=[offset],
            variance=(1 - own) * unknown * spread,
            spread=spread**0.5,
        )

    def _differences(self, differences: Floats) -> Floats:
        return differences


def slope_of(values: Floats, on: Truth, weights: Floats) -> float:
    """By weighted least squares; 0 if `on` does not vary."""
    centred = on - np.average(on, weights=weights)
    return float((weights * centred) @ values / max((weights * centred) @ centred, 1e-12))
