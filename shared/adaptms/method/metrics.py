"""Measures of accuracy, in numpy alone.

Throughout, `truth` is (n,) class indices and `probabilities` is (n, classes). Class 0 is the
control. A measure that the data cannot give, such as the AUC of one class, is NaN.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from adaptms.domain.monitoring import Accuracy
from adaptms.domain.summary import EstimateAccuracy
from adaptms.domain.types import Floats, Ints, Mask


class Reliability(NamedTuple):
    """One entry per bin of predicted probability that holds samples."""

    predicted: Floats
    observed: Floats
    counts: Ints


def as_matrix(results: Iterable[Mapping[str, float] | None], classes: Sequence[str]) -> Floats:
    """Results' probabilities as rows. A `no_call` counts, as equal odds."""
    even = [1 / len(classes)] * len(classes)
    rows = [[result[name] for name in classes] if result else even for result in results]
    return np.array(rows, dtype=np.float64).reshape(-1, len(classes))


def auc(truth: Ints, probabilities: Floats) -> float:
    """Area under the ROC curve; with more than two classes, the mean of each against the rest."""
    return _auc_with_influence(truth, probabilities)[0]


def auc_interval(
    truth: Ints, probabilities: Floats, subjects: Sequence[str] | None = None
) -> tuple[float, float]:
    """A 95% interval: DeLong's variance, with a subject's samples as one cluster.

    It is formed on the logit scale, so it stays within 0 and 1.
    """
    area, influence = _auc_with_influence(truth, probabilities)
    if math.isnan(area):
        return math.nan, math.nan
    cluster = (
        np.arange(len(truth)) if subjects is None else np.unique(subjects, return_inverse=True)[1]
    )
    totals = np.bincount(cluster, influence)
    if area in (0, 1):
        # DeLong's variance is zero here. Disjoint case-control pairs give an exact bound instead.
        pairs = min(len(set(cluster[truth == k].tolist())) for k in np.unique(truth))
        bound = 0.025 ** (1 / pairs)
        return (bound, 1.0) if area else (0.0, 1 - bound)
    if len(totals) < 3:
        return 0.0, 1.0
    error = math.sqrt(totals @ totals * len(totals) / (len(totals) - 2))
    factor = math.exp(min(1.96 * error / (area * (1 - area)), 50))
    odds = area / (1 - area)
    return odds / (odds + factor), odds / (odds + 1 / factor)


def brier(truth: Ints, probabilities: Floats) -> float:
    """Squared error of the probabilities, from 0 to 1. Always saying 0.5 gives 0.25."""
    errors = probabilities - np.eye(probabilities.shape[1])[truth]
    return float((errors**2).sum() / 2 / len(truth)) if len(truth) else math.nan


def balanced_brier(truth: Ints, probabilities: Floats) -> float:
    """The mean over the classes present, which suits probabilities for equal priors."""
    classes = (truth == k for k in np.unique(truth))
    return float(np.mean([brier(truth[rows], probabilities[rows]) for rows in classes]))


def confusion(truth: Ints, probabilities: Floats) -> Floats:
    """(true class, likeliest class) -> samples. A tie, such as a `no_call`, is shared out."""
    likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
    shares = likeliest / likeliest.sum(axis=1, keepdims=True)
    table: Floats = np.eye(probabilities.shape[1])[truth].T @ shares
    return table


def recalls(truth: Ints, probabilities: Floats) -> list[float]:
    """For each class, the share of its samples for which it is the likeliest."""
    table = confusion(truth, probabilities)
    return [float(row[k] / row.sum()) if row.any() else math.nan for k, row in enumerate(table)]


def balanced_accuracy(truth: Ints, probabilities: Floats) -> float:
    """The mean recall of the classes present, if there are two or more."""
    present = [value for value in recalls(truth, probabilities) if not math.isnan(value)]
    return _mean(present) if len(present) > 1 else math.nan


def sensitivity(truth: Ints, probabilities: Floats) -> float:
    """The recall of the cases; with several classes of case, the mean."""
    return _mean([value for value in recalls(truth, probabilities)[1:] if not math.isnan(value)])


