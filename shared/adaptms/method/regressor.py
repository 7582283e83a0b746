"""The method as a scikit-learn regressor."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from adaptms.domain.errors import InputError
from adaptms.domain.task import Numeric, Task
from adaptms.domain.types import Floats
from adaptms.method.estimator import AdaptiveEstimator, Scale


class AdaptiveRegressor(RegressorMixin, AdaptiveEstimator):  # type: ignore[misc]
    """As `AdaptiveClassifier`, for a label that is a number.

    A row that the service would refuse gets NaN and a warning; `outcomes` gives the reason.
    """

    def __init__(
        self,
        *,
        top: int | None = None,
        panel: Sequence[str] = (),
        covariates: Sequence[str] = (),
        match: Sequence[str] = (),
        exact: Sequence[str] = (),
        calipers: Mapping[str, float] | None = None,
        cohort_size: int | None = None,
        cohort_floor: int | None = None,
        reselect: bool = False,
        alpha: float = 0.1,
        scale: Scale = "auto",
    ) -> None:
        self.top = top
        self.panel = panel
        self.covariates = covariates
        self.match = match
        self.exact = exact
        self.calipers = calipers
        self.cohort_size = cohort_size
        self.cohort_floor = cohort_floor
        self.reselect = reselect
        self.alpha = alpha
        self.scale = scale

    def fit(self, X: Any, y: Any, groups: Any = None, metadata: pd.DataFrame | None = None) -> Self:
        """`groups` names each row's subject; `metadata` has covariates, `site` and `instrument`."""
        values, y = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", y_numeric=True
        )
        if len(np.unique(numbers := y.astype(float))) < 2:
            raise InputError(f"y has one value in {len(y)} sample(s); a task needs it to vary")
        task = Task(name="estimator", label="y", numeric=Numeric(unit=""), **self._settings())
        return self._fit(task, values, numbers, groups, metadata)

    def predict(self, X: Any, metadata: pd.DataFrame | None = None) -> Floats:
        """The estimates."""
        return self._estimates(X, metadata)[:, 0]

    def predict_interval(self, X: Any, metadata: pd.DataFrame | None = None) -> Floats:
        """(samples, 2): the ends of the conformal intervals, at level 1 - `alpha`."""
        return self._estimates(X, metadata)[:, 1:]

    def _estimates(self, X: Any, metadata: pd.DataFrame | None) -> Floats:
        found = self._answers(X, metadata)
        if refused := np.isnan(found[:, 0]).sum():
            warnings.warn(
                f"{refused} of {len(found)} rows cannot be scored and are NaN; "
                "`outcomes` gives the reasons",
                stacklevel=3,
            )
        return found
