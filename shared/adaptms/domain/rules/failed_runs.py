"""When a run has failed, whatever the task."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import median_high

# Honest runs of one site keep over half of its usual depth, and other searches over 0.6.
_MIN_DEPTH_SHARE = 0.4
ENOUGH_PEERS = 5  # runs, for a site to have a usual depth of its own


def has_failed(depth: int, usual_depth: float) -> bool:
    """Whether a run has far fewer proteins than is usual for runs like it."""
    return depth < _MIN_DEPTH_SHARE * usual_depth


def failed_among(depths: Sequence[int], origins: Sequence[Hashable]) -> dict[int, str]:
    """Position -> why that run has failed, against the others of its origin, or else all."""
    groups = defaultdict(list)
    for depth, origin in zip(depths, origins, strict=True):
        groups[origin].append(depth)
    overall = median_high(depths) if depths else 0
    usual = {o: median_high(d) if len(d) >= ENOUGH_PEERS else overall for o, d in groups.items()}
    return {
        i: f"a failed run: {depth} proteins, where {usual[origin]} are usual"
        for i, (depth, origin) in enumerate(zip(depths, origins, strict=True))
        if has_failed(depth, usual[origin])
    }
