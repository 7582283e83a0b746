"""Where a group's runs changed: against its own earlier runs, and against the reference.

Runs are compared at fixed points of the group's sequence, so looking often adds no alarms.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from adaptms.domain.types import Floats, Mask

RECENT, EARLIER = 20, 500  # runs
_WINDOWS = (RECENT, 60)  # the longer one finds smaller changes
_STEP = 10
_LEVEL = 1e-4  # per comparison
_LEAST_T = 3  # no smaller one reaches that level
_EPISODE_GAP = 100  # runs without an alarm, after which the next one is news again

Baseline = Literal["earlier", "reference"]


@dataclass(frozen=True)
class Metric:
    """Something measured of every run, and the change in its mean that is worth an alert."""

    name: str
    words: str
    form: str
    floor: float  # the smallest such change; a share of the usual value if `relative`
    tolerance: float = 0.75  # standard deviations between runs, by which honest batches differ
    relative: bool = False


METRICS = (
    Metric("depth", "the number of proteins per run", "{:.0f}", 0.1, relative=True),
    Metric("missing", "the missing share of the feature list", "{:.0%}", 0.1),
    Metric("shift", "the intensity relative to the reference", "{:+.2f} log10", 0.15),
    Metric(
        "score",
        "the share of results that are positive or high",
        "{:.0%}",
        0.3,
        tolerance=0.1,
    ),
)
_FLOORS = np.array([metric.floor for metric in METRICS])
_TOLERANCES = np.array([metric.tolerance for metric in METRICS])
_RELATIVE = np.array([metric.relative for metric in METRICS])


@dataclass(frozen=True)
class Change:
    """The first sign of a metric's latest change in one direction."""

    metric: Metric
    against: Baseline
    end: int  # how many runs the group had by then
    window: int
    now: float
    usual: float


def _running_sums(values: Floats) -> Floats:
    """(count, sum and sum of squares; rows + 1; metrics), of the rows before each."""
    known = np.where(np.isfinite(values), values, 0)
    sums = np.zeros((3, len(values) + 1, values.shape[1]))
    np.cumsum([np.isfinite(values), known, known**2], axis=1, out=sums[:, 1:])
    return sums


def changes(values: Floats, reference: Floats | None = None) -> Iterator[Change]:
    """In a group's (runs, metrics): against its own earlier runs, or against `reference` runs.

    The reference is today's, so only the latest look is held against it.
    """
    if len(values) < RECENT:
        return
    looks = np.arange(RECENT, len(values) + 1, _STEP)[0 if reference is None else -1 :]
    ends, windows = np.repeat(looks, len(_WINDOWS)), np.tile(_WINDOWS, len(looks))
    starts = np.maximum(ends - windows, 0)
    own = _running_sums(values)
    baseline: Floats
    if reference is None:
        baseline = own[:, starts] - own[:, np.maximum(starts - EARLIER, 0)]
    else:
        baseline = _running_sums(reference)[:, [-1] * len(ends)]
    recent, usual = _moments(own[:, ends] - own[:, starts]), _moments(baseline)
    changed, rose = _changed(recent, usual), recent[1] > usual[1]
    for i in np.flatnonzero(changed.any(0)):
        for way in (rose, ~rose):
            hits = np.flatnonzero(changed[:, i] & way[:, i])
            if len(hits) and len(values) - ends[hits[-1]] <= EARLIER:
                k = hits[np.diff(ends[hits], prepend=-np.inf) > _EPISODE_GAP][-1]
                means = float(recent[1][k, i]), float(usual[1][k, i])
                against: Baseline = "earlier" if reference is None else "reference"
                yield Change(METRICS[i], against, int(ends[k]), int(ends[k] - starts[k]), *means)


def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    n, total, squares = sums
    mean = total / np.maximum(n, 1)
    return n, mean, np.maximum(squares - total * mean, 0) / np.maximum(n - 1, 1)


def _changed(recent: tuple[Floats, ...], usual: tuple[Floats, ...]) -> Mask:
    """A t-test that the means differ by more than batches do, and by enough to matter."""
    (n, mean, variance), (m, usual_mean, usual_variance) = recent, usual
    change = abs(mean - usual_mean)
    worth = change > _FLOORS * np.where(_RELATIVE, abs(usual_mean), 1)
    worth &= np.minimum(n, m) >= RECENT / 2
    # A window that happens to be uniform is no more precise for it; one failed run makes it less.
    error = np.maximum(variance, usual_variance) / np.maximum(n, 1) + usual_variance / np.maximum(
        m, 1
    )
    t = (change - _TOLERANCES * np.sqrt(usual_variance)) / np.sqrt(np.maximum(error, 1e-18))
    if (worth := worth & (t > _LEAST_T)).any():
        from scipy.special import stdtr

        worth[worth] = stdtr((n + m - 2)[worth], -t[worth]) < _LEVEL
    return np.asarray(worth)
