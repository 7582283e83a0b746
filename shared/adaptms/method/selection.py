"""The relaxed feature list: the union of the best proteins of ten subsets of the reference."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from adaptms.domain.folds import FOLDS
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Mask, Truth
from adaptms.method.ensemble import Member
from adaptms.method.factors import loadings_on
from adaptms.method.levelled import Levelled
from adaptms.method.recipe import Recipe
from adaptms.method.robust import CLIP, blocks, centre_and_scale, zero_gaps
from adaptms.method.settings import settings_of
from adaptms.method.table import Table

_TREES = 30  # per subset
_FOREST_ROWS = 1000  # per tree


def select_members(
    task: Task, reference: Levelled, proteins: Ints, recipes: Sequence[Recipe]
) -> list[Member]:
    """Each recipe with its feature list; none if no protein can be compared."""
    if not len(proteins):
        return []
    labels, subsets = reference.labels, _subset_weights(task, reference.table, reference.rows)
    adjusted = [recipe.adjusts and reference.scores is not None for recipe in recipes]
    classes = [labels == k for k in range(len(task.classes))]
    truth = reference.truth
    # Of each block, a forest needs the values, and a test only their moments.
    kept: dict[bool, list[Floats]] = {adjusts: [] for adjusts in adjusted}
    for some in blocks(proteins, len(labels)):
        plain = _standardised(task, reference.values(some, np.float32))
        for adjusts, own in kept.items():
            block = _adjusted(plain, reference, subsets.mean(axis=0)) if adjusts else plain
            if task.numeric:
                block = _correlation_scores(task, block, truth, subsets)
            elif task.selector != "forest":
                block = np.stack([_moments(block[k], subsets[:, k]) for k in classes], axis=1)
            own.append(block)
    measure = _importances if task.selector == "forest" else partial(_test_scores, task)
    joined = {adjusts: np.concatenate(own, axis=-1) for adjusts, own in kept.items()}
    scores = {
        adjusts: [own] if task.numeric else list(measure(own, labels, subsets))
        for adjusts, own in joined.items()
    }
    members = []
    for recipe, adjusts in zip(recipes, adjusted, strict=True):
        stability = np.any([_best(own, recipe.top) for own in scores[adjusts]], axis=0).mean(axis=0)
        members.append(Member(recipe, proteins[stability > 0], stability[stability > 0]))
    return members if all(len(member.features) for member in members) else []


def _best(scores: Floats, top: int) -> Mask:
    """(subsets, proteins): whether each is among the subset's `top`."""
    top = min(top, scores.shape[1])
    chosen = np.zeros(scores.shape, dtype=bool)
    np.put_along_axis(chosen, np.argpartition(-scores, top - 1, axis=1)[:, :top], True, axis=1)
    return chosen & (scores > 0)


def _subset_weights(task: Task, table: Table, rows: Ints) -> Floats:
    """(subsets, rows); zero for a row outside the subset."""
    weights: Floats = np.ones(len(rows))
    subjects, labels = table.count_subjects(rows), table.labels[rows]
    if settings_of(task).balanced:
        # Each class keeps its number of subjects, which the tests' degrees of freedom rest on.
        weights = table.weights(rows, overlap=True) * (subjects / subjects.mean())[labels]
    # Two assignments to folds, each fold left out once: ten times 80% of the subjects.
    inside = np.concatenate([table.folds(rows, seed) != np.c_[:FOLDS] for seed in (1, 2)])
    # A class of one or two subjects has none to spare.
    return np.asarray(weights * (inside | (subjects <= 2)[labels]), dtype=np.float32)


def _standardised(task: Task, block: Floats) -> Floats:
    centre, scale = centre_and_scale(block)
    block -= centre.astype(np.float32)
    block /= scale.astype(np.float32)
    return block.clip(-CLIP, CLIP, out=block) if settings_of(task).robust else block


def _adjusted(block: Floats, reference: Levelled, weights: Floats) -> Floats:
    assert reference.scores is not None
    loadings = loadings_on(reference.scores, block, reference.truth, weights)
    return np.asarray(block - reference.scores.astype(np.float32) @ loadings)


def _test_scores(task: Task, moments: Floats, labels: Ints, weights: Floats) -> Iterator[Floats]:
    """(subsets, proteins) for each test: one per pair of classes, or one ANOVA."""
    classes = [labels == k for k in range(len(task.classes))]
    count, total, squares = moments  # each (classes, subsets, proteins)
    settings, sizes = settings_of(task), [weights[:, k].sum(axis=1, keepdims=True) for k in classes]
    testable = count >= np.maximum(
        settings.min_seen_share * np.stack(sizes), settings.min_seen_rows
    )
    everything = range(len(classes))
    tests = [everything] if task.selector == "anova" else combinations(everything, 2)
    for compared in map(list, tests):
        score = significance(count[compared], total[compared], squares[compared])
        yield np.where(testable[compared].all(axis=0), score, 0)


def _correlation_scores(task: Task, values: Floats, truth: Truth, weights: Floats) -> Floats:
    """(subsets, proteins): as `significance`, for each protein's correlation with a number."""
    count, total, squares = _moments(values, weights)
    pulls = (weights * truth).astype(np.float32)
    own, products, _ = _moments(values, pulls)
    own_squares, size = (pulls * truth) @ (values == values), np.maximum(count, 1e-9)
    spreads = (squares - total**2 / size) * (own_squares - own**2 / size)
    explained = (products - total * own / size) ** 2 / np.maximum(spreads, 1e-6)
    score = -np.maximum(count - 2.5, 0.1) * np.log1p(-np.minimum(explained, 1 - 1e-6))
    testable = count >= settings_of(task).min_seen_share * weights.sum(axis=1, keepdims=True)
    return np.where(testable, score, 0)


def _moments(values: Floats, weights: Floats) -> Floats:
    filled = zero_gaps(values)
    seen = (values == values).astype(np.float32)
    return np.stack([weights @ seen, weights @ filled, weights @ (filled * filled)])


def significance(count: Floats, total: Floats, squares: Floats) -> Floats:
    """A chi-square with the p-value of Student's t-test, or of ANOVA, across the first axis.

    Gaps give each protein its own degrees of freedom, so t alone would misrank them. Bartlett's
    corrected likelihood ratio ranks as p-values do, costs far less and never ties at zero.
    """
    size = count.sum(axis=0)
    explained = (total * total / np.maximum(count, 1e-9)).sum(axis=0)
    between = explained - total.sum(axis=0) ** 2 / np.maximum(size, 1e-9)
    within = np.maximum(squares.sum(axis=0) - explained, 1e-6)
    freedom = np.maximum(size - len(count) + (len(count) - 3) / 2, 0.1)
    return np.asarray(freedom * np.log1p(np.maximum(between, 0) / within))


def _importances(values: Floats, labels: Ints, weights: Floats) -> Iterator[Floats]:
    from sklearn.ensemble import RandomForestClassifier

    values = zero_gaps(values)
    importances = np.zeros((len(weights), values.shape[1]))
    for subset, own in enumerate(weights):
        rows = np.flatnonzero(own)
        forest = RandomForestClassifier(
            _TREES, max_samples=min(len(rows), _FOREST_ROWS), random_state=subset
        )
        importances[subset] = forest.fit(values[rows], labels[rows], own[rows]).feature_importances_
    yield importances
