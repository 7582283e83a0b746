"""Twins: runs whose values show them to be of one specimen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptms.domain.fingerprint import FINGERPRINT, Fingerprints, distance, fingerprint
from adaptms.domain.neighbours import Neighbours
from adaptms.domain.reference import Reference
from adaptms.domain.rules.specimens import Run, components, named_specimens
from adaptms.domain.sample import Sample
from adaptms.domain.types import Floats

# The nearest few may be further runs of the specimen; this one is taken to be another person's.
STRANGER = 8
FEWEST_OTHERS = 11  # fewer say nothing about how far apart people are

_CHANCE = 0.02  # strangers to be expected as near as a twin
_MAX_RATIO = 0.75  # to the stranger's distance, however alike all other distances are
# Sites and plexes make a cohort look flatter than it is among near neighbours, where injection
# noise alone spans many dimensions. A small panel has fewer to offer.
_MIN_DIMENSIONS, _PROTEINS_PER_DIMENSION = 8, 3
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


def find_twins(known: Neighbours, rows: Sequence[int]) -> Iterator[Likeness]:
    """The twins that these rows have among all that are known."""
    for start in range(0, len(rows), _BLOCK):
        own = np.asarray(rows[start : start + _BLOCK])
        prints = known.prints[own]
        others = known.nearest(prints)
        apart = np.where(
            others == own[:, None], np.inf, distance(prints[:, None], known.prints[others])
        )
        order = np.argsort(apart)
        apart, others = np.take_along_axis(apart, order, 1), np.take_along_axis(others, order, 1)
        ratio, near = limit(apart, (prints["tags"] > 0).sum(axis=1))
        is_few = np.isfinite(apart).sum(axis=1) < FEWEST_OTHERS
        for i in np.flatnonzero((apart[:, 0] < ratio * near) | (is_few & (apart[:, 0] == 0))):
            around = known.prints[others[i, np.isfinite(apart[i])]]
            strangers = 0.0 if is_few[i] else min(float(near[i]), usual_apart(around))
            for j in np.flatnonzero(apart[i, : STRANGER - 1] <= ratio[i] * strangers):
                yield Likeness(int(own[i]), int(others[i, j]), float(apart[i, j]), strangers)


def twins_among(prints: Sequence[Fingerprints]) -> list[Likeness]:
    """Within one cohort."""
    known = Neighbours()
    if len(prints):
        known.add(np.array(prints, FINGERPRINT))
    return list(find_twins(known, range(len(prints))))


def with_twins(samples: Sequence[Sample]) -> list[Run]:
    """A study's samples as the rules for specimens take them. Their ids are their rows."""
    measured = (sample.measurement for sample in samples)
    prints = [fingerprint(one.proteins, np.log10(one.values)) for one in measured]
    twins = defaultdict(list)
    for found in twins_among(prints):
        twins[found.row].append(str(found.other))
        twins[found.other].append(str(found.row))
    return [Run(str(i), one.metadata, tuple(twins[i])) for i, one in enumerate(samples)]


def merge_twins(reference: Reference) -> Reference:
    """Give the runs of one specimen one subject, so that they share a fold and a weight."""
    prints = [fingerprint(reference.proteins, row) for row in reference.values]
    subjects = reference.subjects
    runs = [Run(str(row), about, ()) for row, about in enumerate(reference.metadata)]
    rows = [(found.row, found.other) for found in twins_among(prints)]
    rows += [(int(one), int(other)) for one, other in named_specimens(runs)]
    first = components((subjects[one], subjects[other]) for one, other in rows)
    return replace(reference, subjects=[first.get(subject, subject) for subject in subjects])
