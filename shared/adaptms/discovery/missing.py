"""Missing values: drop the features that have them, or fill them with the feature's minimum."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from adaptms.discovery.cleaning import GapTransformer, medians
from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats


class Imputer(GapTransformer):
    """Base of the imputers. They keep the features missing in at most `max_missing` of the
    training samples, listed in `support_`, and return them without gaps."""

    max_missing: float

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = self._read(X, fitting=True)
        missing = np.isnan(values).mean(axis=0)
        self.support_ = (missing <= self.max_missing) & (missing < 1)
        if not self.support_.any():
            raise InputError(
                "no feature is measured in enough of the training samples. Impute with "
                "--missing minimum, and if need be raise --max-missing."
            )
        self._learn(values[:, self.support_])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return self._fill(self._read(X)[:, self.support_])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.support_]

    def _learn(self, values: Floats) -> None:
        self.fill_ = medians(values)

    def _fill(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.fill_, values)


class DropIncomplete(Imputer):
    """Keep the features that every training sample has. A later gap gets the training median."""

    max_missing = 0.0


@dataclass(eq=False, repr=False)
class MinimumImputer(Imputer):
    """Fill a gap with the feature's lowest training value, as if below the detection limit."""

    max_missing: float = 0.5

    def _learn(self, values: Floats) -> None:
        self.fill_ = np.nanmin(values, axis=0)
