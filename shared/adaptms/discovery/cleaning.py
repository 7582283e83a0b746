"""Transformers that clean (samples, features) values, gaps and all, and the check of a run."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from adaptms.domain.types import Floats, Mask
from adaptms.method.profile import shifts_from
from adaptms.method.robust import quantiles
from adaptms.monitoring.batch_effects import MAD_TO_SD

# A run with under half of the usual depth, or three times the usual scatter, is taken as failed.
# One such run would leave few features complete.
LEAST_DEPTH = 0.5
MOST_SCATTER = 3.0


def medians(values: Floats) -> Floats:
    """Each column's median of what is not missing: NaN, without a warning, where all is."""
    middle: Floats = quantiles(values.T, [0.5])[0]
    return middle


class GapTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the transformers whose input may have gaps."""

    def _read(self, X: ArrayLike, *, fitting: bool = False) -> Floats:
        """A float copy of `X`, with infinity as a gap."""
        if not fitting:
            check_is_fitted(self)
        values = validate_data(self, X, reset=fitting, dtype=np.float64, ensure_all_finite=False)
        return np.where(np.isfinite(values), values, np.nan)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LogIntensities(OneToOneFeatureMixin, GapTransformer):  # type: ignore[misc]
    """log10 of linear intensities or ratios. Zero, negative and infinite values become gaps."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._read(X, fitting=True)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        values = self._read(X)
        logs: Floats = np.log10(np.where(values > 0, values, np.nan))
        return logs


class MedianNormaliser(OneToOneFeatureMixin, GapTransformer):  # type: ignore[misc]
    """Subtract from each sample's log values their median difference from the training profile.

    On ratios to a reference channel this is plain median normalisation, up to a constant. On
    intensities it differs in that a sample's depth does not move its median. The shift is the one
    that live scoring uses, and like there, fewer than ten features are left as they are.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = self._read(X, fitting=True)
        # A second pass, so that a feature seen only in heavily loaded samples is not set too high.
        self.profile_ = medians(values - shifts_from(medians(values), values)[:, None])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        values = self._read(X)
        return values - shifts_from(self.profile_, values)[:, None]


@dataclass(eq=False, repr=False)
class OutlierClipper(OneToOneFeatureMixin, GapTransformer):  # type: ignore[misc]
    """Clip values to `limit` robust standard deviations beyond the training 5th and 95th centiles.

    Measured from the median instead, a strong marker's cases or a small batch would all be
    outliers, and be flattened to one value.
    """

    limit: float = 3.0

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = self._read(X, fitting=True)
        low, centre, high = np.nan_to_num(quantiles(values.T, [0.05, 0.5, 0.95]))
        spread = MAD_TO_SD * medians(np.abs(values - centre))
        # Where most values are equal, or none was seen, nothing can be called an outlier.
        reach = np.where(spread > 1e-9, self.limit * spread, np.inf)
        self.low_, self.high_ = low - reach, high + reach
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return np.clip(self._read(X), self.low_, self.high_)


def constant_features(values: Floats, spare: int) -> Mask:
    """The columns with one value in most samples that have any, and at most `spare` others.

    Such a value was filled in, not measured. It does not follow the amount loaded, so normalising
    would give it any difference in loading between the classes, and make it a marker.
    """
    same = (values == medians(values)).sum(axis=0)
    others = np.isfinite(values).sum(axis=0) - same
    constant: Mask = (same > others + 1) & (others <= spare)
    return constant


def failed_runs(values: Floats) -> dict[int, str]:
    """Row -> why it is an outlier among (samples, features) log values. No label is used."""
    depth = np.isfinite(values).sum(axis=1)
    normaliser = MedianNormaliser().fit(values)
    scatter = medians(np.abs(normaliser.transform(values) - normaliser.profile_).T)
    usual_depth, usual_scatter = np.median(depth), np.nanmedian(scatter)
    failed = {}
    for row in range(len(values)):
        if depth[row] < LEAST_DEPTH * usual_depth:
            failed[row] = f"{depth[row]} features, against a usual {usual_depth:.0f}"
        elif scatter[row] > MOST_SCATTER * usual_scatter > 0:
            failed[row] = f"{scatter[row] / usual_scatter:.1f} times the usual scatter"
    return failed