def specificity(truth: Ints, probabilities: Floats) -> float:
    """The recall of the controls."""
    return recalls(truth, probabilities)[0]


def roc_points(
    truth: Ints, probabilities: Floats, positive: int = 1, most: int = 200
) -> tuple[Floats, Floats]:
    """False and true positive rates of one class against the rest, thinned to `most` points."""
    hit = truth == positive
    if hit.all() or not hit.any():
        return np.empty(0), np.empty(0)
    level = np.unique(-probabilities[:, positive], return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(level, side).cumsum()) for side in (~hit, hit))
    keep = np.linspace(0, len(true) - 1, min(most, len(true))).round().astype(int)
    return false[keep] / false[-1], true[keep] / true[-1]


def calibration_points(
    truth: Ints, probabilities: Floats, positive: int = 1, bins: int = 5
) -> Reliability:
    """How often a class was the truth, by the probability that it was given."""
    predicted = probabilities[:, positive]
    index = np.minimum((predicted * bins).astype(int), bins - 1)
    _, index, counts = np.unique(index, return_inverse=True, return_counts=True)
    return Reliability(
        np.bincount(index, predicted) / counts,
        np.bincount(index, truth == positive) / counts,
        counts,
    )


def summary(truth: Ints, probabilities: Floats, subjects: Sequence[str] | None = None) -> Accuracy:
    """Every measure, with None where the data cannot give it."""
    low, high = auc_interval(truth, probabilities, subjects)
    measures = {
        "auc": auc(truth, probabilities),
        "auc_low": low,
        "auc_high": high,
        "brier": brier(truth, probabilities),
        "balanced_accuracy": balanced_accuracy(truth, probabilities),
        "sensitivity": sensitivity(truth, probabilities),
        "specificity": specificity(truth, probabilities),
    }
    return Accuracy(n=len(truth), **{k: None if math.isnan(v) else v for k, v in measures.items()})


def spearman(one: Floats, other: Floats, weights: Floats | None = None) -> float:
    """The correlation of two sets of numbers' ranks, which ties share."""
    if len(one) < 2 or np.ptp(one) == 0 or np.ptp(other) == 0:
        return math.nan
    [[first, both], [_, second]] = np.cov(_ranks(one), _ranks(other), aweights=weights, ddof=0)
    return float(both / math.sqrt(first * second))


def estimate_accuracy(truth: Floats, estimates: Floats) -> EstimateAccuracy:
    """For labels that are numbers. `estimates` is (n, 3): each with its interval's ends."""
    if not len(truth):
        return EstimateAccuracy()
    value, low, high = estimates.T
    return EstimateAccuracy(
        spearman=None if math.isnan(rho := spearman(truth, value)) else rho,
        mean_error=np.abs(value - truth).mean(),
        bias=(value - truth).mean(),
        coverage=((low <= truth) & (truth <= high)).mean(),
        width=np.median(high - low),
    )


def _ranks(values: Floats) -> Floats:
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[level])


def _auc_with_influence(truth: Ints, probabilities: Floats) -> tuple[float, Floats]:
    """The AUC, and how far each sample pulls it."""
    present = np.unique(truth)
    if len(present) < 2:
        return math.nan, np.empty(0)
    scored = [1] if probabilities.shape[1] == 2 else present
    parts = [_one_against_rest(truth == k, probabilities[:, k]) for k in scored]
    return _mean([area for area, _ in parts]), np.mean([pull for _, pull in parts], axis=0)


def _one_against_rest(hit: Mask, scores: Floats) -> tuple[float, Floats]:
    level = np.unique(scores, return_inverse=True)[1]
    cases, controls = np.bincount(level, hit), np.bincount(level, ~hit)
    # At each level, the share of the other side that is ranked rightly; ties count half.
    below = (controls.cumsum() - controls / 2) / controls.sum()
    above = 1 - (cases.cumsum() - cases / 2) / cases.sum()
    area = float(cases @ below / cases.sum())
    pull = np.where(
        hit, (below[level] - area) / cases.sum(), (above[level] - area) / controls.sum()
    )
    return area, pull


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else math.nan
