"""Qualifying a site and instrument under one model, without a refresh, and losing that standing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from math import comb
from typing import NamedTuple

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.folds import FOLDS
from adaptms.domain.outcome import NoCall, Outcome, ReasonCode
from adaptms.domain.result import ResultBrief
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.standing import Basis, Drift, Origin, SiteStanding, origin_of
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Truth
from adaptms.method.factors import class_means
from adaptms.method.model import Model
from adaptms.method.origins import fitting_origins
from adaptms.method.pipeline import Pipeline
from adaptms.method.prediction import calibrate
from adaptms.method.profile import shifts_from
from adaptms.method.quality import check_quality, wrong_kind
from adaptms.method.robust import CLIP, centre_and_scale, observed_mean
from adaptms.method.site_effects import SiteEffect, Yardstick
from adaptms.method.sites import Offsets, SiteOffsets, estimate

_RECENT_RUNS, _FEWEST_RUNS = 20, 10
_RECENT_LABELS = 40  # per class
_DRIFT_LEVEL = 0.005  # low, since the test is made again with every label
_SLACK = 1.5  # times `alpha`: how often an honest site's intervals may miss
_AS_THEY_ARE = SiteEffect([])  # stands for the effect of runs that are to get no other offsets


class InForce(NamedTuple):
    values: Floats  # to subtract from each of the model's proteins
    effect: SiteEffect | None


def in_force(
    offsets: SiteOffsets, sample: Sample, model: Model, pipeline: Pipeline
) -> InForce | None:
    """What a site's calibration does to one sample; None if the model's own knowledge stands."""
    index = offsets.set_for(sample.id, sample.subject, sample.relatives)
    if (yardstick := pipeline.yardstick) is None:
        return InForce(offsets.of(model.catalogue, index), None)
    if offsets.model_id == model.id:
        # A member's label has trained the pipelines that scored the calibration's other runs.
        if (
            pipeline is not model.pipelines[0]
            and pipeline.settings.learns_sites
            and offsets.basis == "labelled"
        ):
            return None
    elif offsets.model_id or offsets.drift:
        if not offsets.supersedes:
            return None
        index = None
    elif _is_qualified(origin_of(sample.metadata), pipeline):
        return None
    return InForce(offsets.of(model.catalogue, index), _effect(offsets, index, yardstick))


def standing(
    model: Model, origin: Origin, offsets: SiteOffsets | None = None
) -> SiteStanding | None:
    """Of a typical new run from there. A model of format 1 knows no standings."""
    pipeline = model.pipelines[0]
    nobody = Sample("", "", Measurement([], np.empty(0)), origin._asdict())
    if offsets and (found := in_force(offsets, nobody, model, pipeline)):
        effect = found.effect
    else:
        effect = pipeline.effect_of(min(fitting_origins(origin, model.table.origins), default=-1))
    return effect.standing(origin) if effect else None


def qualify(
    model: Model,
    runs: Sequence[Sample],
    *,
    basis: Basis = "labelled",
    comparators: Sequence[Sample] = (),
    supersedes: bool = False,
) -> SiteOffsets:
    """A calibration of one origin for this model, from all of its runs that suit the basis.

    Each run is compared with its like, so that the case mix does not matter: its own class in the
    reference (`labelled`), the same subject among `comparators` (`bridging`), or all of them, which
    are runs of the same pool (`qc`). Failed runs are left out.
    """
    if (yardstick := model.pipelines[0].yardstick) is None:
        raise InputError("the model has no held-out scores to measure a site by: refresh the task")
    if basis == "labelled":
        site = _Site.of(model, [s for s in runs if model.task.class_of(s.metadata) is not None])
        proteins, sets = _from_labels(site, yardstick)
    else:
        site, there = _paired(model, runs, comparators, basis)
        proteins, sets = _from_pairs(site, there, basis, yardstick)
    names = [model.proteins[i] for i in proteins]
    return SiteOffsets(basis, len(site.samples), names, sets, model.id, supersedes)


def find_drift(task: Task, results: Sequence[tuple[Outcome, float | None]]) -> Drift | None:
    """From one origin's outcomes, oldest first, each with its class or number, if known."""
    unlike = [
        outcome.standing.unlike if outcome.standing else True
        for outcome, _ in results
        if outcome.reason_code == ReasonCode.FAR_FROM_REFERENCE
        or (outcome.standing and not outcome.standing.lacking)
    ][-_RECENT_RUNS:]
    if len(unlike) >= _FEWEST_RUNS and 2 * sum(unlike) >= len(unlike):
        return Drift.RUNS
    groups, rate = len(task.classes) or 1, task.alpha * (_SLACK if task.numeric else 1)
    for index in range(groups):
        errors = [
            is_wrong(task, outcome, truth)
            for outcome, truth in results
            if truth is not None and (outcome.estimate or (truth == index and outcome.call))
        ][-_RECENT_LABELS:]
        if _chance_of_at_least(sum(errors), len(errors), min(rate, 1)) < _DRIFT_LEVEL / groups:
            return Drift.ERRORS
    return None


