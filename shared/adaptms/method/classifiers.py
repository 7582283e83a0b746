"""Classifiers by name. All but the linear ones are refitted through scikit-learn's API."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Mask, Truth
from adaptms.method.linear import LinearRefitter
from adaptms.method.refit import LogisticRefitter, Rows
from adaptms.method.settings import classifier_of

_GROUP = "adaptms.classifiers"
_BUILT_IN = ("linear", "logistic", "forest", "xgboost")
_LEAST = 0.005  # a forest's vote of none is no proof, and has no logarithm


def check_classifier(name: str) -> None:
    """Raise InputError unless a classifier of this name can run here."""
    if name == "xgboost" and find_spec("xgboost") is None:
        raise InputError('classifier "xgboost" is not installed: pip install "adaptms[discovery]"')
    if name not in _BUILT_IN and not hasattr(_factory(name)(), "predict_proba"):
        raise InputError(f'classifier "{name}" gives no probabilities: it needs predict_proba')


def _factory(name: str) -> Callable[[], Any]:
    if name == "forest":
        from sklearn.ensemble import RandomForestClassifier

        return partial(RandomForestClassifier)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier
    registered = entry_points(group=_GROUP)
    if name not in registered.names:
        known = ", ".join([*_BUILT_IN, *sorted(registered.names)])
        raise InputError(
            f'no classifier "{name}"; choose one of {known}, '
            f'or install a package that registers it under the entry point "{_GROUP}"'
        )
    try:
        return partial(registered[name].load())
    except (ImportError, AttributeError) as error:
        raise InputError(f'classifier "{name}" cannot be loaded: {error}; reinstall it') from error


class EstimatorRefitter:
    """As `LogisticRefitter`, with a whole fit for each set of columns and rows."""

    def __init__(
        self, name: str, design: Floats, labels: Ints, weights: Floats, classes: int
    ) -> None:
        check_classifier(name)
        self._new = _factory(name)
        self._design, self._labels, self._classes = design, labels, classes
        self._whole = Rows(np.arange(len(labels)), weights)

    def predict(self, x: Floats, cohorts: Sequence[Rows | None]) -> tuple[Floats, Floats]:
        """A feature's part is what the logits lose when it is set to the reference's centre."""
        logits = np.zeros((len(x), self._classes))
        parts = np.zeros((len(x), self._classes, x.shape[1]))
        fits: dict[tuple[bytes, bytes], Callable[[Floats], Floats]] = {}
        for i, (seen, cohort) in enumerate(zip(np.isfinite(x), cohorts, strict=True)):
            rows = cohort or self._whole
            if (key := (seen.tobytes(), rows.at.tobytes())) not in fits:
                fits = {key: self._fit(seen, rows)}
            count = int(seen.sum())
            variants = fits[key](x[i, seen] * (1 - np.eye(count + 1, count)))
            logits[i], parts[i][:, seen] = variants[-1], (variants[-1] - variants[:-1]).T
        return logits, parts

    def predict_filled(self, x: Floats) -> Floats:
        """Logits from one fit, gaps filled as in the reference: a refresh cannot afford more."""
        return self._fit(np.ones(x.shape[1], dtype=bool), self._whole)(np.nan_to_num(x))

    def _fit(self, seen: Mask, rows: Rows) -> Callable[[Floats], Floats]:
        from sklearn.utils.validation import has_fit_parameter

        estimator = self._new()
        # A result must replay, on one thread among other workers.
        fixed = {
            "random_state": 0,
            "n_jobs": 1 if "xgboost" in type(estimator).__module__ else None,
        }
        estimator.set_params(
            **{
                key: fixed[name]
                for key in estimator.get_params()
                if (name := key.rpartition("__")[2]) in fixed
            }
        )
        design, labels = self._design[rows.at][:, seen], self._labels[rows.at]
        if has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(design, labels, sample_weight=rows.weights)
            prior = np.zeros(self._classes)
        else:
            estimator.fit(design, labels)
            prior = np.log(np.bincount(labels, rows.weights) / np.bincount(labels))

        def logits(x: Floats) -> Floats:
            logs = np.log(np.maximum(estimator.predict_proba(x).astype(float), _LEAST)) + prior
            return np.asarray(logs - logs.mean(axis=1, keepdims=True))

        return logits


Refitter = LinearRefitter | LogisticRefitter | EstimatorRefitter


def refits_quickly(task: Task) -> bool:
    """Whether a sample's refit takes about a millisecond, and needs no other package."""
    return classifier_of(task) in ("linear", "logistic") and not task.reselect


def refitter_for(task: Task, design: Floats, labels: Truth, weights: Floats) -> Refitter:
    problem = design, labels, weights, len(task.classes)
    match classifier_of(task):
        case "linear":
            return LinearRefitter(*problem)
        case "logistic":
            return LogisticRefitter(*problem)
        case name:
            return EstimatorRefitter(name, *problem)
