"""From a refit's logits to probabilities and a call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Mask
from adaptms.method.calibration import PLAUSIBLE
from adaptms.method.logistic import softmax
from adaptms.method.matching import Cohort
from adaptms.method.model import Model
from adaptms.method.pipeline import Pipeline, Refit

_KNIFE_EDGE = 1e-4  # in log probability: far more than the solver's error


class Prediction(NamedTuple):
    cohort: Cohort
    refit: Refit
    probabilities: list[float]
    call: int
    plausible: list[bool]  # the conformal set
    slope: float  # of the calibration
    borderline: bool  # so near a threshold that rounding could decide


def predict(
    model: Model, pipeline: Pipeline, cohorts: Sequence[Cohort], refits: Sequence[Refit]
) -> list[Prediction]:
    """Calibrate, apply the prevalence, and see which classes cannot be ruled out."""
    if not refits:
        return []
    calibrations = [pipeline.calibration_for(cohort) for cohort in cohorts]
    slopes = [own.slope for own in calibrations]
    logits = np.array([refit.logits for refit in refits]) * np.array(slopes)[:, None]
    logits += [own.intercepts for own in calibrations]
    thresholds = np.array([own.thresholds for own in calibrations])
    even, stated = softmax(logits), softmax(logits + np.log(model.priors))
    best = stated.max(axis=1, keepdims=True)
    plausible = (even >= thresholds) | (stated >= np.minimum(best, PLAUSIBLE))
    borderline = (_near(even, thresholds) | _near(stated, PLAUSIBLE)).any(axis=1)
    borderline |= _near(stated, best).sum(axis=1) > 1
    columns = stated.tolist(), stated.argmax(axis=1).tolist(), plausible.tolist()
    return list(map(Prediction, cohorts, refits, *columns, slopes, borderline.tolist()))


def _near(probabilities: Floats, threshold: Floats | float) -> Mask:
    return np.asarray(np.abs(probabilities - threshold) < _KNIFE_EDGE * threshold)
