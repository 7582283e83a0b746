"""Many exact refits of one logistic regression, each without some columns or rows.

Refits differ little from the full fit, so that is solved once and its inverse Hessian kept. A
Schur complement removes a sample's missing columns from it, which gives the start and the
preconditioner of conjugate gradients on the true loss. A batch shares every matrix product.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Ints, Mask
from adaptms.method.logistic import Loss, contrasts, log_loss, penalised, solve

_TOLERANCE = 3e-6  # bounds a logit's error before a last step; probabilities end within 1e-7
_NEAR = 1e-2  # to the optimum, in the Hessian's norm
_TINY = 1e-300  # a refit that is already exact must not divide by zero
_MAX_STEPS = 100  # then Newton's method takes over, which cannot fail to descend
_CHUNK = 32  # refits at a time: enough for fast products, few enough to stay in the cache
_SMALL = 100  # up to this many rows, Newton's method on one problem beats a batch of one


class Rows(NamedTuple):
    """The part of a design that one refit learns from."""

    at: Ints
    weights: Floats


class LogisticRefitter:
    """Refits on `design`, (rows, features), with the objective described in `logistic`."""

    def __init__(self, design: Floats, labels: Ints, weights: Floats, classes: int) -> None:
        self._design = np.column_stack([design, np.ones(len(design))])
        self._labels, self._weights, self._classes = labels, weights, classes
        self._loss = log_loss(labels, weights, classes)
        self._full = solve(self._design, self._loss)

    def predict(self, x: Floats, cohorts: Sequence[Rows | None]) -> tuple[Floats, Floats]:
        """Logits (samples, classes) and each feature's part in them (samples, classes, features).

        `x` is (samples, features) with NaN for the columns to leave out.
        """
        x = np.concatenate([x, np.ones((len(x), 1))], axis=1)
        seen = np.isfinite(x)
        x[~seen] = 0
        parts = contrasts(self._classes) @ self._coefficients(x, seen, cohorts) * x[:, None]
        return parts.sum(axis=2), parts[:, :, :-1]

    def _coefficients(self, x: Floats, seen: Mask, cohorts: Sequence[Rows | None]) -> Floats:
        rows = len(self._design)
        coefficients = np.empty((len(seen), *self._full.shape))
        together = []
        complete = np.asarray(seen.all(axis=1))
        for i, cohort in enumerate(cohorts):
            if cohort is None and complete[i]:
                coefficients[i] = self._full
            elif self._is_small(len(cohort.at) if cohort else rows, len(seen)):
                coefficients[i] = self._alone(seen[i], cohort)
            else:
                together.append(i)
        size = _CHUNK if rows > _SMALL else 2 * _CHUNK
        for first in range(0, len(together), size):
            chunk = together[first : first + size]
            loss = self._loss_of([cohorts[i] for i in chunk])
            coefficients[chunk], converged = self._together(x[chunk], seen[chunk], loss)
            for i in np.compress(~converged, chunk):
                coefficients[i] = self._alone(seen[i], cohorts[i])
        return coefficients

    def _is_small(self, rows: int, batch: int) -> bool:
        """Whether a refit on this many rows is quicker by itself than on the shared design."""
        all_rows, columns = self._design.shape
        if rows <= _SMALL and (batch < 3 or rows < all_rows / 2):
            return True
        return bool(rows < all_rows / 8 or rows < columns / 16)

    def _alone(self, seen: Mask, cohort: Rows | None) -> Floats:
        design, loss, start = self._design, self._loss, self._full[:, seen]
        if cohort is not None:
            # The penalty shrinks a fit on fewer rows more; starting there saves a step.
            design, start = design[cohort.at], start * (len(cohort.at) / len(design)) ** 0.25
            loss = log_loss(self._labels[cohort.at], cohort.weights, self._classes)
        coefficients = np.zeros(self._full.shape)
        coefficients[:, seen] = solve(design.compress(seen, axis=1), loss, start)
        return coefficients

    def _loss_of(self, cohorts: Sequence[Rows | None]) -> Loss:
        if not any(cohorts):
            return self._loss
        weights = np.zeros((len(cohorts), 1, len(self._labels)))
        for own, cohort in zip(weights[:, 0], cohorts, strict=True):
            own[cohort.at if cohort else ...] = cohort.weights if cohort else self._weights
        return log_loss(self._labels, weights, self._classes)

    @cached_property
    def _shared(self) -> "_Shared":
        margins = self._full @ self._design.T
        residuals, state = self._loss.derivatives(margins)
        hessian = self._loss.mean_hessian(state, self._design)
        inverse = np.linalg.inv(penalised(hessian, self._design.shape[1]))
        return _Shared(inverse, margins, residuals, self._design.astype(np.float32))

    def _together(self, x: Floats, seen: Mask, loss: Loss) -> tuple[Floats, Mask]:
        """Preconditioned conjugate gradients, with one Newton step as the line search.

        Products with the design take the time, so they are of changes only, in single precision.
        Near the optimum the totals are computed afresh, once, which clears the rounding.
        """
        count, (rows, columns) = len(x), self._design.shape
        inverse, margins, residuals, single = self._shared
        schur = _Schur(inverse, seen, len(self._full))
        ridge = np.tile(np.arange(columns) < columns - 1, len(self._full)).astype(float)
        # A sample's logit is within sqrt(gap * reach) of the optimum's.
        reach = np.vecdot(x @ inverse, x)
        enough = _TOLERANCE**2 / np.maximum(reach, 0.25)

        def forward(flat: Floats, design: Floats = single) -> Floats:
            product = flat.astype(design.dtype).reshape(-1, columns) @ design.T
            return product.reshape(count, -1, rows)

        def backward(residuals: Floats, design: Floats = single) -> Floats:
            product = residuals.astype(design.dtype, copy=False).reshape(-1, rows) @ design
            return product.reshape(count, -1)

        full = np.tile(self._full.ravel(), (count, 1))
        coefficients = schur.project(full.copy())
        margins = margins + forward(coefficients - full)
        pull = -ridge * full  # the loss's gradient, which the penalty's cancels at an optimum
        direction = earlier = np.zeros_like(full)
        gap, length, afresh = np.ones(count), np.ones((count, 1)), False
        with np.errstate(all="ignore"):
            for _ in range(_MAX_STEPS):
                if not afresh and not (gap > _NEAR**2).any():
                    margins, afresh = forward(coefficients, self._design), True
                    residuals, state = loss.derivatives(margins)
                    pull = backward(residuals, self._design)
                else:
                    before, (residuals, state) = residuals, loss.derivatives(margins)
                    pull += backward(residuals - before)
                gradient = pull + ridge * coefficients
                step = schur.precondition(gradient)
                gap, earlier_gap = np.vecdot(gradient, step), gap
                if afresh and not (gap >= enough).any():  # a NaN is not waited for
                    coefficients -= length.clip(0, 1) * step
                    break
                carry = np.maximum(gap - np.vecdot(gradient, earlier), 0) / (earlier_gap + _TINY)
                direction, earlier = step + carry[:, None] * direction, step
                move = forward(direction).astype(float)
                curved = loss.curve(state, move).reshape(count, -1)
                curvature = np.vecdot(curved, move.reshape(count, -1))
                curvature += np.vecdot(ridge * direction, direction)
                length = (np.vecdot(gradient, direction) / (curvature + _TINY))[:, None]
                coefficients -= length * direction
                move *= length[:, None]
                margins -= move
        return coefficients.reshape(count, -1, columns), afresh & (np.abs(gap) < enough)


class _Shared(NamedTuple):
    """Of the full fit."""

    inverse: Floats  # of the Hessian or, with several margins, of its mean diagonal block
    margins: Floats
    residuals: Floats
    single: Floats  # the design in float32


class _Schur:
    """An inverse Hessian as it would be without each sample's missing columns."""

    def __init__(self, inverse: Floats, seen: Mask, margins: int) -> None:
        from scipy.linalg import lapack

        count, columns = seen.shape
        self._inverse, self._seen = inverse, np.tile(seen, margins).astype(float)
        missing = [np.flatnonzero(row) for row in ~seen]
        most = max(map(len, missing))
        # Shorter lists are padded with the intercept, which is never missing, and zeros.
        index = np.full((count, 1, most), columns - 1)
        self._blocks = np.zeros((count, most, most))
        for own, block, gaps in zip(index[:, 0], self._blocks, missing, strict=True):
            if size := len(gaps):
                own[:size] = gaps
                corner = inverse.take(gaps, axis=0).take(gaps, axis=1)
                factor = lapack.dpotrf(corner.T, lower=True, overwrite_a=True)[0]
                root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
                block[:size, :size] = root.T @ root
        self._index = index + columns * np.arange(count * margins).reshape(count, margins, 1)

    def project(self, coefficients: Floats) -> Floats:
        """The nearest coefficients, in the Hessian's norm, whose missing ones are zero."""
        pull = np.zeros(coefficients.size)
        pull[self._index] = coefficients.take(self._index) @ self._blocks
        coefficients -= self._times_inverse(pull)
        coefficients *= self._seen
        return coefficients

    def precondition(self, gradient: Floats) -> Floats:
        gradient *= self._seen
        return self.project(self._times_inverse(gradient))

    def _times_inverse(self, vectors: Floats) -> Floats:
        return (vectors.reshape(-1, len(self._inverse)) @ self._inverse).reshape(self._seen.shape)
