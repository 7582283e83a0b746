"""A pipeline: everything learnt from one set of reference rows, and the refit that uses it."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.summary import RecipeSummary
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.method.calibration import Calibrator
from adaptms.method.classifiers import EstimatorRefitter
from adaptms.method.covariates import ClinicalFeatures
from adaptms.method.matching import Cohort, Matcher
from adaptms.method.profile import Profile
from adaptms.method.recipe import Recipe, Scaling, effect_sizes
from adaptms.method.refit import LogisticRefitter, Rows
from adaptms.method.robust import CLIP
from adaptms.method.runs import Runs
from adaptms.method.selection import rank_proteins
from adaptms.method.settings import Settings, settings_of
from adaptms.method.table import Table

_MIN_TO_RESELECT = 5  # subjects per class


class Refit(NamedTuple):
    """One sample under the classifier refitted for it."""

    pipeline: "Pipeline"  # the cohort's own, where features were reselected
    values: Floats  # of its features, normalised
    logits: Floats  # per class, for equal priors, before calibration
    parts: Floats  # (classes, features and then covariates): each one's part in the logits


class _Learnt(NamedTuple):
    scaling: Scaling
    gains: Floats
    refitter: LogisticRefitter | EstimatorRefitter


@dataclass(frozen=True, eq=False)
class Pipeline:
    task: Task
    table: Table
    rows: Ints
    profile: Profile
    shifts: Floats  # per row, subtracted from its values; zero without normalisation
    recipe: Recipe
    features: Ints  # proteins
    stability: Floats
    imputed: Floats | None  # the gaps of rows x features, if the method imputes
    calibration: Calibrator
    matched_calibration: Calibrator | None = None  # smaller cohorts give smaller logits

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.task)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.task, self.table, self.rows)

    @cached_property
    def clinical(self) -> ClinicalFeatures:
        covariates = [self.table.covariates[name] for name in self.task.covariates]
        return ClinicalFeatures(covariates, self.rows)

    @cached_property
    def usual_share(self) -> float:
        """Of the feature list, measured in a typical reference row."""
        return float(np.median(np.isfinite(self.table.take(self.rows, self.features)).mean(axis=1)))

    def normalised(self, proteins: Ints) -> Floats:
        """The reference rows' values, (rows, proteins)."""
        return self.table.take(self.rows, proteins) - self.shifts[:, None]

    def shift_of(self, runs: Runs) -> Floats:
        """What normalisation subtracts from each run."""
        return runs.comparison.shift * self.settings.normalises

    def intersect(self, values: Floats, metadata: Sequence[Metadata]) -> Runs:
        """Runs, (runs, the model's proteins) in log10, against the feature list and profile."""
        anchors = values.take(self.profile.anchors, axis=1).astype(float, copy=False)
        missing = np.isnan(values.take(self.features, axis=1)).mean(axis=1)
        return Runs(values, metadata, self.profile.compare(anchors), missing)

    def calibration_for(self, cohort: Cohort) -> Calibrator:
        return (cohort.matched and self.matched_calibration) or self.calibration

    def refit(self, runs: Runs, cohorts: Sequence[Cohort]) -> list[Refit]:
        """For each run, fit the classifier on its cohort over the features it has, and predict."""
        if cohorts and not self.task.reselect:
            return self._refit(runs, [self._rows_of(cohort) for cohort in cohorts])
        refits = []
        for i, cohort in enumerate(cohorts):
            own = self._reselected(cohort, runs.values[i])
            refits += own._refit(runs.take([i]), [self._rows_of(cohort) if own is self else None])
        return refits

    def held_out_logits(self, rows: Ints, *, matched: bool) -> tuple[Floats, list[Cohort]]:
        """For reference rows that this pipeline has not seen, scored as samples would be."""
        refitter = self._learnt.refitter
        logits, cohorts = [np.empty((0, self.table.classes))], []
        for first in range(0, len(rows), 256):
            some = rows[first : first + 256]
            runs = self.intersect(self.table.values[some], [self.table.metadata[i] for i in some])
            if isinstance(refitter, EstimatorRefitter):
                own = [self.matcher.match({})] * len(some)
                raw = refitter.predict_filled(self._encode(runs)[1]) - self._prior(None)
                logits.append(raw * self._discount(runs)[:, None])
            else:
                own = [self.matcher.match(known if matched else {}) for known in runs.metadata]
                logits.append(np.array([refit.logits for refit in self.refit(runs, own)]))
            cohorts += own
        return np.concatenate(logits), cohorts

    @cached_property
    def recipe_summary(self) -> RecipeSummary:
        task, selector = self.task, "panel" if self.task.panel else self.task.selector
        return RecipeSummary(
            method=task.method, selector=selector, classifier=task.classifier, **asdict(self.recipe)
        )

    def version(self, proteins: Sequence[str]) -> str:
        """A hash of the feature list."""
        names = "\n".join([proteins[i] for i in self.features.tolist()])
        return hashlib.sha256(names.encode()).hexdigest()[:16]

    @cached_property
    def _learnt(self) -> _Learnt:
        table, labels = self.table, self.table.labels[self.rows]
        weights = self._weights(self.rows, overlap=True)
        values = self.normalised(self.features)
        if self.imputed is not None:
            values[np.isnan(values)] = self.imputed
        scaling = (Scaling.robust if self.settings.robust else Scaling.plain)(values, weights)
        design = scaling.design(values)
        gains = self.recipe.gains(effect_sizes(design, labels, weights, scaling.scale))
        design = np.hstack([design * gains, self.clinical.design.clip(-CLIP, CLIP)])
        problem = design, labels, weights, table.classes
        if self.task.classifier == "logistic":
            return _Learnt(scaling, gains, LogisticRefitter(*problem))
        return _Learnt(scaling, gains, EstimatorRefitter(self.task.classifier, *problem))

    def _encode(self, runs: Runs) -> tuple[Floats, Floats]:
        """The features' normalised values, and the classifier's input."""
        values = runs.values.take(self.features, axis=1) - self.shift_of(runs)[:, None]
        x = self._learnt.scaling.apply(values) * self._learnt.gains
        if self.clinical.names:
            clinical = np.array([self.clinical.encode(known) for known in runs.metadata])
            x = np.hstack([x, clinical.clip(-CLIP, CLIP)])
        return values, x

    def _refit(self, runs: Runs, cohorts: Sequence[Rows | None]) -> list[Refit]:
        values, x = self._encode(runs)
        logits, parts = self._learnt.refitter.predict(x, cohorts)
        if not self.settings.balanced:
            logits -= [self._prior(cohort) for cohort in cohorts]
        discount = self._discount(runs)[:, None]
        logits *= discount
        parts *= discount[:, None]
        return [Refit(self, *own) for own in zip(values, logits, parts, strict=True)]

    def _discount(self, runs: Runs) -> Floats:
        """A run twice as far from the reference as usual is twice as noisy: halve its logits."""
        if not (self.settings.discounts_distance and self.profile.normalises):
            return np.ones(len(runs.values))
        return np.asarray(1 / np.maximum(runs.comparison.distance, 1))

    def _prior(self, cohort: Rows | None) -> Floats:
        """What the class sizes add to the logits of an unweighted fit."""
        if cohort is None:
            return self._whole_prior
        counts = np.log(np.bincount(self.table.labels[self.rows[cohort.at]]))
        return np.asarray((counts - counts.mean()) * (not self.settings.balanced))

    @cached_property
    def _whole_prior(self) -> Floats:
        return self._prior(Rows(np.arange(len(self.rows)), np.ones(len(self.rows))))

    def _rows_of(self, cohort: Cohort) -> Rows | None:
        if not cohort.matched:
            return None
        return Rows(cohort.index, self._weights(self.rows[cohort.index], overlap=False))

    def _weights(self, rows: Ints, *, overlap: bool) -> Floats:
        if self.settings.balanced:
            return self.table.weights(rows, overlap=overlap)
        return np.ones(len(rows))

    def _reselected(self, cohort: Cohort, values: Floats) -> "Pipeline":
        """With features chosen within the cohort from those measured, where it is large enough."""
        rows, shifts = self.rows[cohort.index], self.shifts[cohort.index]
        measured = self.table.pool[np.isfinite(values[self.table.pool])]
        too_small = self.table.count_subjects(rows).min() < _MIN_TO_RESELECT
        if not cohort.matched or too_small or not len(measured):
            return self
        [ranking] = rank_proteins(
            self.task, self.table, rows, shifts, measured, [np.arange(len(rows))], self.recipe.top
        )
        features, stability = ranking.best(self.recipe.top)
        if not len(features):
            return self
        return replace(
            self, rows=rows, shifts=shifts, features=features, stability=stability, imputed=None
        )
