"""Judge a pool against the first good pools of its series, and a blank against the run before."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from adaptms.domain.outcome import Estimate
from adaptms.domain.qc import Control, Metric, Position, QcVerdict, Reading, Rule, Series
from adaptms.domain.reference import Reference
from adaptms.domain.rules.failed_runs import has_failed
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.types import Floats
from adaptms.monitoring.westgard import REJECTING, broken_rules, limits

FEWEST, MOST = 3, 20  # pools in a baseline: limits begin with the first, and freeze at the second
CARRY_OVER = 0.01  # of the signal of the run before

_MEMORY = 9  # the earlier points that the longest rule looks at
_COMPLETE = 0.8  # a protein is compared if this share of the baseline has it

Values = dict[tuple[Metric, str], float]  # by metric and task


class Injection(NamedTuple):
    measurement: Measurement
    scores: Mapping[str, float]  # by task, under the models in use


def baseline_of(chart: Sequence[Control]) -> list[Control]:
    """The first good pools. The very first had nothing to fail against, so may be a failed run."""
    good = [control for control in chart if control.good][:MOST]
    deepest = max((control.depth for control in good), default=0)
    return [control for control in good if not has_failed(control.depth, deepest)]


class Baseline:
    """What a pool looks like on an instrument that works. It takes at least `FEWEST` pools."""

    def __init__(self, pools: Sequence[Injection]) -> None:
        laid_out = Reference.of([Sample("", "", pool.measurement) for pool in pools])
        seen = np.isfinite(laid_out.values)
        kept = np.flatnonzero(seen.mean(axis=0) >= _COMPLETE)
        self._proteins = [laid_out.proteins[i] for i in kept]
        logs, seen = laid_out.values[:, kept].astype(float), seen[:, kept]
        self._count = seen.sum(axis=0)
        self._centre = np.nansum(logs, axis=0) / self._count
        shifts = np.array([[_median(row - self._centre)] for row in logs])
        levelled = logs - shifts
        self._centre = np.nansum(levelled, axis=0) / self._count
        # A pool is closer to a centre that it helped to place than a new one will be.
        closer = np.sqrt(1 - 1 / self._count)
        self.own = [self._values(*each, closer) for each in zip(pools, logs, strict=True)]
        shared = [key for key in self.own[0] if all(key in values for values in self.own)]
        self._limits = {key: limits(key[0], [own[key] for own in self.own]) for key in shared}
        linear = 10**levelled
        # The median protein's, once the loading is taken out.
        self.cv = _median(np.nanstd(linear, axis=0, ddof=1) / np.nanmean(linear, axis=0))

    def measure(self, pool: Injection) -> Values:
        """Of a pool that is no part of the baseline."""
        where, values = pool.measurement.position, np.append(pool.measurement.values, np.nan)
        logs = np.log10(values[[where.get(protein, -1) for protein in self._proteins]])
        return self._values(pool, logs, np.sqrt(1 + 1 / self._count))

    def readings(self, values: Values) -> list[Reading]:
        """Those of the values that have limits."""
        return [
            Reading(metric=metric, task=task, value=values[metric, task], mean=mean, sd=sd)
            for (metric, task), (mean, sd) in self._limits.items()
            if (metric, task) in values
        ]

    def _values(self, pool: Injection, logs: Floats, expected: Floats) -> Values:
        shift = _median(logs - self._centre)
        return {
            ("depth", ""): pool.measurement.depth,
            ("shift", ""): shift,
            ("distance", ""): _median(np.abs(logs - self._centre - shift) / expected),
            **{("score", task): score for task, score in pool.scores.items()},
        }


def judge_pool(
    series: Series,
    position: Position,
    pool: Injection,
    earlier: Sequence[Control],
    baseline: Baseline | None,
) -> Control:
    """`earlier` is its chart so far. Without a baseline, only a failed run is seen."""
    depth, usual = pool.measurement.depth, [c.depth for c in baseline_of(earlier)]
    readings = [
        reading.model_copy(update={"broken": broken_rules(reading.metric, _run(reading, earlier))})
        for reading in (baseline.readings(baseline.measure(pool)) if baseline else ())
    ]
    rules: list[Rule] = [rule for reading in readings for rule in reading.broken]
    reasons = [f"{r.name} is {r.z:+.1f} SD ({r.broken[0]})" for r in readings if r.broken]
    if usual and has_failed(depth, typical := float(np.median(usual))):
        rules.insert(0, "failed_run")
        reasons = [f"{depth} proteins, where {typical:.0f} are usual"]
    elif not depth:
        rules, reasons = ["failed_run"], ["no proteins"]
    verdict: QcVerdict = "warning" if rules else "passed" if baseline else "baseline"
    return Control(
        series=series,
        position=position,
        depth=depth,
        verdict=verdict if REJECTING.isdisjoint(rules) else "failed",
        rules=tuple(dict.fromkeys(rules)),
        reason="; ".join(reasons),
        readings=tuple(readings),
    )


def judge_blank(
    series: Series, position: Position, blank: Measurement, before: Measurement | None
) -> Control:
    """Carry-over warns and holds nothing: the blank has taken it away."""
    share = float(blank.values.sum() / before.values.sum()) if before and before.proteins else None
    high = share is not None and share > CARRY_OVER
    return Control(
        series=series,
        position=position,
        depth=blank.depth,
        verdict="warning" if high else "baseline" if share is None else "passed",
        rules=("carry_over",) if high else (),
        reason=f"a carry-over of {share:.1%} of the previous run's signal" if high else "",
        carry_over=share,
    )


def log_odds(probabilities: Mapping[str, float]) -> float:
    """Against a task's first class, which is its control."""
    control = min(max(next(iter(probabilities.values())), 1e-6), 1 - 1e-6)
    return math.log((1 - control) / control)


def like_log_odds(estimate: Estimate) -> float:
    """From its baseline, in about standard errors: a chart's limits must not depend on a unit."""
    return 3.3 * (estimate.value - estimate.baseline) / (estimate.high - estimate.low)


def _run(reading: Reading, earlier: Sequence[Control]) -> list[float]:
    """Its chart's last points, back to the last failure: what was mended since is not recalled."""
    points = [reading.z]
    for control in reversed(earlier[-_MEMORY:]):
        own = [other.z for other in control.readings if other.name == reading.name]
        # A pool that is still out on the same side does confirm the failure.
        if not own or (control.verdict == "failed" and own[0] * reading.z < 0):
            break
        points += own
    return points[::-1]


def _median(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else 0.0
