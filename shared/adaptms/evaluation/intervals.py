"""95% intervals in which the unit is the subject: ten runs of one person count as one."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtri, stdtrit

from adaptms.reports.exports import Bounded

_Z = 1.959964
_QUANTILES = (np.arange(400) + 0.5) / 400


class Share(NamedTuple):
    """The mean over subjects of the share of their runs that something holds for."""

    value: float
    subjects: int


def by_subject(values: Iterable[tuple[str, float]]) -> list[float]:
    """Each subject's mean."""
    own = defaultdict(list)
    for subject, value in values:
        own[subject].append(value)
    return [sum(found) / len(found) for found in own.values()]


def share_of(hits: Iterable[tuple[str, float]]) -> Share:
    means = by_subject(hits)
    return Share(fmean(means) if means else math.nan, len(means))


def wilson(share: Share) -> Bounded | None:
    """A subject's mean varies no more than one run would: with repeats, this errs wide."""
    p, n = share
    if not n:
        return None
    centre, half = p + _Z**2 / 2 / n, _Z * math.sqrt(p * (1 - p) / n + (_Z / 2 / n) ** 2)
    low, high = ((centre + side * half) / (1 + _Z**2 / n) for side in (-1, 1))
    return Bounded(value=p, low=min(max(low, 0), p), high=max(min(high, 1), p))


def balance(first: Share, second: Share) -> Bounded | None:
    """first / (first + second): a likelihood ratio that stays finite. From Jeffreys' posteriors."""
    if not (first.subjects and second.subjects and first.value + second.value):
        return None
    a, b = (betaincinv(p * n + 0.5, (1 - p) * n + 0.5, _QUANTILES) for p, n in (first, second))
    low, high = np.quantile(a[:, None] / (a[:, None] + b), (0.025, 0.975))
    value = first.value / (first.value + second.value)
    return Bounded(value=value, low=min(low, value), high=max(high, value))


def at_prevalence(even: Bounded | None, prevalence: float) -> Bounded | None:
    """Bayes' rule: a predictive value at even odds, moved to a prevalence."""
    if even is None:
        return None
    return Bounded(
        **{k: p * prevalence / (p * prevalence + (1 - p) * (1 - prevalence)) for k, p in even}
    )


def mean_of(values: Iterable[tuple[str, float]], least: float = -math.inf) -> Bounded | None:
    """Student's interval on the subjects' means."""
    if len(means := by_subject(values)) < 2:
        return None
    mean, half = fmean(means), stdtrit(len(means) - 1, 0.975) * stdev(means) / len(means) ** 0.5
    return Bounded(value=mean, low=max(mean - half, least), high=mean + half)


def correlation(spearman: float, subjects: int) -> Bounded | None:
    """Fisher's transformation, with Bonett and Wright's variance for a rank correlation."""
    if subjects < 4 or math.isnan(spearman):
        return None
    # A few subjects in perfect order prove less than a correlation of 1.
    most = 1 - 6 / (subjects**3 - subjects)
    z = math.atanh(max(min(spearman, most), -most))
    half = _Z * math.sqrt((1 + spearman**2 / 2) / (subjects - 3))
    low, high = math.tanh(z - half), math.tanh(z + half)
    return Bounded(value=spearman, low=min(low, spearman), high=max(high, spearman))


def deviation(squares: float, freedom: int) -> Bounded | None:
    """A pooled standard deviation, with its chi-square interval."""
    if freedom < 1:
        return None
    low, high = (math.sqrt(squares / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    return Bounded(value=math.sqrt(squares / freedom), low=low, high=high)
