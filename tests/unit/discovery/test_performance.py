import math

import numpy as np
import pytest

from adaptms.discovery.performance import interval, score, with_votes


def test_metrics_of_a_fold():
    case = np.array([0.1, 0.2, 0.7, 0.6, 0.9])
    scores = score(np.array([0, 0, 0, 1, 1]), np.column_stack([1 - case, case]))
    assert scores == pytest.approx(
        {
            "auc": 5 / 6,
            "accuracy": 0.8,
            "balanced_accuracy": 5 / 6,
            "weighted_f1": 0.8,
            "mcc": 2 / 3,
        }
    )


def test_a_fold_of_one_class_has_an_accuracy_but_no_auc():
    scores = score(np.array([0, 0]), np.array([[0.9, 0.1], [0.2, 0.8]]))
    assert scores["accuracy"] == 0.5
    assert math.isnan(scores["auc"]) and math.isnan(scores["mcc"])


def test_soft_and_hard_votes_can_disagree():
    votes = with_votes({"a": [[0.6, 0.4]], "b": [[0.6, 0.4]], "c": [[0.0, 1.0]]})
    assert (votes["soft_voting"][0, 1], votes["hard_voting"][0, 1]) == pytest.approx((0.6, 1 / 3))


def test_repeats_do_not_shrink_an_interval_to_nothing():
    many = interval([0.5, 0.9] * 500, 0.25, subjects=10_000, groups=10_000)
    assert many.high - many.mean == pytest.approx(1.96 * 0.2 * 0.5, rel=0.01)


def test_perfect_folds_claim_no_more_than_the_subjects_show():
    perfect = interval([1.0] * 50 + [math.nan], 0.25, subjects=20, groups=20)
    assert (perfect.low, perfect.high, perfect.folds) == pytest.approx((0.839, 1, 50), abs=1e-3)
