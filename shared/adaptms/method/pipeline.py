"""A pipeline: everything learnt from one set of reference rows, and the refit that uses it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.standing import Origin, origin_of
from adaptms.domain.summary import RecipeSummary
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.method.calibration import Calibrator
from adaptms.method.covariates import ClinicalFeatures
from adaptms.method.ensemble import Ensemble, Member
from adaptms.method.factors import Factors
from adaptms.method.levelled import Levelled
from adaptms.method.matching import Cohort, Matcher
from adaptms.method.origins import fitting_origins
from adaptms.method.profile import Profile
from adaptms.method.ranks import Ranks
from adaptms.method.refit import Rows
from adaptms.method.runs import Runs
from adaptms.method.selection import select_members
from adaptms.method.settings import Settings, classifier_of, settings_of
from adaptms.method.site_effects import SiteEffect, Yardstick
from adaptms.method.table import Table

_MIN_TO_RESELECT = 5  # subjects per class
_UNSTATED = Origin()
_MOST_TRIED = 10  # origins, the largest, for a run that does not state its own


class Refit(NamedTuple):
    """One sample under the classifiers refitted for it."""

    pipeline: "Pipeline"  # the cohort's own, where features were reselected
    values: Floats  # of its features, normalised
    logits: Floats  # per class, for equal priors, before calibration
    parts: Floats  # (classes, features and then covariates): each one's part in the logits


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A model of format 1 has one member, and none of the fields from `factors` on."""

    task: Task
    table: Table
    rows: Ints
    profile: Profile
    shifts: Floats  # per row, subtracted from its values; zero without normalisation
    members: list[Member]
    imputed: Floats | None  # the gaps of rows x features, if the method imputes
    calibration: Calibrator
    matched_calibration: Calibrator | None = None  # smaller cohorts give smaller logits
    factors: Factors | None = None
    scores: Floats | None = None  # (rows, factors)
    offsets: Floats | None = None  # (the table's origins, proteins); None for a single origin
    yardstick: Yardstick | None = None
    effects: Sequence[SiteEffect] = ()  # of the table's origins
    ranks: Ranks | None = None  # of a numeric task, whose "logits" are one normal score

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.task)

    @property
    def at_chance(self) -> bool:
        return (self.matched_calibration or self.calibration).at_chance

    @property
    def discounts(self) -> bool:
        return self.settings.discounts_distance and self.profile.normalises

    @cached_property
    def reference(self) -> Levelled:
        return Levelled(self.table, self.rows, self.shifts, self.offsets, self.scores, self.ranks)

    @cached_property
    def features(self) -> Ints:
        """The feature list: the proteins of any member, ascending."""
        return np.unique(np.concatenate([member.features for member in self.members]))

    @property
    def stability(self) -> Floats:
        """Per feature, the share of all members' subsets that chose it."""
        stability = np.zeros(len(self.features))
        for member in self.members:
            stability[np.searchsorted(self.features, member.features)] += member.stability
        return stability / len(self.members)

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

    @cached_property
    def recipe_summary(self) -> RecipeSummary:
        task, first = self.task, self.members[0].recipe
        return RecipeSummary(
            method=task.method,
            selector="panel" if task.panel else "correlation" if task.numeric else task.selector,
            classifier=classifier_of(task),
            top=first.top,
            c=first.c,
            weighting=first.weighting,
            refits=len(self.members),
            factors=0 if self.scores is None else self.scores.shape[1],
        )

    def version(self, proteins: Sequence[str]) -> str:
        """A hash of the feature list."""
        names = "\n".join([proteins[i] for i in self.features.tolist()])
        return hashlib.sha256(names.encode()).hexdigest()[:16]

    def shift_of(self, runs: Runs) -> Floats:
        """What normalisation subtracts from each run."""
        return runs.comparison.shift * self.settings.normalises

    def intersect(
        self,
        values: Floats,
        metadata: Sequence[Metadata],
        calibrated: Sequence[SiteEffect | None] = (),
    ) -> Runs:
        """Runs, (runs, the model's proteins) in log10, against the feature list and profile.

        A run gets its origin's offsets and effect, unless it comes `calibrated` by others.
        """
        effects = list(calibrated or [None] * len(values))
        if self.offsets is not None:
            values = values.astype(float)
        if self.offsets is not None or self.yardstick:
            waiting: dict[Origin, list[int]] = defaultdict(list)
            for i, known in enumerate(metadata):
                if effects[i] is None:
                    waiting[origin_of(known) if known else _UNSTATED].append(i)
            for origin, index in waiting.items():
                for i, code in zip(index, self._codes(origin, values, index), strict=True):
                    effects[i] = self.effect_of(code)
                    if code > 0 and self.offsets is not None:
                        values[i] -= self.offsets[code]
        anchors = values.take(self.profile.anchors, axis=1).astype(float, copy=False)
        missing = np.isnan(values.take(self.features, axis=1)).mean(axis=1)
        return Runs(values, metadata, self.profile.compare(anchors), missing, effects)

    def effect_of(self, code: int) -> SiteEffect | None:
        """Of one of the table's origins or, for -1, of any other."""
        if not self.yardstick:
            return None
        return self.effects[code] if code >= 0 else self.yardstick.unseen

    def calibration_for(self, cohort: Cohort) -> Calibrator:
        return (cohort.matched and self.matched_calibration) or self.calibration

    def refit(self, runs: Runs, cohorts: Sequence[Cohort]) -> list[Refit]:
        """For each run, fit the classifiers on its cohort over the features it has, and predict."""
        if cohorts and not self.task.reselect:
            return self.refit_on(runs, [self._rows_of(cohort) for cohort in cohorts])
        refits = []
        for i, cohort in enumerate(cohorts):
            own = self._reselected(cohort, runs.values[i])
            refits += own.refit_on(runs.take([i]), [self._rows_of(cohort) if own is self else None])
        return refits

    def logits(self, runs: Runs, *, matched: bool = True) -> tuple[Floats, list[Cohort]]:
        """Before calibration, for learning from. A slow classifier is fitted once for them all."""
        if self._ensemble.is_slow:
            raw = self._ensemble.predict_filled(self._values(runs), self._clinical(runs))
            logits = (raw - self._prior(None)) * self._discount(runs)[:, None]
            return logits, [self.matcher.match({})] * len(logits)
        cohorts = [self.matcher.match(known if matched else {}) for known in runs.metadata]
        return np.array([refit.logits for refit in self.refit(runs, cohorts)]), cohorts

    def _codes(self, origin: Origin, values: Floats, index: list[int]) -> list[int]:
        """For runs that state this much, the nearest of the origins that fit; -1 without one."""
        codes = fitting_origins(origin, self.table.origins)[:_MOST_TRIED] or [-1]
        if len(codes) == 1 or self.offsets is None:
            return codes[:1] * len(index)
        anchors = self.profile.anchors
        own, offsets = values[index][:, anchors], self.offsets[codes][:, anchors]
        distances = [self.profile.compare(own - offset).distance for offset in offsets]
        nearest = np.array(codes)[np.argmin(distances, axis=0)]
        if self.yardstick:  # runs that are like none all get the same offsets, and keep their order
            usual = np.array([self.effects[code].distance for code in nearest])
            nearest[np.min(distances, axis=0) > self.yardstick.unlike * usual] = codes[0]
        return list(map(int, nearest))

    @cached_property
    def _ensemble(self) -> Ensemble:
        values = self.reference.values(self.features)
        if self.imputed is not None:
            values[np.isnan(values)] = self.imputed
        weights, clinical = self._weights(self.rows, overlap=True), self.clinical.design
        return Ensemble(
            self.task, self.members, self.reference, weights, self.features, values, clinical
        )

    def _values(self, runs: Runs) -> Floats:
        return runs.values.take(self.features, axis=1) - self.shift_of(runs)[:, None]

    def _clinical(self, runs: Runs) -> Floats:
        if not self.clinical.names:
            return np.empty((len(runs.values), 0))
        return np.array([self.clinical.encode(known) for known in runs.metadata])

    def refit_on(self, runs: Runs, cohorts: Sequence[Rows | None]) -> list[Refit]:
        """As `refit`, with this feature list. None stands for all rows."""
        values, scores = self._values(runs), None
        if self.factors:
            anchors = runs.values.take(self.profile.anchors, axis=1) - self.shift_of(runs)[:, None]
            scores = self.factors.scores(self.profile.standardise(anchors))
        logits, parts = self._ensemble.predict(values, scores, self._clinical(runs), cohorts)
        if not self.settings.balanced:
            logits -= [self._prior(cohort) for cohort in cohorts]
        discount = self._discount(runs)[:, None]
        logits *= discount
        parts *= discount[:, None]
        return [Refit(self, *own) for own in zip(values, logits, parts, strict=True)]

    def _discount(self, runs: Runs) -> Floats:
        """A run twice as far from the reference as usual is twice as noisy: halve its logits."""
        if not self.discounts:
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
        # What is a nuisance in the whole reference may be the disease within this cohort.
        own = replace(self.reference, scores=None).take(cohort.index)
        measured = self.table.pool[np.isfinite(values[self.table.pool])]
        too_small = self.table.count_subjects(own.rows).min() < _MIN_TO_RESELECT
        if not cohort.matched or too_small:
            return self
        recipes = [member.recipe for member in self.members]
        if not (members := select_members(self.task, own, measured, recipes)):
            return self
        return replace(
            self,
            rows=own.rows,
            shifts=own.shifts,
            members=members,
            imputed=None,
            factors=None,
            scores=None,
        )
