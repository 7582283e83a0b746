import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptms.discovery.cleaning import (
    LogIntensities,
    MedianNormaliser,
    OutlierClipper,
    constant_features,
    failed_runs,
)


def logs(seed=0):
    rng = np.random.default_rng(seed)
    return np.linspace(3, 8, 200) + rng.normal(0, 0.1, (30, 200))


def test_zero_and_infinity_become_gaps():
    result = LogIntensities().fit_transform([[100, 0, np.inf, -1, np.nan]])
    np.testing.assert_array_equal(result, [[2, np.nan, np.nan, np.nan, np.nan]])


@given(st.floats(-3, 3))
def test_the_amount_loaded_does_not_count(loading):
    values = logs()
    normaliser = MedianNormaliser().fit(values)
    np.testing.assert_allclose(normaliser.transform(values + loading), normaliser.transform(values))


def test_depth_does_not_move_a_sample():
    values = logs()
    normaliser = MedianNormaliser().fit(values)
    shallow = np.where(values > 5.5, values, np.nan)
    assert np.nanmax(np.abs(normaliser.transform(shallow) - normaliser.transform(values))) < 0.05


def test_outliers_are_clipped_at_the_training_limits():
    values = np.column_stack([np.random.default_rng(0).normal(size=500), np.zeros(500)])
    result = OutlierClipper().fit(values).transform([[100, 100], [2, np.nan]])
    np.testing.assert_allclose(result, [[4.6, 100], [2, np.nan]], rtol=0.1)


def test_a_distant_minority_is_not_flattened():
    values = np.random.default_rng(0).normal(size=(60, 1))
    values[:10] += 20
    np.testing.assert_array_equal(OutlierClipper().fit_transform(values), values)


def test_a_filled_in_feature_is_constant_but_one_seen_only_in_cases_is_not():
    values = logs()[:, :7]
    values[:, :4] = 5
    values[:20, 1] = np.nan
    values[:2, 2] = 6, 7
    values[:10, 3] = np.linspace(6, 7, 10)
    values[1:, 4] = values[:, 5] = np.nan
    assert np.flatnonzero(constant_features(values, spare=4)).tolist() == [0, 1, 2]


def test_shallow_and_scattered_runs_fail_but_a_strong_disease_does_not():
    values = logs()
    values[1, 60:] = np.nan
    values[2] += np.random.default_rng(1).normal(0, 1, 200)
    values[3, :40] += 2
    values[4] = np.nan
    assert set(failed_runs(values)) == {1, 2, 4}
