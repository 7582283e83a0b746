import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptms.domain.folds import assign_folds


@given(st.integers(0, 1000), st.integers(2, 10))
def test_subjects_stay_together_and_each_class_is_spread_evenly(seed, count):
    rng = np.random.default_rng(seed)
    subjects, of_subject = rng.integers(40, size=100), rng.integers(3, size=40)
    folds = assign_folds([f"S{i}" for i in subjects], of_subject[subjects], count, seed)
    people, first = np.unique(subjects, return_index=True)
    assert (folds == folds[first][np.searchsorted(people, subjects)]).all()
    for label in range(3):
        assert np.ptp(np.bincount(folds[first][of_subject[people] == label], None, count)) <= 1
