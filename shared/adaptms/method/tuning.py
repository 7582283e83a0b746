"""Choose the recipe by cross-validation inside the rows that a pipeline learns from."""

from collections.abc import Sequence
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints
from adaptms.method.logistic import contrasts, softmax
from adaptms.method.recipe import Recipe, Scaling, effect_sizes
from adaptms.method.selection import Ranking
from adaptms.method.settings import settings_of
from adaptms.method.table import Table

# Standard errors by which a recipe must beat the default: among many, some win by luck.
_EVIDENCE = 2.0
_SLOPES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 5, 8])  # tried on standardised scores


class Split(NamedTuple):
    """One inner fold."""

    train: Ints
    test: Ints
    ranking: Ranking  # from `train`


def candidates(task: Task) -> list[Recipe]:
    """The recipes to choose among, the default first."""
    settings = settings_of(task)
    pairs = len(task.classes) - 1 if settings.shares_top and task.selector == "ttest" else 1
    given = len(task.panel) or task.top
    tops = [given] if given else list(dict.fromkeys(max(top // pairs, 1) for top in settings.tops))
    if task.classifier != "logistic":
        return [Recipe(top, 1.0, 0) for top in tops]
    grid = product(tops, settings.weightings, settings.penalties)
    return [Recipe(top, c, power) for top, power, c in grid]


def choose_recipe(
    recipes: Sequence[Recipe], table: Table, shifts: Floats, splits: Sequence[Split]
) -> Recipe:
    """The default, unless another has a clearly lower Brier score out of fold."""
    if len(recipes) == 1 or not splits:
        return recipes[0]
    logits = np.concatenate([_held_out(recipes, table, shifts, split) for split in splits], axis=2)
    rows = np.concatenate([split.test for split in splits])
    weights = table.weights(rows, overlap=True)
    weights = weights / weights.sum()
    truth = table.labels[rows] == np.c_[: table.classes]

    # Calibration follows, so each recipe is judged at its own best slope.
    logits /= np.sqrt((logits**2).sum(axis=1) @ weights + 1e-24)[:, None, None]
    errors = np.stack([((softmax(s * logits, 1) - truth) ** 2).sum(axis=1) for s in _SLOPES])
    errors = errors[(errors @ weights).argmin(axis=0), np.arange(len(recipes))]
    gains = errors[0] - errors
    mean = gains @ weights
    subjects = table.subjects[rows]
    variance = [(np.bincount(subjects, row * weights) ** 2).sum() for row in gains - mean[:, None]]
    return recipes[int(np.argmax(mean - _EVIDENCE * np.sqrt(variance)))]


def _held_out(recipes: Sequence[Recipe], table: Table, shifts: Floats, split: Split) -> Floats:
    """(recipes, classes, test rows), by the first Newton step of each fit, which is ridge."""
    proteins, _ = split.ranking.best(recipes[0].top)
    known, unseen = (table.take(rows, proteins) - shifts[rows, None] for rows in split[:2])
    labels, weights = table.labels[split.train], table.weights(split.train, overlap=True)
    scaling = Scaling.robust(known, weights)
    train, test = scaling.design(known), scaling.design(unseen)
    effects = effect_sizes(train, labels, weights, scaling.scale)

    basis = contrasts(table.classes)
    root = np.sqrt(weights * (basis[:, 0] ** 2).mean())[:, None]  # of the curvature at zero
    train, target = train * root, basis[labels] * weights[:, None] / root
    gram = train.T @ train if len(train) > len(proteins) else None
    margins = []
    for top, same_list in groupby(recipes, lambda recipe: recipe.top):
        used = np.isin(proteins, split.ranking.best(top)[0], kind="table")
        for power, alike in groupby(same_list, lambda recipe: recipe.weighting):
            gains = Recipe(top, 1.0, power).gains(effects[used]) if used.any() else effects[used]
            new = test[:, used] * gains
            if gram is not None and used.any():
                square = gram[used][:, used] * gains * gains[:, None]
                right = (target.T @ train)[:, used].T * gains[:, None]
            else:
                old = train[:, used] * gains
                square, right, new = old @ old.T, target, new @ old.T
            identity = np.eye(len(square))
            margins += [new @ lapack.dposv(square + identity / r.c, right)[1] for r in alike]
    return np.asarray(basis @ np.swapaxes(margins, 1, 2))
