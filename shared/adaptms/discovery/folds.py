"""Splits that keep a subject's samples, and on request a plex's or site's, on one side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptms.discovery.dataset import Dataset
from adaptms.discovery.settings import Settings
from adaptms.domain.errors import InputError
from adaptms.domain.folds import assign_folds
from adaptms.domain.types import Ints
from adaptms.evaluation.subjects import shuffled_rows

LEAST_TRAINING_SUBJECTS = 3  # per class: one for each inner fold of the search


class Fold(NamedTuple):
    repeat: int  # from 1, like `number`
    number: int
    train: Ints
    test: Ints
    truth: Ints  # of every sample: shuffled labels differ by repeat
    seed: int


def splits(fold: Ints) -> list[tuple[Ints, Ints]]:
    """The (train, test) rows for each fold of `assign_folds`; none if there is only one."""
    held_out = [fold == k for k in np.unique(fold)]
    return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held_out if not rows.all()]


def plan_folds(data: Dataset, settings: Settings) -> list[Fold]:
    """Every fold of a study, or the reason why its samples cannot be split."""
    subjects = data.subjects
    groups = groups_of(data, settings)
    # With no more groups than folds each is left out once, and a repeat would be the same.
    fixed = len(np.unique(groups)) <= settings.folds
    folds = []
    for repeat in range(1, 2 if fixed and not settings.shuffle_labels else settings.repeats + 1):
        rng = np.random.default_rng([settings.seed, repeat])
        truth = data.truth[shuffled_rows(subjects, rng)] if settings.shuffle_labels else data.truth
        fold = assign_folds(groups.tolist(), truth, settings.folds, int(rng.integers(2**31)))
        for number, (train, test) in enumerate(splits(fold), 1):
            # A subject measured in two plexes must not be learnt from one and tested in the other.
            train = train[~np.isin(subjects[train], subjects[test])]
            folds.append(Fold(repeat, number, train, test, truth, int(rng.integers(2**31))))
    _check(folds, subjects, settings)
    return folds


def groups_of(data: Dataset, settings: Settings) -> NDArray[np.str_]:
    """What is held out whole: each sample's subject, plex or site."""
    if (column := settings.group_by) == "subject":
        _require_subjects(data, settings)
        return data.subjects
    groups = data.column(column)
    if (lacking := np.flatnonzero(groups == "")).size:
        raise InputError(
            f'--group-by: {len(lacking)} samples have no "{column}", such as '
            f"{data.reference.sample_ids[lacking[0]]}. Fill it in, in the sheet."
        )
    if len(set(groups)) < 2:
        raise InputError(
            f'--group-by: every sample has {column} "{groups[0]}": none can be left out.'
        )
    return groups


def _require_subjects(data: Dataset, settings: Settings) -> None:
    for index, name in enumerate(settings.classes):
        if (count := len(set(data.subjects[data.truth == index]))) < settings.folds:
            remedy = f", or use --folds {count}" if count > LEAST_TRAINING_SUBJECTS else ""
            raise InputError(
                f'too few samples for {settings.folds} folds: class "{name}" has {count} '
                f"subjects, and each fold needs one. Add subjects{remedy}."
            )


def _check(folds: list[Fold], subjects: NDArray[np.str_], settings: Settings) -> None:
    for fold in folds:
        for index, name in enumerate(settings.classes):
            count = len(set(subjects[fold.train][fold.truth[fold.train] == index]))
            if count < LEAST_TRAINING_SUBJECTS:
                raise InputError(
                    f"too few samples: with folds by {settings.group_by}, one leaves {count} "
                    f'subjects of class "{name}" to train on, and {LEAST_TRAINING_SUBJECTS} are '
                    "needed. Add subjects, use more --folds, or change --group-by."
                )
    if sum(len(set(fold.truth[fold.test])) > 1 for fold in folds) < 2:
        raise InputError(
            f"with folds by {settings.group_by}, the held-out samples are nearly always of one "
            "class, which gives no AUC. Use fewer --folds, or change --group-by."
        )
