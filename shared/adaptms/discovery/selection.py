"""Ensemble feature selection by recursive elimination, and how stable it is across folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from adaptms.discovery.learners import LEARNERS, make_learner
from adaptms.discovery.settings import Aggregate
from adaptms.discovery.summary import Stability
from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats, Ints, Mask

SELECTORS = ("lasso", *LEARNERS)
# Of the penalty that would leave no feature: sparse, yet with more survivors than are kept.
LASSO_PENALTY = 0.1
# Shallow trees that each see few features, so that importance is not left to one of several
# equally good ones.
SELECTOR_SETTINGS: Mapping[str, Mapping[str, float | str]] = {
    "xgboost": {
        "n_estimators": 50,
        "max_depth": 2,
        "learning_rate": 0.1,
        "subsample": 0.8,
        "colsample_bytree": 0.3,
        "importance_type": "total_gain",
    },
}


@dataclass(eq=False, repr=False)
class EnsembleSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Each selector eliminates features down to `keep`, dropping `step` of them a round.

    `aggregate` joins their choices: the `union`, the `intersection` (if that is empty, the one
    feature of best mean rank), or the `keep` features of best mean `rank`. After `fit`, `ranks_`
    has each selector's rank of each feature, from 0. Classes are weighted equally.
    """

    keep: int = 10
    aggregate: Aggregate = "union"
    selectors: Sequence[str] = SELECTORS
    step: float = 0.3
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.keep < 1 or not 0 < self.step < 1:
            raise InputError("keep must be 1 or more, and step between 0 and 1.")
        if self.aggregate not in ("union", "intersection", "rank"):
            raise InputError(f'no aggregate "{self.aggregate}". Use union, intersection or rank.')
        values, labels = validate_data(self, X, y, dtype=np.float64)
        classes, truth = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has one class: features are selected to tell two or more apart.")
        values = StandardScaler().fit_transform(values)
        self.ranks_ = {name: self._eliminate(name, values, truth) for name in self.selectors}
        ranks = np.array(list(self.ranks_.values()))
        chosen = ranks < self.keep
        self.support_: Mask = chosen.sum(axis=0) >= (1 if self.aggregate == "union" else len(ranks))
        best = np.argsort(ranks.mean(axis=0), kind="stable")
        if self.aggregate == "rank":
            self.support_ = np.isin(np.arange(len(best)), best[: self.keep])
        elif not self.support_.any():
            self.support_[best[0]] = True
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def _eliminate(self, name: str, values: Floats, truth: Ints) -> Ints:
        weights = compute_sample_weight("balanced", truth)
        targets = np.eye(truth.max() + 1)[truth]
        targets = (targets - 1 / targets.shape[1])[:, int(targets.shape[1] == 2) :]
        association = np.abs(values.T @ (targets * weights[:, None])).max(axis=1) / len(values)
        order = np.arange(values.shape[1])
        for size in round_sizes(len(order), self.keep, self.step):
            left = order[:size]
            if name == "lasso":
                penalty = max(LASSO_PENALTY * association[left].max(), 1e-6)
                model, y = Lasso(penalty, max_iter=100_000, tol=1e-3), targets
            else:
                settings = SELECTOR_SETTINGS.get(name, {})
                model, y = make_learner(name, self.random_state, **settings), truth
            importance = _importance(model.fit(values[:, left], y, sample_weight=weights))
            # Lasso and trees leave most features at zero. Those go by their own association with
            # the class, not by their place in the file.
            order[:size] = left[np.lexsort((-association[left], -importance))]
        return np.argsort(order)


def round_sizes(features: int, keep: int, step: float) -> list[int]:
    """How many features each round of elimination starts with."""
    sizes = [features]
    while (size := int(sizes[-1] * (1 - step))) > keep:
        sizes.append(size)
    return sizes


def _importance(model: Any) -> Floats:
    weights = getattr(model, "feature_importances_", None)
    importance: Floats = np.abs(np.atleast_2d(model.coef_ if weights is None else weights)).sum(0)
    return importance


def stability(chosen: Mask) -> Stability:
    """Agreement between the rows of a (folds, features) table of selections."""
    table = chosen[:, chosen.any(axis=0)].astype(float)
    shared = table @ table.T
    sizes = shared.diagonal()
    overlaps = (shared / (sizes[:, None] + sizes - shared))[np.triu_indices(len(table), 1)]
    share = chosen.mean()
    spread = chosen.var(axis=0, ddof=1).mean()
    nogueira = 1 - spread / (share * (1 - share)) if share < 1 else None
    return Stability(jaccard=overlaps.mean(), nogueira=nogueira, mean_features=sizes.mean())
