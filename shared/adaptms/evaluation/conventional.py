"""The fixed-feature pipelines that the paper compares with: fitted once, for every sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints
from adaptms.evaluation.subjects import labels_of
from adaptms.method.proteins import Catalogue
from adaptms.method.robust import spaced

XGBOOST = ("xgboost_imputed", "xgboost_zero", "xgboost_native")  # by how they treat gaps

_MOST_NEIGHBOURS = 1000
_TOP = 50  # as many as the paper's method keeps from one subset
_MOST_ROWS_PER_TREE = 500  # ranks proteins as well as all rows do, and keeps large studies linear


class FixedPanel:
    """A scikit-learn pipeline on some proteins, which it finds in runs as the method does."""

    def __init__(
        self, task: Task, reference: Reference, proteins: list[str], estimator: Any
    ) -> None:
        self._classes, self._catalogue = task.classes, Catalogue(reference.proteins)
        self._columns = [self._catalogue.column[protein] for protein in proteins]
        values = reference.values[:, self._columns].astype(float)
        self._estimator = estimator.fit(values, labels_of(task, reference.metadata))

    def score(self, samples: Sequence[Sample]) -> list[Outcome]:
        """Such a pipeline always makes a call."""
        located = (self._catalogue.locate(sample.measurement) for sample in samples)
        values = np.array([run.logs[self._columns] for run in located])
        return [
            Outcome(
                status="called",
                call=self._classes[row.argmax()],
                probabilities=dict(zip(self._classes, row.tolist(), strict=True)),
            )
            for row in self._estimator.predict_proba(values)
        ]


class _Imputer(KNNImputer):  # type: ignore[misc]
    """Neighbours come from a bounded number of rows, or the cost would grow with their square."""

    def fit(self, values: Floats, labels: Ints | None = None) -> Any:
        return super().fit(values[spaced(np.arange(len(values)), _MOST_NEIGHBOURS)])


def make_estimator(name: str, seed: int) -> Any:
    """The paper's classifier with gaps imputed in place of a refit, or XGBoost at its defaults."""
    if name not in XGBOOST:
        return make_pipeline(_Imputer(), LogisticRegression(max_iter=10_000))
    from xgboost import XGBClassifier

    fills = _Imputer(), FunctionTransformer(np.nan_to_num), "passthrough"
    return make_pipeline(fills[XGBOOST.index(name)], XGBClassifier(n_jobs=1, random_state=seed))


def forest_selection(task: Task, reference: Reference, seed: int) -> list[str]:
    """The proteins that a random forest leans on most."""
    rows = min(len(reference.values), _MOST_ROWS_PER_TREE)
    forest = RandomForestClassifier(max_samples=rows, random_state=seed)
    importance = forest.fit(
        reference.values, labels_of(task, reference.metadata)
    ).feature_importances_
    return [
        reference.proteins[i] for i in np.argsort(-importance, kind="stable")[: task.top or _TOP]
    ]
