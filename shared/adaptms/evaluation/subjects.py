"""Whole subjects: the unit in which samples are linked, drawn and shuffled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from adaptms.domain.names import category
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.domain.types import Ints, Metadata


def labels_of(task: Task, rows: Iterable[Metadata]) -> Ints:
    """Class indices. A study holds labelled samples only."""
    return np.array([task.class_of(metadata) for metadata in rows], dtype=np.intp)


def link_subjects(
    samples: Sequence[Sample], specimens: Iterable[Sequence[int]] = ()
) -> list[Sample]:
    """Give one subject to samples that share a subject, an id, their very values or a specimen.

    A run that was saved under two names would otherwise be tested against itself.
    """
    first: dict[tuple[str, str], int] = {}
    links = [
        (row, first.setdefault(key, row))
        for row, sample in enumerate(samples)
        for key in (
            ("subject", category(sample.subject)),
            ("values", sample.measurement.hash),
            *(("id", name) for name in (sample.id, *sample.relatives)),
        )
    ]
    links += [(row, rows[0]) for rows in specimens for row in rows]
    rows, others = np.array(links).T
    graph = coo_array((np.ones(len(links)), (rows, others)), shape=(len(samples), len(samples)))
    names: dict[int, str] = {}
    return [
        replace(sample, subject=names.setdefault(group, sample.subject))
        for sample, group in zip(samples, connected_components(graph)[1].tolist(), strict=True)
    ]


def shuffled_rows(subjects: Iterable[str], rng: np.random.Generator) -> Ints:
    """For each row, the row whose label it takes when labels are exchanged between subjects.

    A subject's visits stay alike, so a study that let a subject into both sides would show it.
    """
    visits = _visits(subjects)
    source = np.empty(sum(map(len, visits)), dtype=np.intp)
    for rows, other in zip(visits, rng.permutation(len(visits)), strict=True):
        order = rng.permutation(rows)
        source[order] = np.resize(rng.permutation(visits[other]), len(rows))
    return source


def shuffle_labels(samples: Sequence[Sample], task: Task, rng: np.random.Generator) -> list[Sample]:
    columns = [task.label, *([task.horizon.column] if task.horizon else [])]
    sources = shuffled_rows((sample.subject for sample in samples), rng).tolist()
    return [
        replace(one, metadata={**one.metadata, **{c: samples[row].metadata[c] for c in columns}})
        for one, row in zip(samples, sources, strict=True)
    ]


def draw_subjects(
    samples: Sequence[Sample], task: Task, count: int, rng: np.random.Generator, even: bool = False
) -> Ints:
    """The rows of `count` random subjects, subject by subject.

    The classes are in proportion or, so that a rare one is not lost, as `even` as they can be.
    """
    visits, by_class = _visits(sample.subject for sample in samples), defaultdict(list)
    for subject in rng.permutation(len(visits)):
        classes = frozenset(task.class_of(samples[row].metadata) for row in visits[subject])
        by_class[classes].append(visits[subject])
    queue = sorted(
        ((place + rng.random()) / (1 if even else len(members)), rows)
        for members in by_class.values()
        for place, rows in enumerate(members)
    )
    return np.array([row for _, rows in queue[:count] for row in rows], dtype=np.intp)


def _visits(subjects: Iterable[str]) -> list[list[int]]:
    """Each subject's rows."""
    rows = defaultdict(list)
    for row, subject in enumerate(subjects):
        rows[subject].append(row)
    return list(rows.values())
