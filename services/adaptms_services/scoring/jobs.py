"""The rule for due results, asked of the store."""

from collections.abc import Iterable

from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.due import Job, due
from adaptms.store.store import Store


def jobs_of(
    store: Store, sample_id: str, models: Iterable[tuple[TaskRecord, ModelRecord]]
) -> list[Job]:
    """What one sample has due under these tasks' models."""
    head_seq, sample = store.head.seq, store.samples.get(sample_id)
    if sample is None:
        return []
    jobs = (
        due(record, model, sample, store.results.reported(model.task, sample_id, head_seq))
        for record, model in models
    )
    return list(filter(None, jobs))
