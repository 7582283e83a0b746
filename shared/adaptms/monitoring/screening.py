"""Failed runs that have enough proteins: those whose values are unlike their peers'."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from adaptms.domain.rules.failed_runs import ENOUGH_PEERS
from adaptms.domain.types import Floats
from adaptms.method.profile import MIN_TO_NORMALISE, choose_anchors

# Of the peers' median. Another biofluid starts at 5.5 times; honest runs stay under 4.
_MAX_DISTANCE = 5.0


def unlike_peers(values: Floats, origins: Sequence[Hashable]) -> dict[int, str]:
    """Row of log10 (runs, proteins) -> why it has failed. No label is looked at."""
    groups = defaultdict(list)
    for row, origin in enumerate(origins):
        groups[origin].append(row)
    return {
        rows[i]: reason
        for rows in groups.values()
        if len(rows) >= ENOUGH_PEERS
        for i, reason in _far(values[np.ix_(rows, choose_anchors(values[rows[:500]]))])
    }


def _far(anchors: Floats) -> Iterator[tuple[int, str]]:
    logs = np.ma.masked_invalid(anchors)
    residuals = logs - np.ma.median(logs, axis=0)
    if np.ma.median(logs.count(axis=1)) < MIN_TO_NORMALISE:
        return  # in a small panel, the disease itself may move every protein
    distance = np.ma.median(abs(residuals - np.ma.median(residuals, axis=1)[:, None]), axis=1)
    # Repeated injections can make the typical distance one that no two people reach.
    times = distance.filled(0) / max(float(np.ma.median(distance)), 0.05)
    for i in np.flatnonzero(times > _MAX_DISTANCE).tolist():
        yield i, f"a failed run or another biofluid: {times[i]:.1f} times the usual distance"
