"""Who is in a task's reference."""

from collections import Counter
from collections.abc import Iterable

from adaptms.domain.records import Snapshot
from adaptms.domain.rules.specimens import as_people
from adaptms.domain.sample import UNSPECIFIED
from adaptms.domain.task import Task


def usable(samples: Iterable[Snapshot]) -> list[Snapshot]:
    """Those that anything may be learnt from, in an order that does not depend on arrival."""
    return sorted((s for s in samples if not s.withdrawn), key=lambda sample: sample.sample_id)


def members_of(task: Task, samples: Iterable[Snapshot]) -> list[Snapshot]:
    """The usable patients' runs that have one of the task's classes, and the commonest quantity."""
    samples = list(samples)
    labelled = usable(
        s for s in samples if task.class_of(s.metadata) is not None and s.run_type == "patient"
    )
    comparable = (quantity_of(labelled), UNSPECIFIED)
    return as_people(task, [s for s in labelled if s.measurement.quantity in comparable], samples)


def quantity_of(members: Iterable[Snapshot]) -> str:
    """The quantity that most of the samples state."""
    stated = Counter(member.measurement.quantity for member in members)
    del stated[UNSPECIFIED]
    return min(stated, key=lambda quantity: (-stated[quantity], quantity), default=UNSPECIFIED)


def lacks(task: Task, members: Iterable[Snapshot]) -> str | None:
    """What these members lack for a model."""
    return task.lacks((member.subject, task.truth_of(member.metadata) or 0) for member in members)
