"""What accuracy depends on: the pipeline, the reference's size, the features, the gaps."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import compress, product

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.task import Task
from adaptms.evaluation.conventional import XGBOOST
from adaptms.evaluation.designs import Split
from adaptms.evaluation.predictions import measure
from adaptms.evaluation.runner import Runner, Scored, Scorer, Training
from adaptms.evaluation.subjects import draw_subjects
from adaptms.evaluation.summary import (
    ByFeatures,
    ByRemoved,
    BySubjects,
    Experiments,
    GridCell,
    Prediction,
)
from adaptms.method.qualifying import qualify
from adaptms.method.settings import classifier_of

_SIZES = 5
_MODELS_PER_SIZE = 5
_TOPS = (2, 5, 10, 20, 50, 100)
_REMOVED = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
TEST_SUBJECTS = 500  # enough for a smooth curve, and each is scored many times
# A forest is grown afresh for each sample, so the grid makes do with part of a large study.
GRID_TRAINING_SUBJECTS, GRID_TEST_SUBJECTS = 200, 60


def has_xgboost() -> bool:
    return find_spec("xgboost") is not None


def comparisons(task: Task, *only: str) -> dict[str, Scorer]:
    """The task as it is defined, then what it is compared with: everything, or `only` these."""
    methods, fixed = (task.method, "auto", "paper"), ("fixed_panel", *XGBOOST * has_xgboost())
    pipelines: dict[str, Scorer] = {m: partial(Training.adaptive, method=m) for m in methods}
    pipelines |= {name: partial(Training.fixed, name=name) for name in fixed}
    return {n: one for n, one in pipelines.items() if not only or n in (task.method, *only)}


def site_calibration(
    runner: Runner, splits: Sequence[Split], runs: int, draws: int
) -> tuple[list[Prediction], list[str]]:
    """Each test set is qualified, as in the hub, by `runs` labelled runs, whose subjects leave it.

    Also returns why any draw of runs could not calibrate.
    """
    rng, refusals = np.random.default_rng(runner.seed), set()

    def calibrated(training: Training, test: list[Sample]) -> Scored:
        drawn = (test[row] for row in draw_subjects(test, runner.task, runs, rng))
        given = list({sample.subject: sample for sample in drawn}.values())  # a run of each
        try:
            offsets = qualify(training.model(), given)
        except InputError as error:
            refusals.add(f"A site calibration was refused: {error}.")
            return []
        excluded = {sample.subject for sample in given}
        return training.adaptive([s for s in test if s.subject not in excluded], offsets)

    # Worth measuring only where as many subjects are left to test.
    large = [
        s for s in splits if len({x.subject for x in s.test}) >= 2 * runs and not runner.lacks(s)
    ]
    found = runner.run("Site calibration", large, dict.fromkeys(range(draws), calibrated), jobs=1)
    repeats = [p.model_copy(update={"repeat": k}) for k, part in found.items() for p in part]
    return repeats, sorted(refusals)


def run_experiments(runner: Runner, splits: Sequence[Split]) -> Experiments:
    splits = fewer_tested(runner, splits, TEST_SUBJECTS)
    return Experiments(
        learning_curve=learning_curve(runner, splits),
        features=[] if runner.task.panel else features(runner, splits),
        missingness=missingness(runner, splits),
        grid=grid(runner, splits),
    )


def learning_curve(runner: Runner, splits: Sequence[Split]) -> dict[str, list[BySubjects]]:
    """Pipeline -> accuracy with ever more of the training subjects, drawn at random."""
    task, rng = runner.task, np.random.default_rng(runner.seed)
    members = {(sample.subject, task.class_of(sample.metadata)) for sample in runner.samples}
    rarest = min(Counter(index for _, index in members).values()) / len(dict(members))
    most = min(len({runner.samples[row].subject for row in split.train}) for split in splits)
    fewest = min(math.ceil((task.min_per_class + 1) / rarest), most)
    pipelines = comparisons(task, "xgboost_imputed")
    points: dict[str, list[BySubjects]] = {name: [] for name in pipelines}
    for size in np.unique(np.geomspace(fewest, most, _SIZES).round().astype(int)).tolist():
        repeats = 1 if size == most else math.ceil(_MODELS_PER_SIZE / len(splits))
        smaller = [
            replace(_fewer_trained(runner, split, size, rng), repeat=repeat)
            for repeat, split in product(range(repeats), splits)
        ]
        found = runner.run(f"Learning curve, {size} subjects", smaller, pipelines)
        for name in pipelines:
            points[name].append(measure(BySubjects, found[name], task, subjects=size))
    return points


def features(runner: Runner, splits: Sequence[Split]) -> list[ByFeatures]:
    """Accuracy as the feature list grows, by the median number of proteins that a refit used."""
    pipelines = {top: partial(Training.adaptive, top=top) for top in _TOPS}
    return [
        measure(ByFeatures, found, runner.task, top=top, features_used=np.median(used))
        for top, found in runner.run("Size of the feature list", splits, pipelines).items()
        if (used := [p.features_used for p in found if p.probabilities])
    ]


def missingness(runner: Runner, splits: Sequence[Split]) -> dict[str, list[ByRemoved]]:
    """Pipeline -> accuracy when each tested run loses a further share of its proteins."""
    task = runner.task
    compared = comparisons(task, "fixed_panel", "xgboost_native")

    def thinned(name: str, share: float, training: Training, test: list[Sample]) -> Scored:
        rng = np.random.default_rng(training.seed)  # every pipeline loses the same proteins
        return compared[name](training, [_drop_proteins(sample, share, rng) for sample in test])

    pipelines = {key: partial(thinned, *key) for key in product(compared, _REMOVED)}
    found = runner.run("Missing proteins", splits, pipelines)
    return {
        name: [measure(ByRemoved, found[name, r], task, removed=r) for r in _REMOVED]
        for name in compared
    }


def grid(runner: Runner, splits: Sequence[Split]) -> list[GridCell]:
    """The method with each selector and each classifier."""
    task, rng = runner.task, np.random.default_rng(runner.seed)
    # With two classes, ANOVA is the t-test.
    selectors = ["ttest", *["anova"] * (len(task.classes) > 2), "forest"]
    classifiers = [classifier_of(task.model_copy(update={"classifier": "linear"})), "logistic"]
    classifiers += ["forest", *["xgboost"] * has_xgboost()]
    cells = product(
        [task.selector] if task.panel else dict.fromkeys([*selectors, task.selector]),
        dict.fromkeys([*classifiers, classifier_of(task)]),
    )
    pipelines = {cell: partial(_cell, *cell) for cell in cells}
    smaller = [
        _fewer_trained(runner, split, GRID_TRAINING_SUBJECTS, rng, even=True)
        for split in fewer_tested(runner, splits, GRID_TEST_SUBJECTS)
    ]
    found = runner.run("Selectors and classifiers", smaller, pipelines)
    return [measure(GridCell, found[s, c], task, selector=s, classifier=c) for s, c in pipelines]


def fewer_tested(runner: Runner, splits: Sequence[Split], subjects: int) -> list[Split]:
    """The same splits, with about so many tested subjects in all if they have more."""
    rng = np.random.default_rng(runner.seed)
    sizes, smaller = [len({sample.subject for sample in split.test}) for split in splits], []
    for split, size in zip(splits, sizes, strict=True):
        count = math.ceil(subjects * size / sum(sizes))
        rows = np.sort(draw_subjects(split.test, runner.task, count, rng, even=True))
        smaller.append(replace(split, test=[split.test[row] for row in rows]))
    return smaller


def _cell(selector: str, classifier: str, training: Training, test: list[Sample]) -> Scored:
    """A selector's list is built once and shared by the slow classifiers: a forest's takes long."""
    if classifier in ("linear", "logistic"):
        return training.adaptive(test, selector=selector, classifier=classifier)
    panel = training.feature_list(selector=selector)
    return training.adaptive(test, panel=panel, classifier=classifier)


def _fewer_trained(
    runner: Runner, split: Split, subjects: int, rng: np.random.Generator, even: bool = False
) -> Split:
    train = [runner.samples[row] for row in split.train]
    kept = draw_subjects(train, runner.task, subjects, rng, even)
    return replace(split, train=split.train[np.sort(kept)])


def _drop_proteins(sample: Sample, share: float, rng: np.random.Generator) -> Sample:
    whole = sample.measurement
    kept = rng.random(whole.depth) >= share
    proteins = list(compress(whole.proteins, kept.tolist()))
    return replace(sample, measurement=Measurement(proteins, whole.values[kept], whole.quantity))