def _chance_of_at_least(count: int, tries: int, rate: float) -> float:
    counts = range(count, tries + 1)
    return sum(comb(tries, k) * rate**k * (1 - rate) ** (tries - k) for k in counts)


def is_wrong(task: Task, said: Outcome | ResultBrief, truth: float) -> bool:
    """Whether it was called, and as another class or with an interval that misses the number."""
    if said.status != "called":
        return False
    return (
        not said.estimate.holds(truth) if said.estimate else said.call != task.classes[int(truth)]
    )


def _is_qualified(origin: Origin, pipeline: Pipeline) -> bool:
    """By the model itself. Runs that state no origin are calibrated by whoever knows better."""
    origins = pipeline.table.origins
    if not (pipeline.settings.learns_sites and any(origin) and origin in origins):
        return False
    return not pipeline.effects[origins.index(origin)].lacking


def _effect(offsets: SiteOffsets, index: int | None, yardstick: Yardstick) -> SiteEffect:
    if index is None:
        return replace(yardstick.unseen, drift=offsets.drift)
    no_difference = np.zeros((1, len(yardstick.means)))
    unmeasured = yardstick.from_pairs(no_difference, offsets.basis, offsets.runs)
    return offsets.sets[index].effect or unmeasured


class _Site(NamedTuple):
    """Usable runs, laid out on a model's proteins."""

    model: Model
    samples: list[Sample]
    values: Floats

    @classmethod
    def of(cls, model: Model, samples: Sequence[Sample]) -> "_Site":
        pipeline = model.pipelines[0]
        samples = [
            sample
            for sample in sorted(samples, key=lambda sample: sample.measurement.hash)
            if not wrong_kind(sample, model) and isinstance(model.pipeline_for(sample), Pipeline)
        ]
        usable, values = [], np.empty((0, len(model.proteins)))
        if samples:
            values = np.array([model.catalogue.locate(s.measurement).logs for s in samples])
            runs = pipeline.intersect(values, [sample.metadata for sample in samples])
            # Distance and loading are what a calibration is for.
            mendable = (run._replace(distance=0, shift=0) for run in runs.measures)
            usable = [not check_quality(run, pipeline, model.quantity) for run in mendable]
        if not any(usable):
            raise InputError(
                "there is no usable run to calibrate from: each lacks its label or its pair, has "
                "failed, or is of another quantity or biofluid"
            )
        return cls(model, list(compress(samples, usable)), values[usable])

    def less(self, proteins: Ints, shift: float, offsets: list[float]) -> "_Site":
        values = self.values - shift
        values[:, proteins] -= offsets
        return self._replace(values=values)

    def score(self) -> tuple[Floats, Floats]:
        """Calibrated logits and distances, each by a pipeline that never saw the subject."""
        routes: dict[Pipeline | NoCall, list[int]] = defaultdict(list)
        for i, sample in enumerate(self.samples):
            routes[self.model.pipeline_for(sample)].append(i)
        logits = np.empty((len(self.samples), len(self.model.task.classes) or 1))
        distances = np.empty(len(logits))
        for pipeline, index in routes.items():
            assert isinstance(pipeline, Pipeline)
            metadata = [self.samples[i].metadata for i in index]
            runs = pipeline.intersect(self.values[index], metadata, [_AS_THEY_ARE] * len(index))
            logits[index] = calibrate(pipeline, *pipeline.logits(runs))
            distances[index] = runs.comparison.distance
        return logits, distances


def _proteins(model: Model) -> tuple[Ints, Ints]:
    """Those that scoring reads, and the anchors' places among them."""
    anchors = model.pipelines[0].profile.anchors
    return model.proteins_read, np.searchsorted(model.proteins_read, anchors)


