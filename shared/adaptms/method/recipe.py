"""A recipe: how one refit's feature list is chosen, and how its proteins are scaled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Truth
from adaptms.method.factors import explained, is_numeric
from adaptms.method.robust import CLIP, centre_and_scale, observed_mean, zero_gaps


@dataclass(frozen=True)
class Recipe:
    top: int  # proteins kept per subset
    c: float  # scikit-learn's inverse penalty, for a typical column
    weighting: int  # each protein is scaled by its effect size to this power
    standardises: bool = True  # otherwise a protein counts by its fold change
    adjusts: bool = False  # the nuisance factors are taken out first
    limit: float = CLIP  # standard deviations, for a method that clips

    def gains(self, effects: Floats, scale: Floats) -> Floats:
        """Factors for standardised columns that make a unit penalty into this recipe's."""
        gains = effects**self.weighting * (1 if self.standardises else scale)
        return np.asarray(gains * np.sqrt(self.c / np.mean(gains**2)))


class Scaling(NamedTuple):
    """From normalised log10 values to what a classifier sees."""

    centre: Floats
    scale: Floats
    limit: float
    mean: Floats  # after clipping, midway between the classes: a gap at zero favours none

    @classmethod
    def robust(cls, values: Floats, weights: Floats, limit: float = CLIP) -> "Scaling":
        centre, scale = centre_and_scale(values)
        clipped = cls(centre, scale, limit, np.zeros(len(centre)))
        return clipped._replace(mean=observed_mean(clipped.apply(values), weights))

    @classmethod
    def plain(cls, values: Floats, weights: Floats) -> "Scaling":
        """Centring alone, which a free intercept makes no change to the model."""
        centre = observed_mean(values, weights)
        return cls(centre, np.ones(len(centre)), np.inf, np.zeros(len(centre)))

    def apply(self, values: Floats) -> Floats:
        standard = (values - self.centre) / self.scale
        standard.clip(-self.limit, self.limit, out=standard)
        standard -= self.mean
        return standard

    def design(self, values: Floats) -> Floats:
        """For reference rows, whose gaps are filled."""
        return zero_gaps(self.apply(values))


def effect_sizes(design: Floats, labels: Truth, weights: Floats, scale: Floats) -> Floats:
    """Per column, the standardised effect, leaning a quarter of the way to the log fold change.

    The first says what separates the reference's classes. The second says what will still do so
    under another site's offsets, which are in log units.
    """
    if is_numeric(labels):
        middle, expected = explained(design, labels, weights)
        between = np.average((expected - middle) ** 2, axis=0, weights=weights)
        within = np.average((design - expected) ** 2, axis=0, weights=weights)
    else:
        members = (labels == np.c_[: labels.max() + 1]) * weights
        members /= members.sum(axis=1, keepdims=True)
        means = members @ design
        between, within = means.var(axis=0), (members @ design**2 - means**2).mean(axis=0)
    # The constants keep one protein from taking all the weight, and any from having none.
    return np.asarray(np.sqrt((between + 1e-6) / (within + 0.1) * np.sqrt(scale)))
