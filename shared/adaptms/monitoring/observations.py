"""What monitoring knows of a sample: one of its results for a task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptms.domain.names import category
from adaptms.domain.outcome import Estimate, Quality, Status
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Metadata


@dataclass(slots=True)
class Observation:
    """A result issued before the sample was learnt from. Keep them in order of arrival."""

    sample_id: str
    subject: str
    model_id: str
    at: str  # ISO 8601
    status: Status
    probabilities: dict[str, float] | None
    quality: Quality
    metadata: Metadata  # as it is now, so with a label that came later
    unqualified: bool = False  # its site was, so its levels and its score were not corrected
    estimate: Estimate | None = None


def answers_of(task: Task, observations: Sequence[Observation]) -> Floats:
    """Each one's `Outcome.answer`. NaN for a `no_call` and for a result about other classes."""
    if not task.numeric:
        return probabilities_of(task, observations)
    estimates = (observation.estimate for observation in observations)
    return np.array([(e.value, e.low, e.high) if e else [np.nan] * 3 for e in estimates]).reshape(
        -1, 3
    )


def probabilities_of(task: Task, observations: Sequence[Observation]) -> Floats:
    wanted = [category(name) for name in task.classes]
    blank = [np.nan] * len(wanted)
    spellings: dict[tuple[str, ...], list[str]] = {}
    flat: list[float] = []
    for observation in observations:
        given = observation.probabilities or {}
        if (names := spellings.get(key := tuple(given))) is None:
            spelt = {category(name): name for name in given}
            names = spellings[key] = [spelt[c] for c in wanted if spelt.keys() == set(wanted)]
        flat += map(given.__getitem__, names) if names else blank
    return np.array(flat).reshape(-1, len(wanted))
