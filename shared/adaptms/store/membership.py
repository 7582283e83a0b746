"""A task's reference as it stands, less the runs that have failed or are on hold."""

from collections.abc import Iterable
from typing import NamedTuple

from adaptms.domain.records import Snapshot
from adaptms.domain.rules.failed_runs import failed_among
from adaptms.domain.rules.membership import members_of
from adaptms.domain.rules.specimens import contradicted_in
from adaptms.domain.standing import origin_of
from adaptms.domain.task import Task
from adaptms.store.store import Store


class Membership(NamedTuple):
    members: list[Snapshot]
    left_out: dict[str, str]  # labelled samples that are not learnt from, and why


def membership(store: Store, task: Task, samples: Iterable[Snapshot] | None = None) -> Membership:
    """Among these samples, or all."""
    stored = list(store.samples if samples is None else samples)
    labelled, qc = members_of(task, stored), store.qc
    failed = failed_among(
        [sample.measurement.depth for sample in labelled],
        [origin_of(sample.metadata) for sample in labelled],
    )
    left_out = {}
    for i, sample in enumerate(labelled):
        held = qc.hold_on(sample.sample_id, sample.measurement.seq)
        if why := failed.get(i) or qc.left_out(task.name, sample) or (held and f"on hold: {held}"):
            left_out[sample.sample_id] = why
    for runs in store.twins.specimens(store.twins.linked()):
        why = "a possible mix-up: another run of its specimen has another label"
        left_out |= dict.fromkeys(sorted(contradicted_in(task, runs)), why)
    return Membership([s for s in labelled if s.sample_id not in left_out], left_out)
