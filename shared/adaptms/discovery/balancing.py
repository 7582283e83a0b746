"""SMOTE that copes with a class of a few samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator


@dataclass(eq=False, repr=False)
class SmallSmote(BaseEstimator):  # type: ignore[misc]
    """Add synthetic samples until the classes are equal, for an imbalanced-learn pipeline.

    It uses as many neighbours, up to `neighbours`, as the smallest class has. A class of one has
    none, and is left as it is.
    """

    neighbours: int = 5
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> "SmallSmote":
        return self

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        classes, counts = np.unique(y, return_counts=True)
        short = (counts > 1) & (counts < counts.max())
        if not short.any():
            return X, y
        smote = SMOTE(
            sampling_strategy=dict.fromkeys(classes[short], counts.max()),
            k_neighbors=int(min(self.neighbours, counts[short].min() - 1)),
            random_state=self.random_state,
        )
        values, labels = smote.fit_resample(X, y)
        return values, labels