def _from_labels(site: _Site, yardstick: Yardstick) -> tuple[Ints, list[Offsets]]:
    """One set from all subjects, and one without each fold of them."""
    model, (proteins, anchors) = site.model, _proteins(site.model)
    expected, noise = _expected(model, proteins, anchors)
    labels = np.array([model.task.truth_of(sample.metadata) for sample in site.samples])
    if ranks := model.pipelines[0].ranks:
        labels = ranks.score(labels).clip(-CLIP, CLIP)
    gaps = site.values[:, proteins] - _like(model.pipelines[0], expected, labels)
    subjects = [sample.subject for sample in site.samples]
    numbers = {subject: i for i, subject in enumerate(dict.fromkeys(subjects))}
    subject_of = np.array([numbers[own] for own in subjects])
    shares = 1 / np.bincount(subject_of)[subject_of]
    sets = []
    for fold in range(-1, min(FOLDS, len(numbers))):
        kept = subject_of % FOLDS != fold
        shift, values, effect = 0.0, [0.0] * len(proteins), yardstick.unseen
        if kept.any():
            shift, values = estimate(gaps[kept], anchors, shares[kept], noise)
            logits, distances = site.less(proteins, shift, values).score()
            evidence = logits[kept], labels[kept], shares[kept], distances[kept]
            effect = yardstick.from_labels(*evidence, len(set(subject_of[kept])))
        left_out = list(compress(site.samples, ~kept))
        ids, names = [s.id for s in left_out], list(dict.fromkeys(s.subject for s in left_out))
        sets.append(Offsets(shift, values, ids, names, effect))
    return proteins, sets


def _like(pipeline: Pipeline, means: Floats, labels: Truth) -> Floats:
    """Each label's class's `means`; for a number, its place on the line through the two halves'."""
    if not pipeline.ranks:
        return np.asarray(means[labels])
    reference = pipeline.reference
    shares = pipeline.table.shares[reference.rows]
    [[low], [high]] = class_means(reference.truth[:, None], reference.labels, shares)
    return np.asarray(means[0] + np.outer((labels - low) / (high - low), means[1] - means[0]))


def _expected(model: Model, proteins: Ints, anchors: Ints) -> tuple[Floats, Floats]:
    """Each class's mean of the proteins in the reference, and their variance within a class."""
    pipeline = model.pipelines[0]
    profile, reference = pipeline.profile, pipeline.reference
    means, noise = np.full((model.table.classes, len(proteins)), np.nan), np.ones(len(proteins))
    means[:, anchors] = profile.centre + profile.scale * profile.class_centres
    noise[anchors] = profile.scale**2
    stored = model.table.column[proteins] >= 0
    values, labels = reference.values(proteins[stored]), reference.labels
    found = class_means(values, labels, model.table.shares[reference.rows])
    means[:, stored] = np.where(found == 0, np.nan, found)  # no row of the class has the protein
    noise[stored] = centre_and_scale(values - means[:, stored][labels])[1] ** 2
    return means, noise


def _source(run: Sample, basis: Basis) -> str:
    return run.subject if basis == "bridging" else "pool"


def _paired(
    model: Model, runs: Sequence[Sample], comparators: Sequence[Sample], basis: Basis
) -> tuple[_Site, _Site]:
    """The site's runs that have a comparator, and the comparators on the reference's scale."""
    there = _Site.of(model, comparators)
    known = model.pipelines[0].intersect(there.values, [s.metadata for s in there.samples])
    trusted = [bool(effect and not effect.lacking) for effect in known.effects]
    if not any(trusted):
        raise InputError(f"{basis} calibration needs its runs from a site that is qualified")
    there = _Site(model, list(compress(there.samples, trusted)), known.values[trusted])
    sources = {_source(run, basis) for run in there.samples}
    return _Site.of(model, [run for run in runs if _source(run, basis) in sources]), there


def _from_pairs(
    site: _Site, there: _Site, basis: Basis, yardstick: Yardstick
) -> tuple[Ints, list[Offsets]]:
    proteins, anchors = _proteins(site.model)
    ours, theirs = ([_source(run, basis) for run in own.samples] for own in (site, there))
    pairs = 1.0 * np.equal.outer(ours, theirs)
    values = there.values[:, proteins]
    shifts = shifts_from(site.model.pipelines[0].profile.centre, values[:, anchors])
    values = values - (shifts - shifts.mean())[:, None]
    expected = np.where(pairs @ np.isfinite(values), observed_mean(values, pairs), np.nan)
    gaps = site.values[:, proteins] - expected
    shift, offsets = estimate(gaps, anchors, np.ones(len(gaps)), None)
    differences = site.less(proteins, shift, offsets).score()[0]
    differences -= observed_mean(there.score()[0], pairs)
    count = len(set(ours)) if basis == "bridging" else len(ours)
    effect = yardstick.from_pairs(differences, basis, count)
    return proteins, [Offsets(shift, offsets, [], [], effect)]
