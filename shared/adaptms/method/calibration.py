"""How sure: calibrated probabilities and class-conditional conformal sets, or intervals."""

from dataclasses import dataclass, replace

import numpy as np

from adaptms.domain.types import Floats, Ints
from adaptms.method.logistic import softmax
from adaptms.method.metrics import auc, spearman
from adaptms.method.ranks import Ranks
from adaptms.method.ruler import slope_of
from adaptms.method.table import Table

# A class this likely stays in the set whatever the conformal threshold, which only widens sets.
# Without it, pure noise would be called now and then, and so would a toss-up under a good model.
PLAUSIBLE = 0.25
_EVIDENT = 1.645  # standard errors above an AUC of one half: one-sided, at 5%
_MIN_SPREAD = 0.1  # of calibrated logits: a model without evident skill still ranks
_PRIOR_SUBJECTS = 20  # a slope from few subjects is noisy: it is drawn towards leaving logits be
_INTERCEPT_PRECISION = 16.0  # a prior of a quarter of a logit around none
_BOUNDLESS = 100.0  # in standard deviations of a label


@dataclass(frozen=True, eq=False)
class Calibrator:
    slope: float
    intercepts: Floats
    thresholds: Floats  # a class is in the conformal set from this probability up
    at_chance: bool = False  # out of fold, the ranking was not clearly better than a coin's
    reach: float = _BOUNDLESS  # of a numeric task's interval, to either side of its score

    @classmethod
    def none(cls, classes: int) -> "Calibrator":
        """Logits as they are, and no class ever ruled out."""
        return cls(1.0, np.zeros(classes), np.zeros(classes))

    @classmethod
    def fit(
        cls, table: Table, rows: Ints, logits: Floats, alpha: float, *, rescale: bool
    ) -> "Calibrator":
        """From the out-of-fold logits of `rows`."""
        calibration, labels = cls.none(table.classes), table.labels[rows]
        if rescale:
            slope, intercepts = _platt(table, rows, logits)
            calibration = replace(calibration, slope=slope, intercepts=intercepts)
        own = calibration.probabilities(logits)[np.arange(len(rows)), labels]
        shares = table.shares[rows]
        thresholds = [
            _threshold(own[labels == k], shares[labels == k], alpha) for k in range(table.classes)
        ]
        at_chance = _is_at_chance(table, rows, softmax(logits))
        return replace(calibration, thresholds=np.array(thresholds), at_chance=at_chance)

    @classmethod
    def of_numbers(
        cls, scores: Floats, truth: Floats, shares: Floats, ranks: Ranks, alpha: float
    ) -> "Calibrator":
        """From out-of-fold scores, each weighted by its share of its subject."""
        size, middle = float(shares.sum()), np.average(scores, weights=shares)
        spread = max(float(np.sqrt(np.average((scores - middle) ** 2, weights=shares))), 1e-6)
        at_chance = not spearman(truth, scores, shares) > _EVIDENT / np.sqrt(max(size - 1, 1))
        slope = max(slope_of(truth, scores, shares), _MIN_SPREAD / spread)
        intercept = np.average(truth, weights=shares) - slope * middle
        # The slope and the intercept were fitted to these very errors.
        errors = np.abs(ranks.within(slope * scores + intercept) - truth)
        errors *= np.sqrt(size / max(size - 2, 1))
        least = _conformal(-errors, shares, alpha)
        reach = _BOUNDLESS if least is None else -least
        return cls(slope, np.array([intercept]), np.zeros(1), at_chance, reach)

    @property
    def is_sure(self) -> bool:
        """Whether there were subjects enough to rule out any class, or any number."""
        return bool(self.thresholds.all()) or self.reach < _BOUNDLESS

    def probabilities(self, logits: Floats) -> Floats:
        """For equal priors."""
        return softmax(self.slope * logits + self.intercepts)


def _is_at_chance(table: Table, rows: Ints, probabilities: Floats) -> bool:
    """Whether shuffled labels would often give this AUC. Repeats of a subject count once."""
    own = table.count_subjects(rows)
    others = own.sum() - own
    errors = np.sqrt((own.sum() + 1) / (12 * own * others))
    # The classes' AUCs against the rest are averaged, and all but one of them are free.
    error = float(errors.mean()) / np.sqrt(table.classes - 1)
    return bool(auc(table.labels[rows], probabilities) < 0.5 + _EVIDENT * error)


def _threshold(probabilities: Floats, shares: Floats, alpha: float) -> float:
    """Too few subjects give 0: never ruled out."""
    # The lower rank alone would give a small class as little as half of `alpha`.
    return min(_conformal(probabilities, shares, alpha, between=True) or 0.0, PLAUSIBLE)


def _conformal(
    values: Floats, shares: Floats, alpha: float, *, between: bool = False
) -> float | None:
    """The conformal quantile in subjects, at the lower rank or `between` two. None if too few."""
    rank = alpha * (shares.sum() + 1) + 1e-9
    if rank < 1:
        return None
    order = np.argsort(values)
    if between:
        return float(np.interp(rank, shares[order].cumsum(), values[order]))
    place = np.searchsorted(shares[order].cumsum(), np.floor(rank) - 1e-9)
    return float(values[order[min(place, len(order) - 1)]])


def _platt(table: Table, rows: Ints, logits: Floats) -> tuple[float, Floats]:
    """One slope and an intercept per class, by Newton's method on the balanced log-loss."""
    classes, labels = table.classes, table.labels[rows]
    weights = table.weights(rows, overlap=True)
    # Soft targets, by Jeffreys' prior: a handful of correct calls must not be read as certainty.
    doubt = (0.5 / (table.count_subjects(rows) + 1))[labels, None]
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))
    spread = max(float(np.sqrt(2 * np.average((logits**2).mean(axis=1), weights=weights))), 1e-6)
    logits = logits / spread
    slope, intercepts = _MIN_SPREAD, np.zeros(classes)
    for _ in range(100):
        p = softmax(slope * logits + intercepts)
        weighted, residuals = weights[:, None] * p, weights[:, None] * (p - targets)
        # The slope and the intercepts take turns; bounded steps cannot run away.
        deviation = logits - (p * logits).sum(axis=1, keepdims=True)
        step = (residuals * logits).sum() / ((weighted * deviation**2).sum() + 1e-9)
        earlier, slope = (
            slope,
            max(slope - float(np.clip(step, -slope / 2, slope + 1)), _MIN_SPREAD),
        )
        p = softmax(slope * logits + intercepts)
        gradient = weights @ (p - targets) + _INTERCEPT_PRECISION * intercepts
        moves = gradient / (2 * weights @ (p * (1 - p)) + _INTERCEPT_PRECISION)
        intercepts = intercepts - moves.clip(-1, 1)
        if max(abs(slope - earlier), np.abs(moves).max()) < 1e-3:
            break
    trust = weights.sum() / (weights.sum() + _PRIOR_SUBJECTS)
    return float((slope / spread) ** trust), intercepts * trust
