"""From a refit's logits to probabilities and a call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Mask
from adaptms.method.calibration import PLAUSIBLE
from adaptms.method.logistic import softmax
from adaptms.method.matching import Cohort
from adaptms.method.model import Model
from adaptms.method.pipeline import Pipeline, Refit
from adaptms.method.runs import Runs
from adaptms.method.site_effects import SiteEffect, Yardstick, flattening

_KNIFE_EDGE = 1e-4  # in log probability: far more than the solver's error
_CERTAIN = 50.0  # in log-odds


class Prediction(NamedTuple):
    cohort: Cohort
    refit: Refit
    probabilities: list[float]
    call: int
    plausible: list[bool]  # the conformal set
    slope: float  # from the refit's logits to those of the probabilities
    borderline: bool  # so near a threshold that rounding could decide
    effect: SiteEffect | None
    unlike: bool  # the reference


class AtSite(NamedTuple):
    """Runs' logits, once their sites are allowed for."""

    logits: Floats  # averaged over what is unknown of the offset
    slopes: Floats
    best_case: Floats  # each class's logits, (runs, class, logits), at the offset that favours it
    effects: Sequence[SiteEffect | None]
    unlike: list[bool]


def predict(
    model: Model,
    pipeline: Pipeline,
    runs: Runs,
    cohorts: Sequence[Cohort],
    refits: Sequence[Refit],
) -> list[Prediction]:
    """Calibrate, allow for the site and the prevalence, and see which classes are ruled out."""
    if not refits:
        return []
    calibrations = [pipeline.calibration_for(cohort) for cohort in cohorts]
    raw = np.array([refit.logits for refit in refits])
    site = allow_for_sites(pipeline, runs, calibrate(pipeline, raw, cohorts))
    skilled = ~(np.array([own.at_chance for own in calibrations]) | model.at_chance)
    thresholds = np.array([own.thresholds for own in calibrations]) * skilled[:, None]
    even = softmax(site.best_case).diagonal(axis1=1, axis2=2)
    stated = softmax(site.logits + np.log(model.priors))
    best = stated.max(axis=1, keepdims=True)
    plausible = (even >= thresholds) | (stated >= np.minimum(best, PLAUSIBLE))
    borderline = (_near(even, thresholds) | _near(stated, PLAUSIBLE)).any(axis=1)
    borderline |= _near(stated, best).sum(axis=1) > 1
    slopes = site.slopes * [own.slope for own in calibrations]
    columns = stated, stated.argmax(axis=1), plausible, slopes, borderline
    listed = [column.tolist() for column in columns]
    return list(map(Prediction, cohorts, refits, *listed, site.effects, site.unlike))


def calibrate(pipeline: Pipeline, logits: Floats, cohorts: Sequence[Cohort]) -> Floats:
    """A refit's logits as they would be for a run from the reference's own site."""
    calibrations = [pipeline.calibration_for(cohort) for cohort in cohorts]
    slopes = np.array([own.slope for own in calibrations])
    return np.asarray(logits * slopes[:, None] + [own.intercepts for own in calibrations])


def effects_on(runs: Runs, yardstick: Yardstick) -> tuple[list[SiteEffect], list[bool]]:
    """Each run's site effect, and whether the run is unlike the others from there."""
    effects = [effect or yardstick.unseen for effect in runs.effects]
    usual = np.array([effect.distance for effect in effects])
    unlike = (runs.comparison.distance > yardstick.unlike * usual).tolist()
    # What was learnt of its site may not hold for such a run.
    unknown = yardstick.unseen.variance
    return [
        replace(effect, variance=unknown) if odd else effect
        for effect, odd in zip(effects, unlike, strict=True)
    ], unlike


def allow_for_sites(pipeline: Pipeline, runs: Runs, logits: Floats) -> AtSite:
    """Take each site's offset out of calibrated logits, and allow for what is unknown of it."""
    count, classes = logits.shape
    if (yardstick := pipeline.yardstick) is None:
        same = logits[:, None].repeat(classes, axis=1)
        return AtSite(logits, np.ones(count), same, [None] * count, [False] * count)
    effects, unlike = effects_on(runs, yardstick)
    usual = np.array([effect.distance for effect in effects])
    gains, variances = np.array([(effect.gain, effect.variance) for effect in effects]).T
    restored = yardstick.restoring(usual) * np.ones(count)
    moved = logits * restored[:, None] - [effect.offset for effect in effects]
    unqualified = np.array([effect.lacking > 0 for effect in effects]) | unlike
    margins = yardstick.margins(variances, unqualified)
    favoured = moved[:, None] + margins[:, None, None] * np.eye(classes)
    favoured *= gains[:, None, None]
    if not pipeline.settings.learns_sites:
        # Its probabilities stay as published. Without normalisation, an offset has no known bound.
        favoured[unqualified] = _CERTAIN * np.eye(classes)
        return AtSite(logits, np.ones(count), favoured, effects, unlike)
    slopes = flattening(variances, gains)
    return AtSite(moved * slopes[:, None], slopes * restored, favoured, effects, unlike)


def _near(probabilities: Floats, threshold: Floats | float) -> Mask:
    return np.asarray(np.abs(probabilities - threshold) < _KNIFE_EDGE * threshold)
