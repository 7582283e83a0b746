"""Is the candidate worse? Both models are scored on the same rows, which neither learnt from."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from adaptms.domain.evidence import MetricComparison
from adaptms.domain.types import Floats, Ints, Truth
from adaptms.method.metrics import auc, balanced_brier, spearman
from adaptms.method.ranks import Ranks
from adaptms.monitoring.checks import CROSS_FITTED, LEVEL

# Refitting on other folds moves either figure by about this much, which is no real loss.
MARGIN = 0.02
_PARTS = 40  # of the jackknife
_FEWEST = 6  # subjects

Metric = Callable[[Truth, Floats], float]


def compare_scores(
    current: Floats, candidate: Floats, labels: Ints, subjects: Ints
) -> dict[str, MetricComparison]:
    """Empty if the rows that both models scored are too few."""
    both = np.isfinite(current[:, 0]) & np.isfinite(candidate[:, 0])
    current, candidate, labels = current[both], candidate[both], labels[both]
    parts = np.unique(subjects[both], return_inverse=True)[1] % _PARTS
    sizes = [len(np.unique(parts[labels == label])) for label in np.unique(labels)]
    if len(sizes) < 2 or min(sizes) < 3:
        return {}
    metrics: dict[str, Metric] = {"auc": auc, "brier": balanced_brier}
    return _compare(metrics, 0.5, labels, (current, candidate), parts)


def compare_estimates(
    current: Floats, candidate: Floats, numbers: Floats, subjects: Ints
) -> dict[str, MetricComparison]:
    """The same for a numeric task."""
    both = np.isfinite(current) & np.isfinite(candidate)
    parts = np.unique(subjects[both], return_inverse=True)[1] % _PARTS
    if len(np.unique(parts)) < _FEWEST or np.ptp(numbers[both]) == 0:
        return {}
    ranks = Ranks.fit(numbers[both], np.ones(len(parts)))
    labels, before, after = (ranks.score(own[both]) for own in (numbers, current, candidate))
    metrics: dict[str, Metric] = {
        "spearman": lambda truth, said: float(np.nan_to_num(spearman(truth, said))),
        "rank_error": lambda truth, said: float(np.abs(said - truth).mean()),
    }
    return _compare(metrics, 0, labels, (before, after), parts)


def _compare(
    metrics: dict[str, Metric], chance: float, labels: Truth, both: tuple[Floats, ...], parts: Ints
) -> dict[str, MetricComparison]:
    """The first metric is a skill, with this value by `chance`, and the second an error."""
    degrees = int(parts.max())
    found = {}
    for (name, metric), sign in zip(metrics.items(), (-1, 1), strict=True):
        old, new = (_jackknife(metric, labels, p, parts) for p in both)
        if sign < 0:
            # A current model at chance sets no standard: its luck must not be defended for ever.
            sets_standard = stdtr(degrees, (chance - old[0]) / _error(old)) < LEVEL
        loss = sign * (new - old)
        p = float(stdtr(degrees, (MARGIN - loss[0]) / _error(loss)))
        found[name] = MetricComparison(
            current=float(old[0]),
            candidate=float(new[0]),
            loss=float(loss[0]),
            standard_error=_error(loss),
            p=p,
            worse=bool(sets_standard and p < LEVEL),
        )
    return found


def _jackknife(metric: Metric, labels: Truth, p: Floats, parts: Ints) -> Floats:
    """The metric on all rows, then without each part of the subjects in turn."""
    keeps = (parts != part for part in range(-1, parts.max() + 1))
    return np.array([metric(labels[keep], p[keep]) for keep in keeps])


def _error(values: Floats) -> float:
    return max(float(np.sqrt(CROSS_FITTED * (len(values) - 2) * values[1:].var())), 1e-9)
