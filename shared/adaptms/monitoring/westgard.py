"""Control limits from few pools, and Westgard's rules."""

from collections.abc import Sequence
from statistics import fmean, variance

from adaptms.domain.qc import Metric, Rule

REJECTING: frozenset[Rule] = frozenset({"failed_run", "1-3s", "2-2s", "R-4s"})

# The least SD: pools that happen to agree closely must not make a harmless change a failure.
# For depth and distance it is a share of the mean; shift is in log10, and a score in log-odds.
_LEAST_SD: dict[Metric, float] = {"depth": 0.04, "distance": 0.15, "shift": 0.1, "score": 0.5}
_PRIOR_POOLS = 3  # what the least SD weighs in a baseline's own
# The share of sound pools below "+3 SD": five charts together cross it as rarely as one would.
_THREE_SD = 1 - 0.00135 / 5
# More proteins, or a closer match, is no fault.
_BAD_SIDE: dict[Metric, int] = {"depth": -1, "distance": 1}


def limits(metric: Metric, baseline: Sequence[float]) -> tuple[float, float]:
    """Mean and SD. The SD is widened, by Student's t, for what so few pools leave unknown."""
    from scipy.special import stdtrit

    n, mean = len(baseline), fmean(baseline)
    least = max(_LEAST_SD[metric] * (mean if metric in _BAD_SIDE else 1), 1e-3)
    freedom = n - 1 + _PRIOR_POOLS
    pooled = ((n - 1) * variance(baseline) + _PRIOR_POOLS * least**2) / freedom
    widened = (pooled * (1 + 1 / n)) ** 0.5 * float(stdtrit(freedom, _THREE_SD)) / 3
    return mean, max(widened, least)


def broken_rules(metric: Metric, z: Sequence[float]) -> tuple[Rule, ...]:
    """The rules that the last of a chart's points breaks, in SDs from the mean."""
    side = 1 if z[-1] > 0 else -1
    if side != _BAD_SIDE.get(metric, side):
        return ()
    out = [side * point for point in z]

    def last(count: int, beyond: float) -> bool:
        return len(out) >= count and min(out[-count:]) > beyond

    swung = metric not in _BAD_SIDE and len(out) > 1 and out[-1] > 2 and out[-2] < -2
    found: dict[Rule, bool] = {
        "1-3s": last(1, 3),
        "2-2s": last(2, 2),
        "R-4s": swung,
        "1-2s": last(1, 2),
        "4-1s": last(4, 1),
        "10x": last(10, 0),
    }
    return tuple(rule for rule, broken in found.items() if broken)
