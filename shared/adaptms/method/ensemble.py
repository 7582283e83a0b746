"""The average of a few unlike refits, each on its own feature list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Truth
from adaptms.method.classifiers import EstimatorRefitter, Refitter, refitter_for
from adaptms.method.factors import explained, loadings_on
from adaptms.method.levelled import Levelled
from adaptms.method.recipe import Recipe, Scaling, effect_sizes
from adaptms.method.refit import Rows
from adaptms.method.robust import CLIP, centre_and_scale, spaced
from adaptms.method.ruler import slope_of
from adaptms.method.settings import settings_of
from adaptms.method.site_effects import separation

# The average is scaled to set the reference's classes this far apart, in log-odds: about what a
# good model has, so that a calibration from few subjects can lean towards leaving it be.
_GAP = 6.0
_SCALED_ON = 600  # rows
_COVARIATE_SHARE = 0.1  # in an average, a covariate is as free as this share of the proteins


@dataclass(frozen=True, eq=False)
class Member:
    recipe: Recipe
    features: Ints  # proteins, ascending
    stability: Floats


class _Fitted(NamedTuple):
    at: Ints  # its columns among the ensemble's: proteins, then covariates
    loadings: Floats | None  # (factors, its proteins), in log10
    scaling: Scaling
    gains: Floats
    clinical_gain: float
    refitter: Refitter
    say: float = 1.0  # in the average
    gap: float = 0.0  # between the reference's classes, times `say`

    def encode(self, values: Floats, scores: Floats | None, clinical: Floats) -> Floats:
        values = values.take(self.at[: len(self.gains)], axis=1)
        if self.loadings is not None and scores is not None:
            values -= scores @ self.loadings
        x = self.scaling.apply(values)
        x *= self.gains
        if not clinical.size:
            return x
        return np.hstack([x, clinical.clip(-CLIP, CLIP) * self.clinical_gain])


class Ensemble:
    """Fitted on a reference's `values` of `features`, which are those of all members."""

    def __init__(
        self,
        task: Task,
        members: Sequence[Member],
        reference: Levelled,
        weights: Floats,
        features: Ints,
        values: Floats,
        clinical: Floats,
    ) -> None:
        self._task, self._reference, self._weights = task, reference, weights
        self._columns = len(features) + clinical.shape[1]
        covariates = np.arange(len(features), self._columns)
        self._fitted = []
        for member in members:
            at = np.searchsorted(features, member.features)
            own = values.take(at, axis=1)
            at = np.concatenate([at, covariates])
            self._fitted.append(self._fit(member.recipe, at, own, clinical, len(members)))
        if len(members) > 1:
            scale = (2 if task.numeric else _GAP) / max(sum(own.gap for own in self._fitted), 1e-6)
            self._fitted = [own._replace(say=own.say * scale) for own in self._fitted]

    @property
    def is_slow(self) -> bool:
        """Whether a refit for every reference row is more than a refresh can afford."""
        return isinstance(self._fitted[0].refitter, EstimatorRefitter)

    def predict(
        self,
        values: Floats,
        scores: Floats | None,
        clinical: Floats,
        cohorts: Sequence[Rows | None],
    ) -> tuple[Floats, Floats]:
        """Logits (runs, classes), and each column's part in them (runs, classes, columns)."""
        classes = len(self._task.classes) or 1  # a number has one score
        logits = np.zeros((len(values), classes))
        parts = np.zeros((self._columns, len(values), classes))
        for own in self._fitted:
            found, its_parts = own.refitter.predict(own.encode(values, scores, clinical), cohorts)
            logits += own.say * found
            its_parts *= own.say
            parts[own.at] += its_parts.transpose(2, 0, 1)
        return logits, parts.transpose(1, 2, 0)

    def predict_filled(self, values: Floats, clinical: Floats) -> Floats:
        """For a slow classifier: logits from one fit, with the gaps filled."""
        [own] = self._fitted
        assert isinstance(own.refitter, EstimatorRefitter)
        return own.refitter.predict_filled(own.encode(values, None, clinical))

    def _fit(
        self, recipe: Recipe, at: Ints, values: Floats, clinical: Floats, members: int
    ) -> _Fitted:
        labels, scores, weights = self._reference.truth, self._reference.scores, self._weights
        loadings = None
        if recipe.adjusts and scores is not None:
            centre, scale = centre_and_scale(values)
            standard = ((values - centre) / scale).clip(-CLIP, CLIP)
            loadings = loadings_on(scores, standard, labels, weights) * scale
            values = values - scores @ loadings
        if settings_of(self._task).robust:
            scaling = Scaling.robust(values, weights, recipe.limit)
        else:
            scaling = Scaling.plain(values, weights)
        design = scaling.design(values)
        gains = recipe.gains(effect_sizes(design, labels, weights, scaling.scale), scaling.scale)
        free = recipe.c * max(_COVARIATE_SHARE * len(gains), 1) if members > 1 else 1.0
        design = np.hstack([design * gains, clinical.clip(-CLIP, CLIP) * free**0.5])
        refitter = refitter_for(self._task, design, labels, weights)
        fitted = _Fitted(at, loadings, scaling, gains, free**0.5, refitter)
        if members == 1:
            return fitted
        return _with_unit_scatter(fitted, design, self._reference, weights)


def _with_unit_scatter(
    fitted: _Fitted, design: Floats, reference: Levelled, weights: Floats
) -> _Fitted:
    """Each refit brings the same noise to the average, so one that separates better says more."""
    labels = reference.labels
    classes = range(labels.max() + 1)
    rows = np.concatenate(
        [spaced(np.flatnonzero(labels == k), _SCALED_ON // len(classes)) for k in classes]
    )
    logits = fitted.refitter.predict(design[rows], [None] * len(rows))[0]
    if reference.ranks:
        gap, scatter = _along(logits, reference.truth[rows], weights[rows])
    else:
        gap, scatter = separation(logits, labels[rows], weights[rows])[1:]
    # Rows that are fitted perfectly are no proof of a refit without noise.
    say = 1 / np.sqrt(scatter + (gap / 10) ** 2 + 1e-12)
    return fitted._replace(say=float(say), gap=float(say * gap))


def _along(scores: Floats, truth: Truth, weights: Floats) -> tuple[float, float]:
    """How far scores move over two standard deviations of a number, and their scatter."""
    residuals = (scores - explained(scores, truth, weights)[1])[:, 0]
    gap = 2 * slope_of(scores[:, 0], truth, weights)
    return gap, float(np.average(residuals**2, weights=weights))
