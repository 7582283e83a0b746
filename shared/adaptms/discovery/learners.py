"""The three classifiers, built for thousands of fits on a few dozen samples."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from xgboost import XGBClassifier

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats

Learner = Literal["logistic_regression", "random_forest", "xgboost"]
LEARNERS: tuple[Learner, ...] = ("logistic_regression", "random_forest", "xgboost")


class ProbabilityClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the classifiers that predict the likeliest class."""

    def predict(self, X: ArrayLike) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@dataclass(eq=False, repr=False)
class Forest(ProbabilityClassifier):
    """A random forest of scikit-learn's trees, with input and settings checked once, not per tree.

    On fifty samples those checks are nine tenths of `RandomForestClassifier`'s time. Squared error
    on one-hot classes is the Gini criterion, and spares the encoding of labels too.
    """

    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_features: float | str = "sqrt"
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`sample_weight` is each sample's chance of being drawn into a bootstrap."""
        values, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        targets = np.eye(len(self.classes_))[index]
        weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight)
        rng = np.random.RandomState(self.random_state)
        draws = rng.choice(len(values), (self.n_estimators, len(values)), p=weights / weights.sum())
        grower = DecisionTreeRegressor(
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            random_state=rng,
        )
        self.trees_ = [grower.fit(values[draws[0]], targets[draws[0]]).tree_]
        with sklearn.config_context(skip_parameter_validation=True):
            for rows in draws[1:]:
                self.trees_.append(grower.fit(values[rows], targets[rows], check_input=False).tree_)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float32)
        mean: Floats = np.mean([tree.predict(values) for tree in self.trees_], axis=0)
        return mean.reshape(len(values), -1)

    @property
    def feature_importances_(self) -> Floats:
        """The mean decrease in impurity."""
        mean: Floats = np.mean([t.compute_feature_importances() for t in self.trees_], axis=0)
        return mean


def make_learner(name: str, seed: int | None = 0, **parameters: Any) -> Any:
    """An unfitted classifier of standardised features and class indices, on one thread."""
    if name == "logistic_regression":
        return LogisticRegression(max_iter=10_000, **parameters)
    if name == "random_forest":
        return Forest(random_state=seed, **parameters)
    if name == "xgboost":
        # Exact splits fall midway between samples. The default weight of a leaf, 1, would stop
        # a class of ten from being split at all once it is fitted fairly well.
        fixed = {"tree_method": "exact", "min_child_weight": 0.25, "n_jobs": 1}
        return XGBClassifier(random_state=seed, **fixed | parameters)
    raise InputError(f'no learner "{name}". Choose from {", ".join(LEARNERS)}.')
