"""From a refit's score to an estimate and its conformal interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats
from adaptms.method.matching import Cohort
from adaptms.method.pipeline import Pipeline, Refit
from adaptms.method.prediction import calibrate, effects_on
from adaptms.method.runs import Runs
from adaptms.method.site_effects import SiteEffect

_STEP = 1e-6  # of the score: over less, a slope would be mostly rounding


class Estimation(NamedTuple):
    cohort: Cohort
    refit: Refit
    numbers: list[float]  # the estimate, and the interval's ends
    baseline: float
    slope: float  # from the refit's parts to the label's unit
    effect: SiteEffect | None
    unlike: bool  # the reference


class Scored(NamedTuple):
    """Runs' scores, once their sites are allowed for."""

    scores: Floats  # (runs, 3): the estimate's, and the interval's ends
    effects: Sequence[SiteEffect | None]
    unlike: list[bool]


def estimate(
    pipeline: Pipeline, runs: Runs, cohorts: Sequence[Cohort], refits: Sequence[Refit]
) -> list[Estimation]:
    """The parts are scaled alike, so that they add up to the estimate less its baseline."""
    if not refits:
        return []
    assert pipeline.ranks
    site = with_intervals(pipeline, runs, np.array([refit.logits for refit in refits]), cohorts)
    slopes = np.array([pipeline.calibration_for(cohort).slope for cohort in cohorts])
    moved = slopes * [refit.parts.sum() for refit in refits]
    moved[np.abs(moved) < _STEP] = _STEP
    numbers = pipeline.ranks.number(site.scores)
    baselines = pipeline.ranks.number(site.scores[:, 0] - moved)
    slopes *= (numbers[:, 0] - baselines) / moved
    listed = [column.tolist() for column in (numbers, baselines, slopes)]
    return list(map(Estimation, cohorts, refits, *listed, site.effects, site.unlike))


def with_intervals(
    pipeline: Pipeline, runs: Runs, logits: Floats, cohorts: Sequence[Cohort]
) -> Scored:
    """Calibrate, take each site's offset out, and widen for what is unknown of site and run."""
    scores = calibrate(pipeline, logits, cohorts)[:, 0]
    reach = np.array([pipeline.calibration_for(cohort).reach for cohort in cohorts])
    effects: Sequence[SiteEffect | None] = [None] * len(scores)
    unlike = [False] * len(scores)
    if ruler := pipeline.yardstick:
        known, unlike = effects_on(runs, ruler)
        offsets, spreads, unknown = np.array([(*e.offset, e.spread, e.variance) for e in known]).T
        # At worst, each protein's noise is its own: half of them leave half the signal to noise.
        signal = max(1 / ruler.scatter - 1, 0)
        share = np.minimum((1 - runs.missing) / max(pipeline.usual_share, 1e-9), 1)
        shallow = np.where(share < 1, (1 + signal) / (1 + signal * share), 0)
        reach *= np.sqrt(np.maximum(spreads**2, shallow) + unknown / ruler.scatter)
        scores, effects = scores - offsets, known
    assert pipeline.ranks
    middle = pipeline.ranks.within(scores)
    return Scored(np.column_stack([scores, middle - reach, middle + reach]), effects, unlike)
