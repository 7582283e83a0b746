"""The ways to split labelled samples into those learnt from and those tested.

No split has a subject on both sides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adaptms.domain.folds import assign_folds
from adaptms.domain.names import category, spellings
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.domain.types import Ints
from adaptms.evaluation.subjects import labels_of


@dataclass(frozen=True, eq=False)
class Split:
    """One model to fit, and the samples to score with it."""

    name: str
    train: Ints  # rows of the study's reference
    test: list[Sample]
    repeat: int = 0  # splits of one repeat are pooled; repeats are averaged


@dataclass(frozen=True, eq=False)
class Design:
    """Splits that together answer one question about accuracy."""

    title: str
    description: str
    splits: list[Split]
    notes: list[str] = field(default_factory=list)


def cross_validation(
    samples: Sequence[Sample], task: Task, folds: int, repeats: int, rng: np.random.Generator
) -> Design:
    """Every sample is tested once in each repeat."""
    splits, subjects = [], [sample.subject for sample in samples]
    labels = labels_of(task, (sample.metadata for sample in samples))
    if task.numeric:  # so that every fold spans the range
        truths = np.array([task.truth_of(sample.metadata) for sample in samples])
        labels = (truths > np.median(truths)).astype(np.intp)
    for repeat in range(repeats):
        fold = assign_folds(subjects, labels, folds, int(rng.integers(2**31)))
        for k in np.unique(fold):
            test = [samples[row] for row in np.flatnonzero(fold == k).tolist()]
            splits.append(Split(f"fold {k + 1}", np.flatnonzero(fold != k), test, repeat))
    times = "once" if repeats == 1 else f"{repeats} times"
    description = f"{len(splits) // repeats} folds of whole subjects, drawn {times}."
    return Design("Cross-validation", description, splits)


def leave_one_site_out(samples: Sequence[Sample], column: str = "site") -> Design:
    """Each site is tested by a model of the others. Samples without a site count as one."""
    sites: dict[str, list[Sample]] = {}
    names = spellings(sample.metadata.get(column, f"no {column}") for sample in samples)
    for name, sample in zip(names, samples, strict=True):
        sites.setdefault(name, []).append(sample)
    description = f"Each {column} is scored by a model that learnt from the others alone."
    return _held_out(f"Leave one {column} out", description, samples, dict(sorted(sites.items())))


def external_validation(samples: Sequence[Sample], sets: Mapping[str, list[Sample]]) -> Design:
    """Each external set is tested by a model of the reference."""
    description = "Samples from outside the reference, each scored alone by a model of it."
    return _held_out("External validation", description, samples, sets)


def without_panel_subjects(design: Design, task: Task) -> Design:
    """Test nobody whose label helped a discovery study to choose the task's panel."""
    chose = {category(name) for name in task.studied}
    tested = [sample for split in design.splits for sample in split.test]
    excluded = {
        s.subject
        for s in tested
        if chose & {category(s.subject), category(s.metadata.get("subject", s.id))}
    }
    if not excluded:
        return design
    splits = [
        replace(split, test=test)
        for split in design.splits
        if (test := [sample for sample in split.test if sample.subject not in excluded])
    ]
    note = f"{len(excluded)} subjects helped to choose the panel, and are not tested."
    return replace(design, splits=splits, notes=[*design.notes, note])


def _held_out(
    title: str, description: str, samples: Sequence[Sample], sets: Mapping[str, list[Sample]]
) -> Design:
    """A subject on both sides leaves the reference, not the test: every test sample counts."""
    splits, notes = [], []
    for name, test in sets.items():
        tested = {sample.subject for sample in test}
        train = np.flatnonzero([sample.subject not in tested for sample in samples])
        splits.append(Split(name, train, test))
        if dropped := len(set(samples) - set(test)) - len(train):
            notes.append(
                f"{name}: {dropped} reference samples are of subjects who are tested here, "
                "and were not learnt from."
            )
    description += (
        " A site or instrument that the model has not learnt from is not qualified, so its "
        "results are mostly uncertain until it is calibrated."
    )
    return Design(title, description, splits, notes)
