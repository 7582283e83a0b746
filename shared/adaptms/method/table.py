"""The reference as a model holds it, and how its rows are weighted and split."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptms.domain.folds import assign_folds
from adaptms.domain.standing import Origin, origin_of
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.method.covariates import Covariate

# Subjects per class imagined at every site, so that a small site's case mix counts for little.
_SITE_PRIOR = 8.0
_STRATUM_PRIOR = 1.0  # fewer for a covariate that the task itself names as a confounder
_MOST_LABELS = 8  # different numbers of one subject's that count in full
_MOST_ORIGINS = 200  # that a model learns; smaller ones stay unqualified


@dataclass(frozen=True, eq=False)
class Table:
    """Rows are labelled samples. Proteins are named by their index in the model's catalogue."""

    values: Floats  # (rows, stored proteins) float32, log10, NaN where missing
    column: Ints  # protein -> column of `values`; -1 if it is not stored
    pool: Ints  # the proteins that a matched cohort may reselect from
    labels: Ints
    classes: int
    subjects: Ints  # numbered in order of appearance
    metadata: list[Metadata]
    inputs: list[str]  # the metadata columns kept
    confounders: list[str]  # those that the task matched on when it was fitted
    numbers: Floats | None = None  # a numeric task's labels; its "classes" are their two halves

    def take(self, rows: Ints, proteins: Ints) -> Floats:
        columns = self.column[proteins]
        if len(rows) * self.values.shape[1] < 1_000_000:  # whole rows are quicker to gather
            return np.asarray(self.values[rows].take(columns, axis=1))
        return np.asarray(self.values[np.ix_(rows, columns)])

    def storing(self, proteins: Ints) -> "Table":
        """With the values of these proteins and of the pool only."""
        stored = np.union1d(proteins, self.pool)
        column = np.full(len(self.column), -1)
        column[stored] = np.arange(len(stored))
        return replace(self, values=self.values.take(self.column[stored], axis=1), column=column)

    @cached_property
    def covariates(self) -> dict[str, Covariate]:
        return {name: Covariate.of(name, self.metadata) for name in self.inputs}

    @cached_property
    def sites(self) -> Ints:
        """Numbered from 0, which stands for the rows without one."""
        if "site" not in self.covariates:
            return np.zeros(len(self.labels), dtype=np.intp)
        return self.covariates["site"].codes + 1

    @cached_property
    def origins(self) -> list[Origin]:
        """The one with most subjects first: the others' offsets are from it."""
        visits = dict.fromkeys(zip(map(origin_of, self.metadata), self.subjects, strict=True))
        sizes = Counter(origin for origin, _ in visits)
        return [origin for origin, _ in sizes.most_common(_MOST_ORIGINS)]

    @cached_property
    def origin_codes(self) -> Ints:
        """Each row's place in `origins`, or -1."""
        codes = {origin: code for code, origin in enumerate(self.origins)}
        return np.array([codes.get(origin_of(row), -1) for row in self.metadata])

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of its subject: ten visits with one label count as much as one."""
        if self.numbers is not None:
            visits = np.c_[self.subjects, self.numbers]
            distinct, pairs = np.unique(visits, axis=0, return_inverse=True)
            labels = np.bincount(distinct[:, 0].astype(np.intp))[self.subjects]
            return np.asarray(np.minimum(_MOST_LABELS / labels, 1) / np.bincount(pairs)[pairs])
        pairs = self.subjects * self.classes + self.labels
        return np.asarray(1 / np.bincount(pairs)[pairs])

    def subject_shares(self, rows: Ints) -> Floats:
        """As `shares`, for a subject who counts once whatever their labels."""
        subjects = self.subjects[rows]
        return np.asarray(1 / np.bincount(subjects)[subjects])

    def count_subjects(self, rows: Ints) -> Floats:
        counts = np.bincount(self.labels[rows], self.shares[rows], self.classes)
        return np.asarray(counts, dtype=float).round(6)

    def weights(self, rows: Ints, *, overlap: bool) -> Floats:
        """Weights that add up to the subjects and are equal per class.

        A site or an age group with one class only says little about the disease and much about
        itself. `overlap` evens out the classes within each, for sites and the confounders.
        """
        labels, weights = self.labels[rows], self.shares[rows]
        total = weights.sum()
        if overlap:
            groupings = [
                (self.covariates[c].strata(rows), _STRATUM_PRIOR) for c in self.confounders
            ]
            for groups, prior in [(self.sites[rows], _SITE_PRIOR), *groupings]:
                counts = np.zeros((groups.max() + 1, self.classes))
                np.add.at(counts, (groups, labels), weights * total / weights.sum())
                rarity = 1 / (counts + prior)
                weights = weights * (rarity / rarity.sum(axis=1, keepdims=True))[groups, labels]
        return np.asarray(weights * total / self.classes / np.bincount(labels, weights)[labels])

    def folds(self, rows: Ints, seed: int) -> Ints:
        sizes = self.count_subjects(rows)
        return assign_folds(self.subjects[rows], self.labels[rows], seed=seed, class_sizes=sizes)

    def is_confounded(self, rows: Ints) -> bool:
        """Whether there are several origins and none has two classes: site passes for disease."""
        cells = np.unique(self.origin_codes[rows] * self.classes + self.labels[rows])
        return len(cells) == len(np.unique(self.origin_codes[rows]))
