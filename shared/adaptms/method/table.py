"""The reference as a model holds it, and how its rows are weighted and split."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptms.domain.folds import FOLDS, assign_folds
from adaptms.domain.types import Floats, Ints, Mask, Metadata
from adaptms.method.covariates import Covariate

# Subjects per class imagined at every site, so that a small site's case mix counts for little.
_SITE_PRIOR = 8.0
_STRATUM_PRIOR = 1.0  # fewer for a covariate that the task itself names as a confounder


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
    def shares(self) -> Floats:
        """Each row's share of its subject: ten visits count as much as one."""
        pairs = self.subjects * self.classes + self.labels
        return np.asarray(1 / np.bincount(pairs)[pairs])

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

    def held_out_sites(self, rows: Ints) -> list[Mask]:
        """Up to five groups of whole sites; none unless each leaves enough to learn from."""
        _, first, subject_of = np.unique(
            self.subjects[rows], return_index=True, return_inverse=True
        )
        sites = self.sites[rows][first][subject_of]  # a subject stays at their first site
        counts = np.zeros((sites.max() + 1, self.classes))
        np.add.at(counts, (sites, self.labels[rows]), self.shares[rows])
        # Only a site with every class can be a test by itself; the others join the smallest.
        testable = int(np.count_nonzero(counts.min(axis=1) >= 3))
        if testable < 2:
            return []
        groups = np.zeros((min(testable, FOLDS), self.classes))
        group_of = np.zeros(len(counts), dtype=np.intp)
        for site in np.argsort(-counts.min(axis=1), kind="stable"):
            group_of[site] = groups.sum(axis=1).argmin()
            groups[group_of[site]] += counts[site]
        total = groups.sum(axis=0)
        if (total - groups < np.maximum(total / 4, 5)).any():
            return []
        return [group_of[sites] == group for group in range(len(groups))]
