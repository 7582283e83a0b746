import numpy as np
import pytest

from adaptms.discovery.selection import EnsembleSelector, stability


def planted(classes=2):
    rng = np.random.default_rng(0)
    truth = np.minimum(np.arange(48) % 4, classes - 1)
    values = rng.normal(size=(48, 40))
    values[:, [7, 33]] += 2.5 * truth[:, None]
    return values, truth


@pytest.mark.parametrize("aggregate", ["union", "intersection", "rank"])
def test_aggregates_the_four_lists(aggregate):
    selector = EnsembleSelector(keep=4, aggregate=aggregate).fit(*planted())
    lists = [set(np.flatnonzero(ranks < 4)) for ranks in selector.ranks_.values()]
    chosen = set(selector.get_support(indices=True))
    assert [len(one) for one in lists] == [4] * 4
    assert {7, 33} <= chosen
    if aggregate == "rank":
        assert len(chosen) == 4
    else:
        assert chosen == getattr(set, aggregate)(*lists)


def test_three_classes_and_names_for_labels():
    values, truth = planted(classes=3)
    selector = EnsembleSelector(keep=2, aggregate="rank").fit(values, np.array(list("abc"))[truth])
    assert selector.get_support(indices=True).tolist() == [7, 33]


def test_an_empty_intersection_leaves_one_feature():
    # Lines see the first feature's shift; only trees see the second's two tails.
    truth = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(40, 2))
    values += truth[:, None] * np.column_stack([np.ones(40), np.tile([9, 9, -9, -9], 10)])
    selector = EnsembleSelector(1, "intersection").fit(values, truth)
    assert len({ranks.argmin() for ranks in selector.ranks_.values()}) > 1
    assert selector.get_support().sum() == 1


def test_stability_is_one_for_equal_lists_and_zero_for_random_ones():
    same = stability(np.tile([True, True, False], (5, 1)))
    assert dict(same) == {"jaccard": 1, "nogueira": 1, "mean_features": 2}
    random = stability(np.random.default_rng(0).random((50, 200)) < 0.5)
    assert (random.nogueira, random.jaccard) == pytest.approx((0, 1 / 3), abs=0.02)
