"""Failed runs that have enough proteins: those whose values are unlike their peers'."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from adaptms.domain.rules.failed_runs import ENOUGH_PEERS
from adaptms.domain.types import Floats
from adaptms.method.profile import MIN_TO_NORMALISE, choose_anchors
from adaptms.method.robust import quantiles, zero_gaps

# Of the peers' median. Another biofluid starts at 5.5 times; honest runs stay under 4.
_MAX_DISTANCE = 5.0
_SPREAD_LIMITS = (1 / 3, 2.0)  # a logarithm taken twice shrinks it over tenfold
_MIN_CORRELATION = 0.6
_SHAPED = 0.8  # the correlation from which runs follow one profile at all; TMT ratios do not


def unlike_peers(values: Floats, origins: Sequence[Hashable]) -> dict[int, str]:
    """Row of log10 (runs, proteins) -> why it has failed. No label is looked at."""
    groups = defaultdict(list)
    for row, origin in enumerate(origins):
        groups[origin].append(row)
    return {
        rows[i]: reason
        for rows in groups.values()
        if len(rows) >= ENOUGH_PEERS
        for i, reason in _far(values[np.ix_(np.array(rows), choose_anchors(values[rows[:500]]))])
    }


def _far(logs: Floats) -> Iterator[tuple[int, str]]:
    seen = np.isfinite(logs)
    count = seen.sum(axis=1, keepdims=True)
    if np.median(count) < MIN_TO_NORMALISE:
        return  # in a small panel, the disease itself may move every protein
    profile = np.where(seen, _medians(logs.T), np.nan)
    residuals = logs - profile
    distance = zero_gaps(_medians(abs(residuals - _medians(residuals)[:, None])))
    # Repeated injections can make the typical distance one that no two people reach.
    far = distance / max(float(np.median(distance)), 0.05)
    count = count.clip(min=1)
    own, usual = (zero_gaps(x - np.nansum(x, 1, keepdims=True) / count) for x in (logs, profile))
    squares = np.vecdot(own, own)
    spread = np.sqrt(squares / count[:, 0])
    wide = spread / max(float(np.median(spread)), 1e-12)
    correlation = np.vecdot(own, usual) / np.sqrt(squares * np.vecdot(usual, usual) + 1e-24)
    typical = float(np.median(correlation))
    for i, alike in enumerate(correlation.tolist()):
        if typical > _SHAPED and not _SPREAD_LIMITS[0] < wide[i] < _SPREAD_LIMITS[1]:
            yield i, f"another scale: its values spread {wide[i]:.2f} times as widely as usual"
        elif typical > _SHAPED and alike < _MIN_CORRELATION * typical:
            yield i, f"a failed run or another biofluid: correlation {alike:.2f} with the others"
        elif far[i] > _MAX_DISTANCE:
            yield i, f"a failed run or another biofluid: {far[i]:.1f} times the usual distance"


def _medians(rows: Floats) -> Floats:
    medians: Floats = quantiles(np.ascontiguousarray(rows), [0.5])[0]
    return medians
