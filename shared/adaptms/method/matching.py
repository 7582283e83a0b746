"""Matched cohorts: the reference rows most like the sample's subject, class by class."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.outcome import Balance, CohortSummary, Widening
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Mask, Metadata
from adaptms.method.covariates import Covariate
from adaptms.method.table import Table

# Rows per class by default: a third of the smallest class, within these bounds.
_DEFAULT_SIZES = (25, 50)
_DEFAULT_FLOOR = 15  # below it, the noise of a small cohort outweighs what matching gains
_MISMATCH = 4.0  # squared standard deviations, as between the halves of an even category

MATCHING_FIELDS = ("match", "exact", "calipers", "cohort_size", "cohort_floor")


def matched_columns(task: Task) -> list[str]:
    return list(dict.fromkeys([*task.exact, *task.calipers, *task.match]))


@dataclass(frozen=True, eq=False)
class Cohort:
    index: Ints  # into the pipeline's rows, ascending
    matched: bool = False  # False when it is all of them
    widened: tuple[Widening, ...] = ()
    missing: tuple[str, ...] = ()  # covariates that could not be matched on


class _Gap(NamedTuple):
    """Between a sample and every row, on one covariate."""

    column: str
    squared: Floats
    outside: Mask | None  # rows that break an exact match or a caliper


class Matcher:
    def __init__(self, task: Task, table: Table, rows: Ints) -> None:
        self._task, self._rows, self._labels = task, rows, table.labels[rows]
        self._covariates = [table.covariates[name] for name in matched_columns(task)]
        # Latest first, so that among equally near rows the cohort follows the reference's growth.
        self._by_class = [np.flatnonzero(self._labels == k)[::-1] for k in range(table.classes)]
        size = task.cohort_size
        if size is None and task.match:
            size = int(np.clip(min(map(len, self._by_class)) // 3, *_DEFAULT_SIZES))
        self._floor = task.cohort_floor or min(size or _DEFAULT_FLOOR, _DEFAULT_FLOOR)
        self._size = max(size or len(rows), self._floor)
        self._whole = Cohort(np.arange(len(rows)))
        self._codes = {c.name: c.codes[rows] for c in self._covariates}
        self._numbers = {c.name: c.numbers[rows] for c in self._covariates if c.numbers is not None}
        self._deviation = {name: _deviation(values) for name, values in self._numbers.items()}

    @property
    def is_active(self) -> bool:
        return bool(self._covariates)

    def match(self, metadata: Metadata) -> Cohort:
        if not self._covariates:
            return self._whole
        found = {c.name: self._gap(c, metadata) for c in self._covariates}
        missing = tuple(name for name, gap in found.items() if gap is None)
        if not (gaps := [gap for gap in found.values() if gap]):
            return Cohort(self._whole.index, missing=missing)
        distance = np.add.reduce([gap.squared for gap in gaps])
        limits = {gap.column: gap.outside for gap in gaps if gap.outside is not None}
        # A caliper gives way before an exact match does.
        broken = np.zeros(len(distance), dtype=np.intp)
        for column, outside in limits.items():
            broken += outside * (len(limits) if column in self._task.exact else 1)
        # Without a value to be near to, a default size would only throw rows away.
        near = self._task.cohort_size or any(gap.column in self._task.match for gap in gaps)
        size = self._size if near else len(distance)

        chosen, widened = [], []
        for name, rows in zip(self._task.groups, self._by_class, strict=True):
            inside = rows[broken[rows] == 0] if limits else rows
            chosen.append(inside[_nearest(distance[inside], size)])
            if len(inside) < min(self._floor, len(rows)):
                order = np.lexsort((distance[rows], broken[rows]))
                added = rows[order[len(inside) : self._floor]]
                beyond = tuple(column for column, outside in limits.items() if outside[added].any())
                widened.append(Widening(label=name, added=len(added), beyond=beyond))
                chosen.append(added)
        index = np.sort(np.concatenate(chosen))
        return Cohort(index, len(index) < len(distance), tuple(widened), missing)

    def describe(self, cohort: Cohort, metadata: Metadata) -> CohortSummary:
        size, per_class, digest = self._identify(cohort) if cohort.matched else self._all_rows
        return CohortSummary(
            size=size,
            per_class=dict(zip(self._task.groups, per_class, strict=True)),
            hash=digest,
            widened=cohort.widened,
            balance={
                covariate.name: self._balance(covariate, cohort, metadata)
                for covariate in self._covariates
                if covariate.name not in cohort.missing
            },
            missing_covariates=cohort.missing,
        )

    def _gap(self, covariate: Covariate, metadata: Metadata) -> _Gap | None:
        name, exact = covariate.name, covariate.name in self._task.exact
        if name in self._numbers:
            if np.isnan(value := covariate.number(metadata)):
                return None
            difference = np.abs(self._numbers[name] - value)
            squared = (difference / self._deviation[name]) ** 2
            # A row of unknown value is as far as a distant one, and further than none.
            squared[np.isnan(squared)] = max(_MISMATCH, np.fmax.reduce(squared, initial=0))
            limit = 0 if exact else self._task.calipers.get(name)
            return _Gap(name, squared, None if limit is None else ~(difference <= limit + 1e-9))
        if (code := covariate.code(metadata)) is None:
            return None
        differs = self._codes[name] != code
        return _Gap(
            name, _MISMATCH * differs, differs if exact or name in self._task.calipers else None
        )

    @cached_property
    def _all_rows(self) -> tuple[int, list[int], str]:
        return self._identify(self._whole)

    def _identify(self, cohort: Cohort) -> tuple[int, list[int], str]:
        digest = hashlib.sha256(self._rows[cohort.index].astype("<i8").tobytes()).hexdigest()
        return len(cohort.index), np.bincount(self._labels[cohort.index]).tolist(), digest[:16]

    def _balance(self, covariate: Covariate, cohort: Cohort, metadata: Metadata) -> Balance:
        name = covariate.name
        sample: float | str
        if name in self._numbers:
            sample, values = covariate.number(metadata), self._numbers[name]
            deviation = self._deviation[name]
        else:
            sample, values = metadata[name], 1.0 * (self._codes[name] == covariate.code(metadata))
            deviation = _deviation(values)
        before = self._class_means(values, self._labels)
        after = self._class_means(values[cohort.index], self._labels[cohort.index])
        return Balance(
            sample=sample,
            means=dict(zip(self._task.groups, after, strict=True)),
            smd=_widest(after, deviation),
            smd_unmatched=_widest(before, deviation),
        )

    def _class_means(self, values: Floats, labels: Ints) -> list[float | None]:
        known, classes = values == values, len(self._by_class)
        totals = np.bincount(labels[known], values[known], classes).tolist()
        counts = np.bincount(labels[known], minlength=classes).tolist()
        return [total / n if n else None for total, n in zip(totals, counts, strict=True)]


def _nearest(distance: Floats, count: int) -> Ints:
    if len(distance) <= count:
        return np.arange(len(distance))
    close = np.flatnonzero(distance <= np.partition(distance, count - 1)[count - 1])
    return close[np.argsort(distance[close], kind="stable")[:count]]


def _deviation(values: Floats) -> float:
    known = values[values == values]
    return (float(known.std()) if len(known) else 0.0) or 1.0


def _widest(means: list[float | None], deviation: float) -> float | None:
    known = [mean for mean in means if mean is not None]
    return (max(known) - min(known)) / deviation if len(known) == len(means) else None
