"""A classifier that tunes itself by cross-validation within its training samples."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import optuna
from numpy.typing import ArrayLike
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from adaptms.discovery.balancing import SmallSmote
from adaptms.discovery.folds import splits
from adaptms.discovery.learners import Learner, ProbabilityClassifier, make_learner
from adaptms.discovery.settings import Search
from adaptms.domain.errors import InputError
from adaptms.domain.folds import assign_folds
from adaptms.domain.types import Floats, Ints
from adaptms.method.metrics import balanced_brier

INNER_FOLDS = 3
Parameters = dict[str, int | float]


class Range(NamedTuple):
    """The values that a setting may take: whole numbers if the bounds are."""

    low: float
    high: float
    log: bool = False

    def suggest(self, trial: optuna.Trial, name: str) -> float:
        if isinstance(self.low, int):
            return trial.suggest_int(name, self.low, int(self.high), log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)

    def grid(self, points: int) -> list[float]:
        """The middles of equal parts of the range."""
        edges = (np.geomspace if self.log else np.linspace)(self.low, self.high, 2 * points + 1)
        middles = edges[1::2].round().astype(int) if isinstance(self.low, int) else edges[1::2]
        return sorted(set(middles.tolist()))


# Shallow and well regularised, for dozens of samples and a handful of features. A forest's size
# is not searched: more trees never fit worse, they only take longer.
RANGES: Mapping[str, Mapping[str, Range]] = {
    "logistic_regression": {"C": Range(0.001, 10.0, log=True)},
    "random_forest": {
        "max_depth": Range(2, 8),
        "min_samples_leaf": Range(1, 5),
        "max_features": Range(0.1, 0.7),
    },
    "xgboost": {
        "n_estimators": Range(25, 150, log=True),
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(1, 4),
        "subsample": Range(0.5, 1.0),
        "colsample_bytree": Range(0.2, 1.0),
    },
}


def best_parameters(
    loss: Callable[[Parameters], float], learner: str, search: Search, trials: int, seed: int | None
) -> Parameters:
    """The settings of least loss among at most `trials`."""
    ranges = RANGES[learner]
    if search == "grid":
        points = dict.fromkeys(ranges, 1)
        for name in itertools.cycle(ranges):  # refine each setting in turn while the budget lasts
            if np.prod(list((points | {name: points[name] + 1}).values())) > trials:
                break
            points[name] += 1
        grid = itertools.product(*(ranges[name].grid(points[name]) for name in ranges))
        return min((dict(zip(ranges, values, strict=True)) for values in grid), key=loss)
    if search not in ("bayesian", "random"):
        raise InputError(f'no search "{search}". Use bayesian, grid or random.')
    sampler = (
        optuna.samplers.TPESampler(n_startup_trials=max(trials // 3, 1), seed=seed)
        if search == "bayesian"
        else optuna.samplers.RandomSampler(seed)
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=sampler)
    study.optimize(lambda t: loss({name: r.suggest(t, name) for name, r in ranges.items()}), trials)
    return study.best_params


@dataclass(eq=False, repr=False)
class TunedClassifier(ProbabilityClassifier):
    """Standardise, balance by SMOTE and classify, with settings chosen on inner folds.

    Each inner fold is standardised and balanced once, from its training part alone, and serves
    every trial. Pass `groups` to `fit` to keep a subject's samples together.
    """

    learner: Learner = "random_forest"
    search: Search = "bayesian"
    trials: int = 20
    smote: bool = True
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, truth = np.unique(labels, return_inverse=True)
        make_learner(self.learner)  # refuses an unknown name
        subjects = np.arange(len(truth)) if groups is None else np.asarray(groups)
        inner = []
        for train, test in splits(
            assign_folds(subjects, truth, INNER_FOLDS, self.random_state or 0)
        ):
            if len(set(truth[train])) == len(self.classes_):
                scaler, *training = self._prepare(values[train], truth[train])
                inner.append((training, scaler.transform(values[test]), truth[test]))
        if not inner or len(self.classes_) < 2:
            raise InputError("tuning needs two classes or more, with two subjects or more in each.")
        held_out = np.concatenate([truth for _, _, truth in inner])

        def loss(parameters: Parameters) -> float:
            model = make_learner(self.learner, self.random_state, **parameters)
            predicted = [model.fit(*training).predict_proba(test) for training, test, _ in inner]
            # Not the AUC: on a few inner samples that is 1 for most settings.
            return balanced_brier(held_out, np.concatenate(predicted))

        self.best_params_ = best_parameters(
            loss, self.learner, self.search, self.trials, self.random_state
        )
        self.scaler_, *training = self._prepare(values, truth)
        self.model_ = make_learner(self.learner, self.random_state, **self.best_params_)
        self.model_.fit(*training)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = self.scaler_.transform(validate_data(self, X, reset=False, dtype=np.float64))
        return np.asarray(self.model_.predict_proba(values), dtype=np.float64)

    def _prepare(self, values: Floats, truth: Ints) -> tuple[Any, Floats, Ints]:
        scaler = StandardScaler().fit(values)
        values = scaler.transform(values)
        if self.smote:
            values, truth = SmallSmote(random_state=self.random_state).fit_resample(values, truth)
        return scaler, values, truth
