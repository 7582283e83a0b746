"""What a site does to the score: mostly an offset, and often a smaller gap between the classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptms.domain.standing import Basis, Drift, Origin, SiteStanding, Standing
from adaptms.domain.types import Floats, Ints, Mask, Truth
from adaptms.method.factors import class_means

# To qualify. The offset is then known to a third of the scatter within a class.
NEEDED: dict[Basis, int] = {"labelled": 8, "bridging": 3, "qc": 3}
# An unseen site's offset varies as much as a class does, and by this share of the gap besides.
_OFFSET_PER_GAP = 0.35
_GAIN, _GAIN_DEVIATION = 0.8, 0.3  # its gap, as a share of the reference's
_SCATTER_PRIOR = 8.0  # subjects who scatter as the reference does
_MIN_GAIN = 0.05  # a site where the model fails still has its runs ranked
# Of an unseen site's variance: what is due to its patients, which no pool or bridging run shows.
_PATIENTS_SHARE = 0.25
_MARGIN = 2.0  # standard deviations of the unknown offset that a call must withstand
# A run is unlike its site beyond this quantile of the reference's distances, but no nearer than
# this many times the typical one.
_UNLIKE_LEVEL, _NEAREST_UNLIKE = 0.99, 1.5


@dataclass(frozen=True)
class SiteEffect:
    """On calibrated logits. Variances are those of the log-odds between two classes."""

    offset: list[float]  # per class
    gain: float = 1.0
    variance: float = 0.0  # of what is still unknown of the offset
    distance: float = 1.0  # of its typical run
    basis: Basis = "labelled"
    evidence: int = 0
    lacking: int = 0
    drift: Drift | None = None
    spread: float = 1.0  # of a numeric task's errors, against the reference's

    def standing(self, origin: Origin, *, unlike: bool = False) -> SiteStanding:
        state = Standing.UNQUALIFIED if self.lacking or unlike else Standing.QUALIFIED
        return SiteStanding(
            state=Standing.DRIFTED if self.drift else state,
            site=origin.site,
            instrument=origin.instrument,
            basis=self.basis,
            evidence=self.evidence,
            lacking=self.lacking,
            uncertainty=self.variance**0.5,
            unlike=unlike,
            drift=self.drift,
        )


@dataclass(frozen=True, eq=False)
class Yardstick:
    """How the reference's own rows score out of fold, which a site is measured against."""

    means: Floats  # (true class, logit), centred
    gap: float  # between the classes
    scatter: float  # the variance within a class
    distance: float  # of a typical row
    unlike: float  # times the typical distance
    discounted: bool  # logits were divided by the distance

    @classmethod
    def fit(
        cls,
        logits: Floats,
        labels: Truth,
        weights: Floats,
        distances: Floats,
        *,
        discounted: bool,
        furthest: float,
    ) -> "Yardstick":
        """Beyond `furthest` times the typical distance, a run is always unlike the reference."""
        means, gap, scatter = cls.measure(logits, labels, weights)
        typical, far = np.maximum(np.quantile(distances, (0.5, _UNLIKE_LEVEL)), 0.5).tolist()
        unlike = float(np.clip(far / typical, _NEAREST_UNLIKE, furthest))
        return cls(means, gap, max(scatter, 1e-6), typical, unlike, discounted)

    @staticmethod
    def measure(logits: Floats, truth: Truth, weights: Floats) -> tuple[Floats, float, float]:
        return separation(logits, truth, weights)

    @cached_property
    def unseen(self) -> SiteEffect:
        """Of a site that there is no evidence on."""
        variance = self.scatter + (_OFFSET_PER_GAP * self.gap) ** 2
        none = [0.0] * len(self.means)
        return SiteEffect(none, _GAIN, variance, self.distance, lacking=NEEDED["labelled"])

    def home(self, subjects: int) -> SiteEffect:
        """Of the reference's only site, which the calibration is for."""
        return SiteEffect([0.0] * len(self.means), distance=self.distance, evidence=subjects)

    def from_labels(
        self,
        logits: Floats,
        labels: Truth,
        shares: Floats,
        distances: Floats,
        subjects: int,
        own: float = 0,
    ) -> SiteEffect:
        """The posterior of `logits = offset + gain * means[label] + noise`.

        Each run is compared with its own class, so the case mix moves nothing. With one class
        only, offset and gain cannot be told apart, and the variance stays larger. `own` is the
        site's share of the reference, for which the calibration has already allowed.
        """
        if not len(labels):
            return self.unseen
        typical = max(float(np.median(distances)), self.distance)
        logits, expected = _centred(logits) * self.restoring(typical), self.means[labels]
        weights = shares * (2 / self.scatter)
        precision = weights.sum() + 2 / self.unseen.variance
        mix, level = weights @ expected / precision, weights @ logits / precision
        sure = weights @ (expected**2).sum(axis=1) - precision * mix @ mix + _GAIN_DEVIATION**-2
        pull = weights @ (expected * logits).sum(axis=1) - precision * mix @ level
        gain = float((pull + _GAIN * _GAIN_DEVIATION**-2) / sure)
        variance = 2 * (1 / precision + mix @ mix / sure / (len(self.means) - 1))
        offset = level - gain * mix
        # Where scores scatter more than at home, the same score is less evidence.
        squares = weights @ ((logits - offset - gain * expected) ** 2).sum(axis=1)
        freedom = max(shares.sum() - 1, 0) * (len(self.means) - 1)
        noise = max(float((squares + _SCATTER_PRIOR) / (freedom + _SCATTER_PRIOR)), 1.0)
        return replace(
            self.labelled(distances, subjects),
            offset=offset.tolist(),
            gain=own + (1 - own) * min(max(gain / noise, _MIN_GAIN), 1.0),
            variance=min(float(variance) * noise, self.unseen.variance),
        )

    def labelled(self, distances: Floats, subjects: int) -> SiteEffect:
        """What a site's labelled runs show, whatever their scores."""
        # Runs are nearer to offsets that they helped to place than the next one will be.
        distance = np.median(distances) * np.sqrt((subjects + 1) / max(subjects - 1, 1))
        return SiteEffect(
            offset=[],
            distance=max(float(distance), self.distance),
            evidence=subjects,
            lacking=max(NEEDED["labelled"] - subjects, 0),
        )

    def from_pairs(self, differences: Floats, basis: Basis, count: int) -> SiteEffect:
        """From the logits of the same material at the site, less those elsewhere."""
        unseen = self.unseen.variance
        # Two runs of one specimen are taken to differ as much as a class scatters.
        measured = 1 / (count / self.scatter + 1 / unseen)
        offset = self._differences(differences).mean(axis=0) * (measured * count / self.scatter)
        return replace(
            self.unseen,
            offset=offset.tolist(),
            variance=min(measured + _PATIENTS_SHARE * unseen, unseen),
            basis=basis,
            evidence=count,
            lacking=max(NEEDED[basis] - count, 0),
        )

    def _differences(self, differences: Floats) -> Floats:
        return _centred(differences)

    def restoring(self, distance: Floats | float) -> Floats:
        """What undoes the discount for a distance that is usual at a site."""
        return np.asarray(
            np.maximum(distance, 1) / max(self.distance, 1) if self.discounted else 1.0
        )

    def margins(self, variances: Floats, unqualified: Mask) -> Floats:
        """In log-odds. At a qualified site it fades, and is gone at twice the labels needed."""
        allowed = np.sqrt(self.scatter / (2 * NEEDED["labelled"])) * ~unqualified
        return np.asarray(_MARGIN * np.maximum(np.sqrt(variances) - allowed, 0))


def flattening(variance: Floats | float, gain: Floats | float = _GAIN) -> Floats:
    """The mean of a logistic curve over a normal offset is nearly one with this slope."""
    return np.asarray(gain / np.sqrt(1 + np.pi / 8 * gain**2 * variance))


def separation(logits: Floats, labels: Ints, weights: Floats) -> tuple[Floats, float, float]:
    """Each class's mean logits; then, in log-odds, their gap and the variance within a class."""
    logits = _centred(logits)
    means = class_means(logits, labels, weights)
    squares = float(np.average(((logits - means[labels]) ** 2).sum(axis=1), weights=weights))
    return means, 2 * float(means.trace()) / (len(means) - 1), 2 * squares / (len(means) - 1)


def _centred(logits: Floats) -> Floats:
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))
