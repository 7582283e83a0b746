"""The relaxed feature list: the union of the best proteins of ten subsets of the reference."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from adaptms.domain.folds import FOLDS
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints
from adaptms.method.robust import CLIP, centre_and_scale, zero_gaps
from adaptms.method.settings import settings_of
from adaptms.method.table import Table

SUBSETS = 2 * FOLDS  # two assignments to folds, each fold left out once: 80% of the subjects
_UNRANKED = np.iinfo(np.int32).max
_BLOCK_CELLS = 4_000_000  # of the reference, in memory at a time
_TREES = 30  # per subset
_FOREST_ROWS = 1000  # per tree


class Ranking(NamedTuple):
    proteins: Ints
    ranks: Ints  # (subsets, proteins), from 0; with t-tests, the best of any pair of classes

    def best(self, top: int) -> tuple[Ints, Floats]:
        """The feature list, and the share of subsets that chose each protein."""
        stability = (self.ranks < top).mean(axis=0)
        return self.proteins[stability > 0], stability[stability > 0]


def rank_proteins(
    task: Task,
    table: Table,
    rows: Ints,
    shifts: Floats,
    proteins: Ints,
    parts: Sequence[Ints],
    top: int,
) -> list[Ranking]:
    """One ranking for each part of `rows`, from that part's labels alone, down to rank `top`."""
    weights = np.concatenate([_subset_weights(task, table, rows, part) for part in parts])
    blocks = _standardised(task, table, rows, shifts, proteins)
    labels = table.labels[rows]
    if task.selector == "forest":
        scores: Iterator[Floats] = iter([_importances(np.hstack(list(blocks)), labels, weights)])
    else:
        scores = _test_scores(task, blocks, labels, weights)
    ranks = np.full((len(weights), len(proteins)), _UNRANKED, dtype=np.int32)
    subsets, top = np.arange(len(weights))[:, None], min(top, len(proteins))
    for score in scores:
        best = np.argpartition(-score, top - 1, axis=1)[:, :top]
        best = best[subsets, np.lexsort((best, -score[subsets, best]))]
        places = np.where(score[subsets, best] > 0, np.arange(top), _UNRANKED)
        ranks[subsets, best] = np.minimum(ranks[subsets, best], places)
    return [Ranking(proteins, part) for part in np.split(ranks, len(parts))]


def _subset_weights(task: Task, table: Table, rows: Ints, part: Ints) -> Floats:
    """(subsets, rows); zero for a row outside the subset."""
    own = rows[part]
    weights: Floats = np.ones(len(own))
    if settings_of(task).balanced:
        # Each class keeps its number of subjects, which the tests' degrees of freedom rest on.
        weights, subjects = table.weights(own, overlap=True), table.count_subjects(own)
        weights = weights * (subjects / subjects.mean())[table.labels[own]]
    inside = np.concatenate([table.folds(own, seed) != np.c_[:FOLDS] for seed in (1, 2)])
    subsets = np.zeros((SUBSETS, len(rows)), dtype=np.float32)
    # A class of one or two subjects has none to spare.
    subsets[:, part] = weights * (inside | (table.count_subjects(own) <= 2)[table.labels[own]])
    return subsets


def _standardised(
    task: Task, table: Table, rows: Ints, shifts: Floats, proteins: Ints
) -> Iterator[Floats]:
    width = max(_BLOCK_CELLS // len(rows), 1)
    for first in range(0, len(proteins), width):
        block = table.take(rows, proteins[first : first + width])
        block -= shifts.astype(np.float32)[:, None]
        centre, scale = centre_and_scale(block)
        block -= centre.astype(np.float32)
        block /= scale.astype(np.float32)
        yield block.clip(-CLIP, CLIP, out=block) if settings_of(task).robust else block


def _test_scores(
    task: Task, blocks: Iterator[Floats], labels: Ints, weights: Floats
) -> Iterator[Floats]:
    """(subsets, proteins) for each test: one per pair of classes, or one ANOVA."""
    classes = [labels == k for k in range(len(task.classes))]
    moments = np.concatenate(
        [np.stack([_moments(block[k], weights[:, k]) for k in classes], 1) for block in blocks], 3
    )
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


def _importances(values: Floats, labels: Ints, weights: Floats) -> Floats:
    from sklearn.ensemble import RandomForestClassifier

    values = zero_gaps(values)
    importances = np.zeros((len(weights), values.shape[1]))
    for subset, own in enumerate(weights):
        rows = np.flatnonzero(own)
        forest = RandomForestClassifier(
            _TREES, max_samples=min(len(rows), _FOREST_ROWS), random_state=subset % SUBSETS
        )
        importances[subset] = forest.fit(values[rows], labels[rows], own[rows]).feature_importances_
    return importances
