"""Exact refits of a ridge-penalised linear discriminant, each without some columns or rows.

The classes share the covariance of the weighted rows about their class means, plus 4 / n on its
diagonal for n subjects: the penalty of a logistic regression at C = 1 that starts from even odds.
A refit is one linear solve, so the full fit's inverse and a Schur complement give it directly.
For a number it is ridge regression with the same penalty, and one score in place of the logits.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Ints, Mask, Truth
from adaptms.method.factors import is_numeric
from adaptms.method.refit import Rows

_MOST_INVERTED = 1500  # columns; a longer feature list is solved by its rows, where they are fewer
_MOST_STACKED = 2**20  # numbers in the systems that are solved in one call


class _Problem(NamedTuple):
    """The coefficients solve (residuals' residuals + I) x = pull'."""

    centre: Floats  # midway between the classes
    means: Floats  # (classes, columns), from the centre
    pull: Floats
    residuals: Floats  # (rows, columns), weighted
    level: float = 0.0  # the score at the centre

    @classmethod
    def of(cls, design: Floats, labels: Truth, weights: Floats, classes: int) -> "_Problem":
        if is_numeric(labels):
            centre, level = weights @ design / weights.sum(), weights @ labels / weights.sum()
            pull = (weights / 4 * (labels - level)) @ design
            residuals = (design - centre) * np.sqrt(weights / 4)[:, None]
            return cls(centre, np.zeros((1, len(centre))), pull[None], residuals, float(level))
        members = (labels == np.c_[:classes]) * weights
        means = members @ design / members.sum(axis=1, keepdims=True)
        residuals = design - means[labels]
        residuals *= np.sqrt(weights / 4)[:, None]
        centre = means.mean(axis=0)
        return cls(centre, means - centre, (means - centre) * (weights.sum() / 4), residuals)

    def solve(self, columns: Ints) -> Floats:
        """(classes, `columns`)."""
        residuals, pull = self.residuals.take(columns, axis=1), self.pull.take(columns, axis=1)
        if len(columns) <= len(residuals):
            return _solve(_plus_identity(residuals.T @ residuals), pull)
        per_row = _solve(_plus_identity(residuals @ residuals.T), pull @ residuals.T)
        return np.asarray(pull - per_row @ residuals)


class LinearRefitter:
    """As `LogisticRefitter`. The logits are for equal priors."""

    def __init__(self, design: Floats, labels: Truth, weights: Floats, classes: int) -> None:
        self._design, self._labels, self._classes = design, labels, classes
        self._whole = _Problem.of(design, labels, weights, classes)
        self._full = self._whole.solve(np.arange(design.shape[1]))

    def predict(self, x: Floats, cohorts: Sequence[Rows | None]) -> tuple[Floats, Floats]:
        """Logits (samples, classes) and each feature's part in them (samples, classes, features).

        `x` is (samples, features) with NaN for the columns to leave out.
        """
        seen = x == x
        x = np.where(seen, x, 0)
        coefficients = self._without(seen, [cohort is None for cohort in cohorts])
        whole = self._whole
        intercepts = whole.level - np.vecdot(coefficients, whole.centre + whole.means / 2)
        for i, cohort in enumerate(cohorts):
            if cohort is not None:
                rows, columns = cohort.at, np.flatnonzero(seen[i])
                own = _Problem.of(
                    self._design[rows], self._labels[rows], cohort.weights, self._classes
                )
                coefficients[i][:, columns] = own.solve(columns)
                intercepts[i] = own.level - np.vecdot(coefficients[i], own.centre + own.means / 2)
        coefficients *= x[:, None]
        logits = coefficients.sum(axis=2) + intercepts
        if not is_numeric(self._labels):
            logits -= logits.mean(axis=1, keepdims=True)
        return logits, coefficients

    def _without(self, seen: Mask, wanted: list[bool]) -> Floats:
        """(samples, classes, columns): the fit on all rows and each sample's own columns."""
        rows, columns = self._design.shape
        pulls = np.zeros((len(seen), *self._full.shape))
        missing, direct, by_count = ~seen, {}, defaultdict(list)
        for i, count in enumerate(missing.sum(axis=1).tolist()):
            if not (count and wanted[i]):
                continue
            if count > 2 * rows or columns > max(rows, _MOST_INVERTED):
                direct[i] = self._whole.solve(np.flatnonzero(seen[i]))
            else:
                by_count[count].append(i)
        for count, samples in by_count.items():
            for start in range(0, len(samples), step := _MOST_STACKED // count**2 + 1):
                some = np.array(samples[start : start + step])
                gaps = missing[some].nonzero()[1].reshape(-1, count)
                corners = self._inverse.take(gaps[:, :, None] * columns + gaps[:, None])
                pulls[some[:, None], :, gaps] = np.linalg.solve(corners, self._full.T[gaps])
        if by_count:
            pulls = (pulls.reshape(-1, columns) @ self._inverse).reshape(pulls.shape)
        coefficients = np.subtract(self._full, pulls, out=pulls)
        for i, own in direct.items():
            coefficients[i][:, seen[i]] = own
        coefficients *= seen[:, None]
        return coefficients

    @cached_property
    def _inverse(self) -> Floats:
        residuals = self._whole.residuals
        rows, columns = residuals.shape
        if columns <= rows:
            return _solve(_plus_identity(residuals.T @ residuals), np.eye(columns))
        per_row = _solve(_plus_identity(residuals @ residuals.T), residuals.T)
        return _plus_identity(-(per_row @ residuals))


def _plus_identity(square: Floats) -> Floats:
    square.reshape(-1)[:: len(square) + 1] += 1
    return square


def _solve(square: Floats, rows: Floats) -> Floats:
    """`rows` times the inverse of a symmetric `square`."""
    return np.linalg.solve(square, rows.T).T
