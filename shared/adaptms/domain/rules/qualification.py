"""When a site's calibration is learnt again, and what counts as evidence for it."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import accumulate

from adaptms.domain.records import Snapshot
from adaptms.domain.standing import Basis, SiteStanding
from adaptms.domain.task import Task

ENOUGH = 40  # subjects or pools: more would hardly move an offset, so refreshes take over
MOST_RUNS = 200  # the latest of each basis are used, so that a step's cost is bounded
# Each step scores the site's runs again. Beyond this many, steps are few: at 4, 8, 16 and so on.
_LARGE_SITE, _FIRST_LARGE_STEP = 500, 4
_GROWTH = 1.25
_BRIDGING_DAYS = 31  # specimens collected further apart differ by more than their sites

UNPROTECTED = "the model in use is from release 0.1, and makes no allowance for a new site"


def has_grown(
    had: Mapping[Basis, int], has: Mapping[Basis, int], needed: Mapping[Basis, int], runs: int
) -> bool:
    """Whether the evidence is worth a step. The piece that qualifies a site always is."""
    for basis, now in has.items():
        before, enough = had.get(basis, 0), needed[basis]
        if runs > _LARGE_SITE:
            step = max(2 * before, _FIRST_LARGE_STEP)
        else:
            step = before + 1 if before < enough else math.ceil(_GROWTH * before)
        if before < ENOUGH and now >= (min(step, enough) if before < enough else step):
            return True
    return False


def doubt(standing: SiteStanding) -> tuple[bool, float]:
    """The less the better. A calibration that qualifies never gives way to one that does not."""
    return standing.lacking > 0, standing.uncertainty


def bridges(task: Task, run: Snapshot, other: Snapshot) -> bool:
    """Whether two runs of a subject can stand for one specimen: nothing says that they differ."""
    classes = {task.truth_of(own.metadata) for own in (run, other)} - {None}
    try:
        first, second = (date.fromisoformat(s.metadata["collected_at"][:10]) for s in (run, other))
    except (KeyError, ValueError):
        return len(classes) < 2
    return len(classes) < 2 and abs((first - second).days) <= _BRIDGING_DAYS


def onset(bad: Sequence[bool], rate: float) -> int:
    """Where the last stretch begins in which the bad ones exceed `rate` by the most."""
    excess = list(accumulate(flag - rate for flag in reversed(bad)))
    return len(bad) - 1 - excess.index(max(excess))
