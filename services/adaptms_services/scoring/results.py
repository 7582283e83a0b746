"""A job and its outcome become a result, with provenance, in the ledger."""

import hashlib
from typing import Literal

import orjson

from adaptms.domain.events import CallChanged, Refused, ResultIssued
from adaptms.domain.outcome import Outcome, Quality, ReasonCode
from adaptms.domain.result import Provenance, Result, ResultBrief, ScoredAs
from adaptms.domain.rules.changes import changes_call
from adaptms.domain.rules.due import Job
from adaptms.domain.rules.release import state_of
from adaptms.domain.sample import Sample
from adaptms.method.classifiers import refits_quickly
from adaptms.monitoring.contaminated_calls import flags_of
from adaptms.monitoring.contamination import doubted_proteins, flag
from adaptms.store.remainders import IN_BRIEF, rounded
from adaptms.store.store import Store, Transaction

_UNSCORED: dict[ReasonCode | None, Literal["not_applicable", "failed"]] = {
    ReasonCode.NOT_APPLICABLE: "not_applicable",
    ReasonCode.FAILED: "failed",
}


def record_result(
    store: Store,
    transaction: Transaction,
    job: Job,
    scored: Sample,
    outcome: Outcome,
    software: dict[str, str],
    at: str,
) -> None:
    """Add the result, and what is announced with it."""
    sample, model, previous = job.sample, job.model, job.previous
    derived = job.is_rescoring and outcome.reason_code not in _UNSCORED
    if derived := derived and refits_quickly(model.task):
        outcome = rounded(outcome)
    provenance = _provenance(store, job, scored, outcome, software, at)
    result = _result(store, job, outcome, provenance, transaction.next_seq)
    policy, released = store.tasks.ever()[result.task].policy, store.releases.released
    # Only a person replaces a released result, also after the task has ceased to ask for one.
    needs_release = policy.release != "automatic" or bool(released(result.task, result.sample_id))
    brief = {name: getattr(result, name) for name in ResultBrief.model_fields}
    brief |= {"sample_id": result.sample_id, "task_name": result.task}
    brief["needs_release"] = needs_release
    issued = ResultIssued(
        **brief,
        quality=Quality(**{name: getattr(result.quality, name) for name in IN_BRIEF}),
        measurement_seq=sample.measurement.seq,
        metadata_seq=sample.metadata_seq,
        calibration_id=job.calibration_id,
        planned_seq=job.planned_seq,
        member=sample.sample_id in store.tasks.members(model),
        unscored=_UNSCORED.get(outcome.reason_code),
        hold=store.releases.hold_on(sample.sample_id, sample.measurement.seq),
    )
    if (state := state_of(issued, issued.hold)).state != result.state:
        result = result.model_copy(update=vars(state))
    transaction.issue(issued, result, derived=derived)
    if previous and result.call_changed:
        change = CallChanged(
            **brief,
            previous_call=previous.call,
            previous_status=previous.status,
            previous_estimate=previous.estimate,
            contaminated=result.quality.contaminated,
        )
        transaction.add(change)
    if issued.unscored == "failed":
        refusal = Refused(
            sample_id=result.sample_id,
            task_name=result.task,
            name=f"job {result.task}",
            reason=result.reason or "",
            result_id=result.result_id,
        )
        transaction.add(refusal)


def _result(store: Store, job: Job, outcome: Outcome, provenance: Provenance, seq: int) -> Result:
    sample, model, previous = job.sample, job.model, job.previous
    supersedes = previous.result_id if previous else None
    pins = (sample.measurement.seq, sample.metadata_seq, model.model_id, job.calibration_id)
    identity = (store.id, sample.sample_id, model.task.name, pins, job.cause.seq, supersedes)
    unreviewed = store.reviews.baseline(model.task.name, sample.sample_id)
    contaminated = flags_of(outcome, outcome.quality.contamination, model.usual_levels)
    quality = outcome.quality.model_copy(update={"contaminated": contaminated})
    return Result.extending(
        outcome,
        quality=quality,
        provenance=provenance,
        sample_id=sample.sample_id,
        subject=sample.metadata.get("subject"),
        task=model.task.name,
        result_id=hashlib.sha256(orjson.dumps(identity)).hexdigest()[:24],
        model_id=model.model_id,
        why=job.cause.why,
        supersedes=supersedes,
        call_changed=previous is not None and changes_call(previous, unreviewed, outcome),
        seq=seq,
        issued_at=provenance.time,
    )


def _provenance(
    store: Store, job: Job, scored: Sample, outcome: Outcome, software: dict[str, str], at: str
) -> Provenance:
    measured = job.sample.measurement
    flagged = flag(outcome.quality.contamination, job.model.usual_levels)
    return Provenance(
        **vars(outcome.provenance),
        source=measured.source,
        measurement=measured.scored,
        metadata_seq=job.sample.metadata_seq,
        model_id=job.model.model_id,
        model_version=job.model.version,
        calibration_id=job.calibration_id,
        cause_seq=job.cause.seq,
        scored_as=ScoredAs(
            id=scored.id,
            subject=scored.subject,
            metadata=dict(scored.metadata),
            relatives=scored.relatives,
        ),
        doubted_proteins=doubted_proteins(scored.measurement, flagged),
        software=software,
        store=store.id,
        time=at,
    )
