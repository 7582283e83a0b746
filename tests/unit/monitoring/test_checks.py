import numpy as np
import pytest

from adaptms.monitoring.checks import LEVEL, BatchEffect, Separation, checks


def blocked(gap, low, high, *, size=15, spread=1.0, novelty=0.0, trials=200):
    """How often a batch with these class means fails, against 50 trusted subjects per class."""
    rng, failures = np.random.default_rng(0), 0
    for _ in range(trials):
        scale = Separation.of(rng.normal(-gap / 2, 1, 50), rng.normal(gap / 2, 1, 50))
        sides = ((rng.normal(m, spread, size) - scale.middle) / scale.spread for m in (low, high))
        found = checks(*sides, scale, BatchEffect(novelty)) if scale.separates else []
        failures += any(p < LEVEL for *_, p in found)
    return failures / trials


@pytest.mark.parametrize("size", [5, 30, 1000])
@pytest.mark.parametrize(
    ("gap", "low", "high", "most"),
    [(2, -1, 1, LEVEL), (2, 2, 4, 0.03), (0, 0, 0, LEVEL), (2, -0.5, 0.5, 0.06)],
    ids=[
        "typical",
        "shifted without a sign of it",
        "no signal",
        "half as sharp, at the edge of every check",
    ],
)
def test_honest_batches_fail_within_the_stated_level(size, gap, low, high, most):
    assert blocked(gap, low, high, size=size) <= most


def test_cautious_calibration_is_not_a_swap():
    assert blocked(2, -0.1, 0.1, spread=0.1) == 0


def test_a_new_site_on_which_the_model_is_useless_is_seldom_stopped():
    assert blocked(2, 1, 1, size=200, novelty=1) < 0.14


def test_swaps_fail():
    assert blocked(2, 1, -1, size=5) > 0.9
    assert blocked(2, 4, 3, size=20, novelty=2) > 0.9
