"""Folds by subject: a person's samples are never on both sides of a split."""

from collections.abc import Sequence

import numpy as np

from adaptms.domain.types import Floats, Ints

FOLDS = 5


def assign_folds(
    subjects: Ints | Sequence[str],
    labels: Ints,
    folds: int = FOLDS,
    seed: int = 0,
    *,
    class_sizes: Floats | None = None,
) -> Ints:
    """A fold per row, stratified by class. A subject of several classes goes with the rarest.

    Rarity is by `class_sizes`, which by default count the subjects of each class.
    """
    distinct, subject_of = np.unique(subjects, return_inverse=True)
    if class_sizes is None:
        pairs = np.unique(labels * len(distinct) + subject_of)
        class_sizes = np.bincount(pairs // len(distinct)).astype(float)
    rarity = np.argsort(np.argsort(class_sizes, kind="stable"))
    stratum = np.full(len(distinct), len(rarity))
    np.minimum.at(stratum, subject_of, rarity[labels])
    order = np.lexsort((np.random.default_rng(seed).random(len(distinct)), stratum))
    return np.asarray(np.argsort(order)[subject_of] % folds)
