import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from adaptms.method import metrics


def binary(scores):
    return np.column_stack([1 - np.asarray(scores), scores])


@given(st.integers(0, 10_000), st.integers(2, 4), st.integers(0, 60))
def test_measures_agree_with_scikit_learn(seed, classes, extra):
    rng = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), rng.integers(classes, size=extra))
    # Few distinct rows, so that scores tie between samples.
    probabilities = rng.dirichlet(np.ones(classes), 8)[rng.integers(8, size=len(truth))]
    scores = probabilities[:, 1] if classes == 2 else probabilities
    expected = {
        "auc": oracle.roc_auc_score(truth, scores, multi_class="ovr"),
        "brier": oracle.brier_score_loss(truth, scores, scale_by_half=True),
        "balanced_accuracy": oracle.balanced_accuracy_score(truth, probabilities.argmax(axis=1)),
    }
    found = metrics.summary(truth, probabilities)
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
    assert 0 <= found.auc_low <= found.auc + 1e-12 <= found.auc_high + 2e-12
    false, true = metrics.roc_points(truth, probabilities)
    assert np.trapezoid(true, false) == pytest.approx(
        oracle.roc_auc_score(truth == 1, probabilities[:, 1])
    )


def test_a_no_call_counts_as_half_right():
    results = [{"a": 0.9, "b": 0.1}, None, None, {"b": 0.8, "a": 0.2}]
    found = metrics.summary(np.array([0, 0, 1, 1]), metrics.as_matrix(results, ["a", "b"]))
    assert (found.n, found.sensitivity, found.specificity) == (4, 0.75, 0.75)
    assert found.auc == 0.875


@pytest.mark.parametrize("visits", [1, 4])
def test_the_interval_covers_the_truth_with_repeated_subjects(visits):
    rng, covered = np.random.default_rng(0), []
    subjects = np.repeat(np.arange(50), visits)
    truth = subjects % 2
    for _ in range(400):
        scores = 1 / (1 + np.exp(-truth - rng.normal(size=50)[subjects]))
        low, high = metrics.auc_interval(truth, binary(scores), list(map(str, subjects)))
        covered.append(low < 0.7602 < high)  # two unit normals, one apart
    assert 0.92 < np.mean(covered) < 0.98


def test_a_perfect_auc_on_few_samples_is_not_certain():
    truth = np.arange(10) % 2
    low, high = metrics.auc_interval(truth, binary(truth))
    assert low < 0.6 and high == 1


@pytest.mark.parametrize("truth", [[], [1, 1]])
def test_what_cannot_be_measured_is_null(truth):
    truth = np.array(truth, dtype=int)
    probabilities = binary([0.7] * len(truth))
    found = metrics.summary(truth, probabilities)
    json.dumps(found.model_dump(), allow_nan=False)
    assert found.auc is found.specificity is found.balanced_accuracy is None
    assert len(metrics.roc_points(truth, probabilities)[0]) == 0


def test_calibration_skips_empty_bins():
    points = metrics.calibration_points(np.array([0, 1, 1, 1]), binary([0.0, 0.1, 0.9, 1.0]))
    assert np.allclose(points, [[0.05, 0.95], [0.5, 1], [2, 2]])
