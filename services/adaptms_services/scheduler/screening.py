"""Before a fit: record the labelled runs whose values show that they have failed."""

from collections.abc import Sequence

from adaptms.domain.events import RunLeftOut
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.acquisition import instrument_of
from adaptms.domain.standing import origin_of
from adaptms.domain.task import Task
from adaptms.monitoring.screening import unlike_peers
from adaptms.store.references import load_reference
from adaptms.store.store import Store


def leave_out_failed(store: Store, task: Task, members: Sequence[Snapshot], actor: str) -> bool:
    """Whether there were any, and so the reference has changed."""
    origins = [origin_of(member.metadata) for member in members]
    failed = unlike_peers(load_reference(store, members).values, origins)
    with store.transaction(actor) as transaction:
        for row, reason in failed.items():
            if store.samples.get((run := members[row]).sample_id):  # not erased meanwhile
                left_out = RunLeftOut(
                    sample_id=run.sample_id,
                    task_name=task.name,
                    measurement_seq=run.measurement.seq,
                    instrument=instrument_of(run.metadata),
                    reason=reason,
                )
                transaction.add(left_out)
    return bool(failed)
