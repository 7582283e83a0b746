import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from adaptms.method.linear import LinearRefitter
from adaptms.method.refit import Rows


class Penalised:
    """A class's covariance plus the ridge, as scikit-learn takes it."""

    def __init__(self, ridge):
        self.ridge = ridge

    def fit(self, x):
        self.covariance_ = np.cov(x.T, bias=True) + self.ridge * np.eye(x.shape[1])
        return self


@pytest.mark.parametrize(("rows", "columns"), [(120, 15), (24, 40), (12, 90)])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_refit_is_scikit_learn_s_on_the_columns_and_rows_left(rows, columns, classes):
    rng = np.random.default_rng(rows)
    labels = np.arange(rows) % classes
    design = rng.normal(size=(rows, columns)) + rng.normal(0, 0.3, (classes, columns))[labels]
    x = rng.normal(size=(8, columns))
    x[:, 2:][rng.random((8, columns - 2)) < np.c_[[0, 0.1, 0.5, 0.9] * 2]] = np.nan
    half = Rows(np.arange(rows // 2), np.ones(rows // 2))
    cohorts = [None] * 4 + [half] * 4
    logits, parts = LinearRefitter(design, labels, np.ones(rows), classes).predict(x, cohorts)
    for sample, cohort, ours, own in zip(x, cohorts, logits, parts, strict=True):
        seen, n = np.isfinite(sample), len(cohort.at) if cohort else rows
        oracle = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Penalised(4 / n))
        oracle.fit(design[:n, seen], labels[:n])
        assert softmax(ours) == pytest.approx(oracle.predict_proba([sample[seen]])[0], abs=1e-9)
        slopes = oracle.coef_[-1] - (oracle.coef_[0] if classes > 2 else 0)
        assert (own[-1] - own[0])[seen] == pytest.approx(slopes * sample[seen])
        assert not own[:, ~seen].any()
