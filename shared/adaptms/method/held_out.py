"""What a pipeline learns from its rows' out-of-fold scores: how sure to be, and at which site."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptms.domain.types import Floats, Ints
from adaptms.method.calibration import Calibrator
from adaptms.method.estimation import with_intervals
from adaptms.method.logistic import softmax
from adaptms.method.matching import Cohort
from adaptms.method.pipeline import Pipeline
from adaptms.method.prediction import allow_for_sites, calibrate
from adaptms.method.robust import spaced
from adaptms.method.ruler import Ruler
from adaptms.method.runs import BATCH, Runs
from adaptms.method.site_effects import SiteEffect, Yardstick

_TESTED = 80  # rows per fold, class and origin: enough to calibrate on
# In typical distances. Among rows that state no site, the far ones may well be from another.
_FURTHEST, _FURTHEST_UNSTATED = 3.0, 2.0


class Scores(NamedTuple):
    """Of reference rows, by a pipeline that has not seen them."""

    rows: Ints
    logits: Floats  # before calibration
    cohorts: list[Cohort]
    distances: Floats

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        rows, logits, cohorts, distances = zip(*parts, strict=True)
        flat = [cohort for own in cohorts for cohort in own]
        return cls(np.concatenate(rows), np.concatenate(logits), flat, np.concatenate(distances))


class Fold(NamedTuple):
    """One fold's rows, scored for a pipeline's calibration."""

    whole: Scores  # by refits on all rows
    matched: Scores  # by refits on their cohorts
    at_site: Scores  # the same, less the site offsets of the pipeline that is being calibrated


def score_fold(inner: Pipeline, rows: Ints, outer: Pipeline) -> Fold:
    """`inner` has learnt from the rows of `outer` without `rows`."""
    table = inner.table
    cells = table.origin_codes[rows] * table.classes + table.labels[rows]
    rows = np.concatenate([spaced(rows[cells == cell], _TESTED) for cell in np.unique(cells)])
    whole = _score(inner, rows, matched=False)
    matched = _score(inner, rows) if inner.matcher.is_active else whole
    # A site's effect is what its runs will still show once its final offsets are taken out.
    at_site = matched if outer.offsets is None else _score(inner, rows, offsets=outer.offsets)
    return Fold(whole, matched, at_site)


def calibrated(pipeline: Pipeline, folds: Sequence[Fold]) -> Pipeline:
    """With too few rows for folds, no class is ever ruled out."""
    task, table = pipeline.task, pipeline.table
    if not folds:
        return pipeline
    whole, matched, at_site = map(Scores.join, zip(*folds, strict=True))
    rows = whole.rows
    if table.count_subjects(rows).min() == 0:
        return pipeline
    pipeline = replace(pipeline, calibration=_calibrator(pipeline, whole))
    if any(cohort.matched for cohort in matched.cohorts):
        pipeline = replace(pipeline, matched_calibration=_calibrator(pipeline, matched))
    logits = calibrate(pipeline, matched.logits, matched.cohorts)
    weights = table.subject_shares(rows) if task.numeric else table.weights(rows, overlap=True)
    yardstick = (Ruler if task.numeric else Yardstick).fit(
        logits,
        pipeline.reference.truth_of(rows),
        weights,
        matched.distances,
        discounted=pipeline.discounts,
        furthest=_FURTHEST if all(map(any, table.origins)) else _FURTHEST_UNSTATED,
    )
    effects = list(_effects(pipeline, yardstick, at_site))
    return replace(pipeline, yardstick=yardstick, effects=effects)


def answers(pipeline: Pipeline, rows: Ints) -> Floats:
    """As the rows would be scored: probabilities at equal priors, or estimates with intervals."""
    found: list[Floats] = [np.empty((0, pipeline.task.answer_size))]
    for runs in _batches(pipeline, rows):
        logits, cohorts = pipeline.logits(runs)
        if ranks := pipeline.ranks:
            found.append(ranks.number(with_intervals(pipeline, runs, logits, cohorts).scores))
        else:
            logits = calibrate(pipeline, logits, cohorts)
            found.append(softmax(allow_for_sites(pipeline, runs, logits).logits))
    return np.concatenate(found)


def _calibrator(pipeline: Pipeline, scores: Scores) -> Calibrator:
    table, rows, alpha = pipeline.table, scores.rows, pipeline.task.alpha
    if pipeline.ranks:
        truth, shares = pipeline.reference.truth_of(rows), table.subject_shares(rows)
        return Calibrator.of_numbers(scores.logits[:, 0], truth, shares, pipeline.ranks, alpha)
    return Calibrator.fit(table, rows, scores.logits, alpha, rescale=pipeline.settings.rescales)


def _effects(pipeline: Pipeline, yardstick: Yardstick, scores: Scores) -> Iterator[SiteEffect]:
    table, rows = pipeline.table, scores.rows
    logits = calibrate(pipeline, scores.logits, scores.cohorts)
    codes, origins = table.origin_codes[pipeline.rows], table.origin_codes[rows]
    confounded = table.is_confounded(pipeline.rows)
    for code in range(len(table.origins)):
        subjects = len(np.unique(table.subjects[pipeline.rows[codes == code]]))
        if len(table.origins) == 1:
            yield yardstick.home(subjects)
            continue
        own = (origins == code) & (not confounded)
        labels, shares = pipeline.reference.truth_of(rows[own]), table.subject_shares(rows[own])
        evidence = logits[own], labels, shares, scores.distances[own]
        yield yardstick.from_labels(*evidence, subjects, float(np.mean(codes == code)))


def _score(
    pipeline: Pipeline, rows: Ints, *, matched: bool = True, offsets: Floats | None = None
) -> Scores:
    parts = [
        Scores(rows[:0], *pipeline.logits(runs, matched=matched), runs.comparison.distance)
        for runs in _batches(pipeline, rows, offsets)
    ]
    return Scores.join(parts)._replace(rows=rows)


def _batches(pipeline: Pipeline, rows: Ints, offsets: Floats | None = None) -> Iterator[Runs]:
    table = pipeline.table
    for first in range(0, len(rows), BATCH):
        some = rows[first : first + BATCH]
        values, metadata = table.values[some], [table.metadata[i] for i in some]
        if offsets is None:
            yield pipeline.intersect(values, metadata)
        else:
            values = values - offsets[table.origin_codes[some].clip(0)]
            yield pipeline.intersect(values, metadata, [SiteEffect([])] * len(some))
