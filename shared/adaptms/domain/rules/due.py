"""Which results are due.

No queue is stored. A job is due whenever a sample's latest result was not made from what the
store holds now, so after a crash, a rollback or a withdrawal the same rule finds what is left.
"""

from dataclasses import dataclass
from typing import NamedTuple

from adaptms.domain.events import Activation, Kind, ResultIssued, SiteCalibrated
from adaptms.domain.names import category
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.result import Why
from adaptms.domain.sample import is_reference
from adaptms.domain.standing import Origin
from adaptms.domain.task import Task
from adaptms.domain.types import Metadata

_WHY: dict[Kind, Why] = {Kind.ROLLED_BACK: "rolled_back", Kind.REBUILT: "rebuilt"}
_WAVES = ("promoted", "rolled_back", "rebuilt", "site_calibrated", "requested")


class Reported(NamedTuple):
    """What has been said of one sample so far, as far as it bears on one task."""

    last: ResultIssued | None
    metadata: Metadata  # that `last` was made with
    parent: ResultIssued | None  # of the task that this one runs after
    requested_seq: int  # the latest request to score it again
    head_seq: int  # the ledger's head before any of this was looked up
    twin_seq: int = 0  # when it was last found to have a twin in the model's reference


class Cause(NamedTuple):
    why: Why
    seq: int  # the ledger entry that made a result due


@dataclass(slots=True, frozen=True)
class Job:
    """One result to be made, with everything that it is made from."""

    sample: Snapshot
    model: ModelRecord
    calibration_id: str | None
    previous: ResultIssued | None
    cause: Cause
    planned_seq: int
    excluded: str | None  # set if the task has ceased to apply: the last result must be retracted

    @property
    def is_rescoring(self) -> bool:
        """Whether it is one of a wave, which the sample itself did nothing to cause."""
        return self.cause.why in _WAVES


def exclusion(task: Task, sample: Snapshot, parent: ResultIssued | None) -> str | None:
    """Why a task does not apply to a sample."""
    if is_reference(sample.metadata):
        return "it is a reference channel"
    if (kind := sample.run_type) != "patient":
        return f"it is a {'QC pool' if kind == 'qc' else 'blank'}, and no patient's run"
    if task.after is not None:
        called = parent.call if parent and parent.status == "called" else None
        if category(called or "") != category(task.after.call):
            return f'the task runs only when "{task.after.task}" calls "{task.after.call}"'
    return task.excludes(sample.metadata)


def calibration_for(record: TaskRecord, sample: Snapshot) -> str | None:
    """The id of the offsets in force for the sample's site and instrument."""
    found = _version_for(record, sample)
    return found.calibration_id if found else None


def _version_for(record: TaskRecord, sample: Snapshot) -> SiteCalibrated | None:
    if not (record.calibrations and (model := record.model)):
        return None
    return record.calibrations.for_run(sample.origin, model.model_id, sample.measurement.seq)


def due(record: TaskRecord, model: ModelRecord, sample: Snapshot, past: Reported) -> Job | None:
    """The job that would bring a sample's result under a task's model up to date, if any."""
    last, excluded = past.last, exclusion(model.task, sample, past.parent)
    retracted = last is not None and last.unscored == "not_applicable"
    if excluded and (last is None or retracted):
        return None
    calibration_id = calibration_for(record, sample)
    cause: Cause | None
    if last is None:
        seq = max(sample.measurement.seq, model.seq)
        cause = Cause("first_model" if seq == model.seq else "new_sample", seq)
    elif excluded or retracted:
        seq = max(sample.metadata_seq, model.seq, past.parent.seq if past.parent else 0)
        cause = Cause("applicability_changed", seq)
    else:
        cause = _sample_changed(model.task, sample, last, past.metadata)
        if not cause and past.twin_seq > last.planned_seq and not last.member:
            cause = Cause("twin_found", past.twin_seq)
        cause = cause or _task_changed(record, model, sample, last, past.requested_seq)
    return cause and Job(sample, model, calibration_id, last, cause, past.head_seq, excluded)


def _sample_changed(
    task: Task, sample: Snapshot, last: ResultIssued, before: Metadata
) -> Cause | None:
    if last.measurement_seq != sample.measurement.seq:
        return Cause("new_measurement", sample.measurement.seq)
    if last.metadata_seq != sample.metadata_seq:
        # A label is no input: one that comes late leaves the result as it is.
        columns = ["subject", "specimen", *Origin._fields, *task.inputs, *task.filters]
        if any(
            category(before.get(c, "")) != category(sample.metadata.get(c, "")) for c in columns
        ):
            return Cause("metadata_corrected", sample.metadata_seq)
    return None


def _is_spared(activation: Activation, model: ModelRecord, last: ResultIssued) -> bool:
    """A model that only takes in a correction, and changes next to nothing, leaves results be."""
    scored = last.status != "no_call"
    return scored and activation.kind is Kind.PROMOTED and last.model_id in model.spares


def _task_changed(
    record: TaskRecord, model: ModelRecord, sample: Snapshot, last: ResultIssued, asked: int
) -> Cause | None:
    outdated = last.model_id != model.model_id
    if outdated and record.activation and _is_spared(record.activation, model, last):
        if asked > record.activation.seq:
            return Cause("requested", asked)
        outdated = False
    if outdated and record.activation:
        cause = Cause(_WHY.get(record.activation.kind, "promoted"), record.activation.seq)
    elif last.calibration_id != calibration_for(record, sample):
        version = _version_for(record, sample)
        cause = Cause("site_calibrated", version.seq if version else sample.metadata_seq)
    else:
        return Cause("requested", asked) if last.unscored and asked > last.planned_seq else None
    policy = record.policy.rescore
    if policy == "all" or (policy == "unlabelled" and model.task.label not in sample.metadata):
        return cause
    return Cause("requested", asked) if asked > cause.seq else None
