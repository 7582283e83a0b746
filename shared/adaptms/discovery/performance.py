"""Held-out accuracy, with intervals that allow for the overlap between training folds."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.metrics import f1_score, matthews_corrcoef

from adaptms.discovery.folds import Fold
from adaptms.discovery.summary import Interval, Performance
from adaptms.discovery.workflow import FoldResult
from adaptms.domain.types import Floats, Ints
from adaptms.method import metrics

METRICS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "weighted_f1": "Weighted F1",
    "mcc": "MCC",
}
MODELS = {
    "logistic_regression": "Logistic regression",
    "random_forest": "Random forest",
    "xgboost": "XGBoost",
    "soft_voting": "Soft voting",
    "hard_voting": "Hard voting",
}
# Named in advance: the best of five models on the same folds would be an optimistic choice.
HEADLINE = "soft_voting"


def with_votes(learners: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Each learner's (samples, classes) probabilities, their mean, and the shares of the votes."""
    members = np.array(list(learners.values()), dtype=np.float64)
    votes = np.eye(members.shape[2])[members.argmax(axis=2)]
    own = dict(zip(learners, members, strict=True))
    return own | {"soft_voting": members.mean(axis=0), "hard_voting": votes.mean(axis=0)}


def score(truth: Ints, probabilities: Floats) -> dict[str, float]:
    """The metrics of one fold. Those that need two classes are NaN if it has one."""
    calls = probabilities.argmax(axis=1)
    one_hot = np.eye(probabilities.shape[1])[calls]
    return {
        "auc": metrics.auc(truth, probabilities),
        "accuracy": float((calls == truth).mean()),
        "balanced_accuracy": metrics.balanced_accuracy(truth, one_hot),
        "weighted_f1": float(f1_score(truth, calls, average="weighted", zero_division=0)),
        "mcc": float(matthews_corrcoef(truth, calls)) if len(set(truth)) > 1 else math.nan,
    }


def predictions(
    folds: Sequence[Fold], results: Sequence[FoldResult]
) -> Iterator[tuple[Fold, str, Floats]]:
    """Each fold and model, with its probabilities for the held-out samples."""
    for fold, result in zip(folds, results, strict=True):
        for model, probabilities in with_votes(result.probabilities).items():
            yield fold, model, probabilities


def score_folds(folds: Sequence[Fold], results: Sequence[FoldResult]) -> pd.DataFrame:
    """A row per fold and model."""
    return pd.DataFrame(
        {"repeat": fold.repeat, "fold": fold.number, "model": model}
        | score(fold.truth[fold.test], probabilities)
        for fold, model, probabilities in predictions(folds, results)
    )


def summarise(
    folds: Sequence[Fold], results: Sequence[FoldResult], subjects: int, groups: int
) -> Performance:
    ratio = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    least = dict.fromkeys(METRICS, 0.0) | {"mcc": -1.0}
    return {
        str(model): {m: interval([*rows[m]], ratio, subjects, groups, least[m]) for m in METRICS}
        for model, rows in score_folds(folds, results).groupby("model", sort=False)
    }


def interval(
    scores: Sequence[float], test_to_train: float, subjects: int, groups: int, least: float = 0.0
) -> Interval:
    """The mean over folds of a score from `least` to 1, with a 95% interval.

    Folds share training samples, so repeating them does not bring the variance to zero: Nadeau and
    Bengio's correction adds `test_to_train` to 1/folds. Where folds agree, as near a perfect score,
    that would claim more than the subjects can show, so it is widened to Wilson's interval.
    """
    values = np.array([value for value in scores if not math.isnan(value)])
    mean, spread = float(values.mean()), float(values.std(ddof=1))
    quantile = float(stats.t.ppf(0.975, min(len(values), groups) - 1))
    reach = quantile * spread * math.sqrt(1 / len(values) + test_to_train)

    share, prior = (mean - least) / (1 - least), 1.96**2 / subjects
    half = math.sqrt(max(prior * share * (1 - share), 0) + prior**2 / 4)
    low, high = (least + (1 - least) * (share + prior / 2 + h) / (1 + prior) for h in (-half, half))
    low, high = max(min(mean - reach, low), least), min(max(mean + reach, high), 1.0)
    return Interval(mean=mean, sd=spread, low=low, high=high, folds=len(values))
