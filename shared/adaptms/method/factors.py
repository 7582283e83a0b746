"""Nuisance factors: what moves many proteins together within a class, such as blood or handling."""

from dataclasses import dataclass

import numpy as np

from adaptms.domain.types import Floats, Ints, Truth
from adaptms.method.robust import observed_mean, zero_gaps

_MOST = 6
# Among few proteins, the leading factor is often the disease itself.
_ANCHORS_PER_FACTOR = 50
_SUBJECTS_PER_FACTOR = 5
_MIN_NOISE = 0.1  # of an anchor's variance: none may decide a factor alone
_PRIOR_SUBJECTS = 2.0  # that show no loading


@dataclass(frozen=True, eq=False)
class Factors:
    """Of the profile's anchors, standardised."""

    middle: Floats  # between the classes
    loadings: Floats  # (anchors, factors)
    noise: Floats  # the variance that they leave

    @classmethod
    def fit(cls, standard: Floats, labels: Truth, weights: Floats) -> "Factors | None":
        """The leading directions of the rows' residuals; None if the data are too few for one."""
        from scipy.linalg import eigh

        anchors, total = standard.shape[1], weights.sum()
        count = min(_MOST, anchors // _ANCHORS_PER_FACTOR, round(total) // _SUBJECTS_PER_FACTOR)
        if not count:
            return None
        middle, expected = explained(standard, labels, weights)
        residuals = zero_gaps(standard - expected) * np.sqrt(weights / total)[:, None]
        wide = len(residuals) < anchors  # the smaller of the two products has the same spectrum
        square = residuals @ residuals.T if wide else residuals.T @ residuals
        variances, vectors = eigh(square, subset_by_index=(len(square) - count, len(square) - 1))
        loadings = residuals.T @ vectors if wide else vectors * np.sqrt(variances.clip(0))
        seen = np.maximum(weights @ np.isfinite(standard) / total, 1e-9)
        noise = (residuals**2).sum(axis=0) / seen - (loadings**2).sum(axis=1)
        return cls(middle, loadings, np.maximum(noise, _MIN_NOISE))

    def scores(self, standard: Floats) -> Floats:
        """(runs, factors), by weighted least squares on the anchors that each run has."""
        anchors, count = self.loadings.shape
        weighted = self.loadings / self.noise[:, None]
        products = (weighted[:, :, None] * self.loadings[:, None]).reshape(anchors, -1)
        precision = (np.isfinite(standard) @ products).reshape(-1, count, count) + np.eye(count)
        pull = zero_gaps(standard - self.middle) @ weighted
        return np.asarray(np.linalg.solve(precision, pull[:, :, None])[:, :, 0])


def class_means(values: Floats, labels: Ints, weights: Floats) -> Floats:
    """(classes, columns), of what is observed."""
    members = (labels == np.c_[: labels.max() + 1]) * weights
    return observed_mean(values, members.astype(values.dtype))


def is_numeric(labels: Truth) -> bool:
    return bool(labels.dtype.kind == "f")


def explained(values: Floats, labels: Truth, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's middle, and (rows, columns) as each row's class or number would have them."""
    if not is_numeric(labels):
        means = class_means(values, labels, weights)
        return means.mean(axis=0), means[labels]
    centred = (labels - np.average(labels, weights=weights)).astype(values.dtype)
    weights = weights.astype(values.dtype)
    middle, pull = observed_mean(values, weights), weights * centred
    slopes = pull @ zero_gaps(values - middle) / ((pull * centred) @ (values == values) + 1e-6)
    return middle, middle + centred[:, None] * slopes


def loadings_on(scores: Floats, standard: Floats, labels: Truth, weights: Floats) -> Floats:
    """(factors, columns): how any standardised proteins follow the rows' scores within a class."""
    within = scores - explained(scores, labels, weights)[1]
    weighted = within.T * weights
    solver = np.linalg.solve(weighted @ within + _PRIOR_SUBJECTS * np.eye(len(weighted)), weighted)
    residuals = zero_gaps(standard - explained(standard, labels, weights)[1])
    seen = (weights / weights.sum()).astype(standard.dtype) @ np.isfinite(standard)
    return np.asarray(solver.astype(standard.dtype) @ residuals / np.maximum(seen, 0.1))
