"""The rows that an estimator was given, kept so that it can tell their twins when it meets them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.fingerprint import fingerprint, fingerprints
from adaptms.domain.neighbours import Neighbours
from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.rules.specimens import specimens
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.domain.twins import as_runs, find_twins, in_two_classes, one_subject_each
from adaptms.domain.types import Floats, Truth
from adaptms.method.model import Model
from adaptms.method.scoring import score
from adaptms.method.training import fit_labelled


class TrainingRuns:
    """With one subject for each specimen, and without twins whose labels differ."""

    def __init__(self, task: Task, reference: Reference, labels: Truth) -> None:
        prints = [fingerprint(reference.proteins, row) for row in reference.values]
        sizes = Counter(reference.subjects)
        # A row that is alone in its group may have been given no subject at all.
        about = [
            {**row, "subject": subject} if sizes[subject] > 1 else row
            for row, subject in zip(reference.metadata, reference.subjects, strict=True)
        ]
        groups = [list(map(int, group)) for group in specimens(as_runs(prints, about))]
        doubted = in_two_classes(labels.tolist(), groups)
        rows = [row for row in range(len(labels)) if row not in doubted]
        if len(set(labels[rows])) < len(task.groups):
            raise InputError("every row of a class has a twin in another class: check y")
        merged = replace(reference, subjects=one_subject_each(reference.subjects, groups))
        self._task, self._reference, self._labels = task, merged.take(rows), labels[rows]
        self._given = {one.tobytes() for one in prints}
        self._known = Neighbours()
        self._known.add(np.array(prints)[rows])

    def fit(self, *, cross_fit: bool) -> Model:
        return fit_labelled(self._task, self._reference, self._labels, cross_fit=cross_fit)

    def score(self, twins: Sequence[Sample]) -> list[Outcome]:
        """Each by the part of a model that never saw its `relatives`."""
        return score(twins, self._cross_fitted) if twins else []

    @cached_property
    def _cross_fitted(self) -> Model:
        """Fitted only once a twin is to be scored."""
        return self.fit(cross_fit=True)

    def twins_of(self, proteins: Sequence[str], logs: Floats) -> dict[int, tuple[str, ...]]:
        """Row of `logs` -> the ids of its twins. Empty if all are the training rows."""
        prints = fingerprints(proteins, logs.astype(np.float32))
        if all(one.tobytes() in self._given for one in prints):
            return {}
        twins: defaultdict[int, tuple[str, ...]] = defaultdict(tuple)
        for found in find_twins(self._known, range(len(prints)), prints):
            twins[found.row] += (self._reference.sample_ids[found.other],)
        return dict(twins)
