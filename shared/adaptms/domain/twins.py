"""Twins: runs whose values show them to be of one specimen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adaptms.domain.fingerprint import Fingerprints, distance, of
from adaptms.domain.neighbours import NEIGHBOURS, Neighbours
from adaptms.domain.rules.specimens import Run, components, specimens
from adaptms.domain.sample import Sample
from adaptms.domain.types import Floats, Metadata

# The nearest few may be further runs of the specimen; this one is taken to be another person's.
STRANGER = 8
FEWEST_OTHERS = 11  # fewer say nothing about how far apart people are

_CHANCE = 0.02  # strangers to be expected as near as a twin
_MAX_RATIO = 0.75  # to the stranger's distance, however alike all other distances are
# Sites and plexes make a cohort look flatter than it is among near neighbours, where injection
# noise alone spans many dimensions. A small panel has fewer to offer.
_MIN_DIMENSIONS, _PROTEINS_PER_DIMENSION = 8, 3
_MIN_COSINE = 0.4  # twins have 1 less the ratio squared, or more: most runs need no closer look
_BLOCK = 128


class Likeness(NamedTuple):
    """Two rows of a `Neighbours`, and the evidence, in log10."""

    row: int
    other: int
    distance: float
    strangers: float  # how near other people come


def limit(apart: Floats, proteins: Floats | int) -> tuple[Floats, Floats]:
    """The ratio under which a run is a twin, and the distance that it is a ratio to.

    `apart` is (..., others), sorted. Around a run, the count of strangers within a distance grows
    as a power of it. The farther neighbours give the power, and so the distance within which
    none is to be expected.
    """
    count = np.isfinite(apart).sum(axis=-1)
    if apart.shape[-1] < FEWEST_OTHERS:
        return np.zeros(count.shape), np.zeros(count.shape)
    near = np.where(count >= FEWEST_OTHERS, apart[..., STRANGER - 1], 0)
    rank = np.maximum(count * 7 // 8, FEWEST_OTHERS - 1)  # the very farthest may be failed runs
    far = np.take_along_axis(apart, rank[..., None] - 1, -1)[..., 0]
    with np.errstate(all="ignore"):
        power = np.log(rank / STRANGER) / np.log(far / near)
        power = np.fmax(power, np.minimum(proteins / _PROTEINS_PER_DIMENSION, _MIN_DIMENSIONS))
        return np.minimum((_CHANCE / STRANGER) ** (1 / power), _MAX_RATIO), near


def usual_apart(others: Fingerprints) -> float:
    """How near strangers come to these runs themselves.

    The first two runs of a new site are nearer to each other than to anyone, but not by this.
    """
    apart = np.sort(distance(others[:12, None], others[None]))[:, STRANGER]
    return float(np.median(apart))


def find_twins(
    known: Neighbours, rows: Sequence[int], guests: Fingerprints | None = None
) -> Iterator[Likeness]:
    """The twins that these rows have among all that are known. The rows may be of `guests`."""
    for start in range(0, len(rows), _BLOCK):
        own = np.asarray(rows[start : start + _BLOCK])
        prints = (known.prints if guests is None else guests)[own]
        others, cosines = known.nearest(prints)
        is_itself = (others == own[:, None]) & (guests is None)
        if others.shape[1] == NEIGHBOURS and cosines.min() >= -1:  # a full set, of real runs
            likely = (~is_itself & (cosines > _MIN_COSINE)).any(axis=1)
            if not likely.any():
                continue
            own, prints, others, is_itself = (x[likely] for x in (own, prints, others, is_itself))
        apart = np.where(is_itself, np.inf, distance(prints[:, None], known.prints[others]))
        order = np.argsort(apart)
        apart, others = np.take_along_axis(apart, order, 1), np.take_along_axis(others, order, 1)
        ratio, near = limit(apart, (prints["tags"] > 0).sum(axis=1))
        is_few = np.isfinite(apart).sum(axis=1) < FEWEST_OTHERS
        for i in np.flatnonzero((apart[:, 0] < ratio * near) | (is_few & (apart[:, 0] == 0))):
            around = known.prints[others[i, np.isfinite(apart[i])]]
            strangers = 0.0 if is_few[i] else min(float(near[i]), usual_apart(around))
            for j in np.flatnonzero(apart[i, : STRANGER - 1] <= ratio[i] * strangers):
                yield Likeness(int(own[i]), int(others[i, j]), float(apart[i, j]), strangers)


def as_runs(prints: Sequence[Fingerprints], metadata: Sequence[Metadata]) -> list[Run]:
    """A cohort's runs with their twins, as the rules for specimens take them. An id is a row."""
    known, twins = Neighbours(), defaultdict(list)
    if prints:
        known.add(np.array(prints))
    for found in find_twins(known, range(len(prints))):
        twins[found.row].append(str(found.other))
        twins[found.other].append(str(found.row))
    return [Run(str(row), about, tuple(twins[row])) for row, about in enumerate(metadata)]


def specimen_rows(samples: Sequence[Sample]) -> list[list[int]]:
    """The positions of each specimen's runs, for those that have several."""
    runs = as_runs([of(s.measurement) for s in samples], [s.metadata for s in samples])
    return [sorted(map(int, group)) for group in specimens(runs)]


def one_subject_each(subjects: Sequence[str], groups: Iterable[Sequence[int]]) -> list[str]:
    """One name for the subjects of each group of rows, which then share a fold and a weight."""
    first = components((subjects[rows[0]], subjects[row]) for rows in groups for row in rows)
    return [first.get(subject, subject) for subject in subjects]


def in_two_classes(classes: Sequence[object], groups: Iterable[Sequence[int]]) -> set[int]:
    """The rows of the groups whose labels contradict each other."""
    return {row for rows in groups if len({classes[r] for r in rows}) > 1 for row in rows}
