"""ComBat: parametric empirical Bayes correction of batch effects (Johnson, Li and Rabinovic, 2007).

Each feature is standardised, and each batch's shift and variance are shrunk towards priors that
are estimated across the features. The class is never a covariate: a new sample has none.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats

_TINY = 1e-12  # a variance below this is rounding error
_TOLERANCE = 1e-8
_MOST_STEPS = 200  # the posterior settles in about ten


@dataclass(eq=False, repr=False)
class ComBat(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Remove each batch's shift and scale from (samples, features) log values without gaps.

    Give each sample's batch as `batch=`, or name the column of `X` that holds it, by label or
    position, as `batch_column`: that works in any pipeline, and the column is left out of the
    result. A batch seen by `fit` gets the correction learnt then. Any other is estimated from its
    own samples, without labels, and moved to the training mean and variance. That assumes a mix
    of classes like the training data's, so pass all of its samples in one call.
    """

    batch_column: str | int | None = None

    def fit(self, X: ArrayLike, y: object = None, batch: ArrayLike | None = None) -> Self:
        values, batches = self._split(X, batch, reset=True)
        names, index = np.unique(batches, return_inverse=True)
        means = np.stack([values[index == i].mean(axis=0) for i in range(len(names))])
        variance = ((values - means[index]) ** 2).mean(axis=0)
        # A feature that varies within no batch has no scale to standardise by: it stays as it is.
        self.varies_ = variance > _TINY
        self.mean_ = values.mean(axis=0)[self.varies_]
        self.scale_ = np.sqrt(variance[self.varies_])
        self.effects_ = {}
        if self.varies_.any():
            standard = self._standardise(values)
            self.effects_ = {name: _effect(standard[batches == name]) for name in names.tolist()}
        return self

    def transform(self, X: ArrayLike, batch: ArrayLike | None = None) -> Floats:
        check_is_fitted(self)
        values, batches = self._split(X, batch, reset=False)
        if not self.varies_.any():
            return values
        standard = self._standardise(values)
        for name in np.unique(batches).tolist():
            rows = batches == name
            shift, variance = self.effects_.get(name) or _effect(standard[rows])
            standard[rows] = (standard[rows] - shift) / np.sqrt(variance)
        values[:, self.varies_] = standard * self.scale_ + self.mean_
        return values

    def fit_transform(
        self, X: ArrayLike, y: object = None, batch: ArrayLike | None = None
    ) -> Floats:
        return self.fit(X, batch=batch).transform(X, batch=batch)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        if input_features is not None and self.batch_column is not None:
            input_features = np.delete(input_features, self._position(input_features))
        return super().get_feature_names_out(input_features)

    def _standardise(self, values: Floats) -> Floats:
        standard: Floats = (values[:, self.varies_] - self.mean_) / self.scale_
        return standard

    def _position(self, columns: Any) -> int:
        if isinstance(self.batch_column, int):
            return self.batch_column
        if self.batch_column not in list(columns):
            raise InputError(f'ComBat: X has no column "{self.batch_column}" to give the batch.')
        return list(columns).index(self.batch_column)

    def _split(self, X: Any, batch: Any, reset: bool) -> tuple[Floats, NDArray[np.object_]]:
        if self.batch_column is not None:
            frame = pd.DataFrame(X)
            column = frame.columns[self._position(frame.columns)]
            X, batch = frame.drop(columns=column), frame[column]
        values = validate_data(self, X, reset=reset, dtype=np.float64, copy=True)
        if np.shape(batch) != (len(values),) or pd.isna(np.asarray(batch, dtype=object)).any():
            raise InputError(
                "ComBat needs the batch of every sample: pass batch=, or set batch_column."
            )
        return values, np.asarray(batch, dtype=object)


def _effect(standard: Floats) -> tuple[Floats, Floats]:
    """The posterior shift and variance of each feature in one batch of standardised samples."""
    n, features = standard.shape
    observed = standard.mean(axis=0)
    prior_mean = observed.mean()
    prior_variance = observed.var()
    squares = ((standard - observed) ** 2).sum(axis=0)
    # Variances are over n, as in the Python ComBat packages; R's sva divides by n - 1.
    spreads = squares[squares > _TINY] / n

    if len(spreads) < 2:
        # One sample shows no variance, and its own biology looks like a shift. Only the spread
        # beyond a sample's usual 1 is put down to the batch.
        excess = max(prior_variance - 1, 0.0)
        return prior_mean + (observed - prior_mean) * excess / (excess + 1), np.ones(features)

    # The inverse gamma prior of the variances, by the method of moments.
    shape = 2 + spreads.mean() ** 2 / max(spreads.var(), _TINY)
    rate = spreads.mean() * (shape - 1)
    shift, variance = observed, np.maximum(squares / n, _TINY)
    for _ in range(_MOST_STEPS):
        weight = n * prior_variance / (n * prior_variance + variance)
        shift, before = prior_mean + weight * (observed - prior_mean), variance
        variance = (rate + (squares + n * (observed - shift) ** 2) / 2) / (n / 2 + shape - 1)
        if np.allclose(variance, before, rtol=_TOLERANCE, atol=0):
            break
    return shift, variance
