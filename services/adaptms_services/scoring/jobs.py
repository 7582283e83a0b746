"""The rule for due results, asked of the store."""

from collections.abc import Iterable

from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.due import Job, due
from adaptms.domain.sample import Sample
from adaptms.monitoring.contamination import doubted_proteins, flag, marker_levels
from adaptms.store.searches import is_searched_again
from adaptms.store.store import Store
from adaptms_services.scoring.messages import Request


def jobs_of(
    store: Store, sample_id: str, models: Iterable[tuple[TaskRecord, ModelRecord]]
) -> list[Job]:
    """What one sample has due under these tasks' models."""
    head_seq, sample = store.head.seq, store.samples.get(sample_id)
    if sample is None:
        return []
    jobs = []
    for record, model in models:
        past = store.results.reported(model.task, sample_id, head_seq)
        if sample.twins:
            members, links = store.tasks.members(model), store.twins.links(sample_id)
            learnt = (k.seq for k in links if k.twin in members or k.sample_id in members)
            past = past._replace(twin_seq=max(learnt, default=0))
        if any(store.tasks.uses_withdrawn(record.models[key]) for key in model.spares):
            model = model.model_copy(update={"spares": ()})  # no result may stand on such a sample
        job = due(record, model, sample, past)
        if job and not (job.cause.why == "new_measurement" and is_searched_again(store, record)):
            jobs.append(job)
    return jobs


def request_for(sample: Sample, model: ModelRecord, calibration_id: str | None) -> Request:
    """What a worker is asked. Only the hub knows how much of a contaminant is usual."""
    flagged = flag(marker_levels(sample.measurement), model.usual_levels)
    doubted = doubted_proteins(sample.measurement, flagged)
    return Request(sample, model.model_id, calibration_id, doubted)
