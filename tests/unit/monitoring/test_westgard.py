import pytest

from adaptms.monitoring.westgard import broken_rules, limits


@pytest.mark.parametrize(
    ("metric", "points", "broken"),
    [
        ("shift", [0, 1.9], ""),
        ("shift", [0, -2.1], "1-2s"),
        ("shift", [0, 3.1], "1-3s 1-2s"),
        ("shift", [2.1, 2.1], "2-2s 1-2s"),
        ("score", [-2.1, 2.1], "R-4s 1-2s"),
        ("shift", [1.1] * 4, "4-1s"),
        ("shift", [0.1] * 10, "10x"),
        ("shift", [0.1] * 9, ""),
        ("depth", [5], ""),
        ("depth", [2.5, -2.1], "1-2s"),
        ("distance", [-5], ""),
    ],
)
def test_each_rule(metric, points, broken):
    assert broken_rules(metric, points) == tuple(broken.split())


def test_limits_are_wider_for_few_pools_and_never_vanish():
    assert limits("shift", [-0.3, 0, 0.3])[1] > limits("shift", [-0.3, 0, 0.3] * 7)[1] * 1.5
    assert limits("depth", [1000] * 20) == (1000, 40)
