import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from adaptms import AdaptiveClassifier
from adaptms.domain.reference import Reference
from adaptms.method.scoring import score
from tests.unit.method.cohorts import draw, fit, is_case, risks

SAMPLES, NEW = draw(60), draw(20, seed=1)


def frame(samples):
    reference = Reference.of(samples)
    return pd.DataFrame(reference.values, columns=reference.proteins).astype(float)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_passes_the_estimator_checks(method):
    check_estimator(AdaptiveClassifier(method), on_skip=None)


@pytest.mark.parametrize("to_scale", [lambda logs: logs, lambda logs: (10**logs).fillna(0)])
def test_gives_what_the_workers_give(to_scale):
    known, new = (pd.DataFrame([s.metadata for s in own]) for own in (SAMPLES, NEW))
    estimator = AdaptiveClassifier(match=["age"], cohort_size=20)
    estimator.fit(to_scale(frame(SAMPLES)), is_case(SAMPLES), metadata=known)
    expected = risks(score(NEW, fit(SAMPLES, match=["age"], cohort_size=20)))
    values = to_scale(frame(NEW))
    for columns in (values, values.iloc[:, ::-1], values.add_suffix(";Q")):
        assert estimator.predict_proba(columns, new)[:, 1] == pytest.approx(expected, abs=1e-4)


def test_a_refused_row_gets_the_priors_and_a_reason():
    estimator = AdaptiveClassifier().fit(frame(SAMPLES), is_case(SAMPLES))
    empty = frame(NEW[:1]) * np.nan
    assert estimator.predict_proba(empty).tolist() == [[0.5, 0.5]]
    assert "too few" in estimator.outcomes(empty)[0].reason


@pytest.mark.parametrize(
    ("classes", "label"),
    [(["control", "case"], "no_call"), ([0, 1], -1), ([False, True], -1), ([-1, 1], -2)],
)
def test_a_refused_row_is_given_no_class(classes, label):
    estimator = AdaptiveClassifier().fit(frame(SAMPLES), np.take(classes, is_case(SAMPLES)))
    rows = frame(NEW)
    expected = estimator.predict(rows).tolist()
    rows.iloc[0] = np.nan
    for columns in (rows, rows.add_suffix(";Q")):
        with pytest.warns(UserWarning, match="1 of 20 rows"):
            assert estimator.predict(columns).tolist() == [label, *expected[1:]]
    with pytest.warns(UserWarning, match="1 of 20 rows"):
        assert estimator.score(rows, expected) == 0.95
