"""A model's scores of rows that it did not learn from, held against their labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import expit

from adaptms.domain.evidence import SwapCheck
from adaptms.domain.types import Floats, Ints, Mask
from adaptms.monitoring.batch_effects import ClassProfiles, without_sites
from adaptms.monitoring.batches import Batch
from adaptms.monitoring.checks import CONTRADICTS, LEVEL, SMALLEST, BatchEffect, Separation, checks

_SURE = float(expit(CONTRADICTS))
_FEW_CLASSES = 4  # with more, a label is only held against the class that it looks most like

Pair = tuple[int, int]
Doubts = dict[int, tuple[float, int]]  # row -> how likely its label is wrong, and the other class


@dataclass(frozen=True, eq=False)
class Rows:
    """The candidate's reference, as the gate needs it."""

    labels: Ints
    subjects: Ints
    sites: dict[str, Ints]
    profiles: Floats  # see `profiles_of`


@dataclass(frozen=True, eq=False)
class Finding:
    """A failed check."""

    batch: Batch
    check: SwapCheck
    classes: Pair  # a label, and the class that its rows look like
    p: float  # corrected for the batch's peers
    novelty: float
    doubts: Doubts


class LabelSwapTest:
    """Score distribution of the trusted rows, against which a new batch is tested.

    `trusted_labels` are what those rows are taken to be, if not their present labels.
    """

    def __init__(
        self, probabilities: Floats, rows: Rows, trusted: Mask, trusted_labels: Ints | None = None
    ) -> None:
        self._rows = rows
        self._trusted_labels = rows.labels if trusted_labels is None else trusted_labels
        self._scored = np.isfinite(probabilities[:, 0])
        self._trusted = trusted & self._scored
        self._logs = self._without_sites(np.log(np.clip(probabilities, 1e-300, None)))
        self._scales: dict[tuple[Pair, str | None], Separation | None] = {}
        self.examined = np.zeros(len(trusted), dtype=bool)  # rows that were tested

    def examine(self, batch: Batch, level: float = LEVEL) -> Iterator[Finding]:
        """The checks that a batch fails."""
        rows = batch.rows[self._scored[batch.rows]]
        present = np.unique(self._rows.labels[rows]).tolist()
        pairs = set(combinations(present, 2)) if len(present) <= _FEW_CLASSES else set()
        for label in present:
            mean = self._logs[rows[self._rows.labels[rows] == label]].mean(0)
            mean[label] = -np.inf
            rival = int(mean.argmax())
            pairs.add((min(label, rival), max(label, rival)))
        for pair in sorted(pairs):
            if scale := self._scale(pair, batch.site):
                yield from self._check(batch, rows, pair, scale, level)

    def doubts(self) -> Doubts:
        """Every row whose score contradicts its label."""
        found: Doubts = {}
        rows, likeliest = np.flatnonzero(self._scored), self._logs[self._scored].argmax(1)
        labels = self._rows.labels[rows]
        for pair in set(zip(labels.tolist(), likeliest.tolist(), strict=True)):
            if pair[0] != pair[1] and (scale := self._scale(pair, None)):
                own = rows[(labels == pair[0]) & (likeliest == pair[1])]
                found |= self._doubts(own, pair, scale, _SURE)
        return found

    def _check(
        self, batch: Batch, rows: Ints, pair: Pair, scale: Separation, level: float
    ) -> Iterator[Finding]:
        sides = [rows[self._rows.labels[rows] == label] for label in pair]
        low, high = ((self._by_subject(own, pair) - scale.middle) / scale.spread for own in sides)
        if len(low) + len(high) < SMALLEST:
            return
        self.examined[np.concatenate(sides)] = True
        classes = self._logs.shape[1]
        tests = batch.peers * classes * (classes - 1) // 2
        if all(p * tests >= level for *_, p in checks(low, high, scale, BatchEffect())):
            return
        effect = BatchEffect(self._class_profiles.novelty(rows), self._class_profiles.split(*sides))
        for check, concerned, p in checks(low, high, scale, effect):
            if p * tests >= level:
                continue
            middle = scale.middle
            if check == "reversed":  # a novel batch has a middle of its own
                reach = 3 * effect.novelty
                middle += scale.spread * np.clip((low.mean() + high.mean()) / 2, -reach, reach)
            least = _SURE if check == "contradicted" else 0.5
            doubts: Doubts = {}
            for side in concerned:
                turned = replace(scale, middle=-middle if side else middle)
                doubts |= self._doubts(sides[side], (pair[side], pair[1 - side]), turned, least)
            named = (pair[concerned[0]], pair[1 - concerned[0]])
            yield Finding(batch, check, named, p * tests, effect.novelty, doubts)

    def _doubts(self, rows: Ints, pair: Pair, scale: Separation, least: float) -> Doubts:
        """Of rows labelled as the first class."""
        chances = expit(scale.gap * (self._odds(rows, pair) - scale.middle) / scale.spread)
        found = zip(rows.tolist(), chances.tolist(), strict=True)
        return {row: (chance, pair[1]) for row, chance in found if chance >= least}

    def _scale(self, pair: Pair, site: str | None) -> Separation | None:
        """None unless the model separates the classes; narrower at a site where it does worse."""
        if (pair, site) not in self._scales:
            rows = np.arange(len(self._scored)) if site is None else self._rows.sites[site]
            rows = rows[self._trusted[rows]]
            own = Separation.of(
                *(self._by_subject(rows[self._trusted_labels[rows] == c], pair) for c in pair)
            )
            scale = (own if own and own.separates else None) if site is None else None
            if site is not None and (scale := self._scale(pair, None)) and own:
                gap = (own.gap + own.gap_error / 2) * own.spread / scale.spread
                if gap < scale.gap:
                    scale = replace(scale, gap=max(gap, 0.1), sizes=own.sizes)
            self._scales[pair, site] = scale
        return self._scales[pair, site]

    def _odds(self, rows: Ints, pair: Pair) -> Floats:
        return np.asarray(self._logs[rows, pair[1]] - self._logs[rows, pair[0]])

    def _by_subject(self, rows: Ints, pair: Pair) -> Floats:
        """One score for each subject: repeat visits are not more evidence."""
        subject = np.unique(self._rows.subjects[rows], return_inverse=True)[1]
        return np.bincount(subject, self._odds(rows, pair)) / np.bincount(subject)

    def _without_sites(self, values: Floats) -> Floats:
        return without_sites(values, self._trusted_labels, self._rows.sites.values(), self._trusted)

    @cached_property
    def _class_profiles(self) -> ClassProfiles:
        return ClassProfiles(
            self._without_sites(self._rows.profiles), self._trusted_labels, self._trusted
        )
