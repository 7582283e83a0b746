"""When a candidate is built, what becomes of it, and where a rollback leads."""

import math
from collections.abc import Iterable, Mapping, Sequence

from adaptms.domain import events
from adaptms.domain.errors import InputError
from adaptms.domain.evidence import Verdict
from adaptms.domain.question import same_question
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.membership import quantity_of
from adaptms.domain.sample import UNSPECIFIED
from adaptms.domain.task import Task

_GROWTH = 0.02  # of the reference, before a scheduled refresh is worth re-scoring everything
_CORRECTED = 0.01  # of a model's rows: with more, its results are not spared


def why_no_candidate(
    record: TaskRecord,
    members: Sequence[Snapshot],
    chosen: Sequence[Snapshot],
    learnt: Mapping[str, Snapshot | None],
    doubted: Iterable[str],
    *,
    scheduled: bool,
) -> str | None:
    """None if a candidate is due. It would learn the `chosen` members.

    The last one `learnt` these rows, and the gate `doubted` those.
    """
    task, last = record.task, record.candidate
    if last is None or last.task != task or not (record.model or awaits_first_model(record)):
        return None
    if last.calibrations != record.calibration_ids or not last.summary.knows_sites:
        return None
    # What waited only for a hold is judged again. What was rolled back from waits for new data.
    fate = last_decision_on(record, last)
    if isinstance(record.decisions[-1], events.HoldLifted) and isinstance(fate, events.Proposed):
        return None
    present = {member.sample_id: member for member in members}
    if _corrected(task, learnt, present):
        return None  # a correction does not wait for new labels
    unlearnt = (present.get(name) for name in doubted if name not in learnt)
    if isinstance(fate, events.Blocked) and any(
        row is None or has_changed(row, last.gated_seq) for row in unlearnt
    ):
        return None
    labelled = last.labelled or len(learnt)
    new = len(present) - labelled
    needed = record.policy.min_new_labels or math.ceil(_GROWTH * labelled)
    if (new >= needed or not scheduled) and learnt.keys() != {row.sample_id for row in chosen}:
        return None
    reason = f"{new} new labels since version {last.version}"
    if new > 0 and not scheduled:
        reason += f" (none is among the {len(chosen):,} samples selected to learn from)"
    if isinstance(fate, events.Blocked | events.Proposed | events.Rejected):
        reason += f", which is {fate.kind}: {fate.reason}"
    return reason


def has_changed(member: Snapshot, since: int) -> bool:
    return max(member.measurement.seq, member.metadata_seq) > since


def is_slight(
    task: Task,
    members: Sequence[Snapshot],
    chosen: Sequence[Snapshot],
    learnt: Mapping[str, Snapshot | None],
) -> bool:
    """Whether the `chosen` members are those once `learnt`, but for a correction or so."""
    present = {member.sample_id: member for member in members}
    corrected = _corrected(task, learnt, present)
    pairs = ((learnt[name], present.get(name)) for name in corrected)
    if any(then and now and then.subject != now.subject for then, now in pairs):
        return False  # the earlier results may have been informed by the subject's own label
    changed = corrected | (learnt.keys() ^ {member.sample_id for member in chosen})
    return 0 < len(corrected) <= _CORRECTED * len(learnt) and len(changed) < _GROWTH * len(learnt)


def awaits_first_model(record: TaskRecord) -> bool:
    """Whether a task is without a model only because no person has approved its candidate."""
    fate = last_decision_on(record, record.candidate) if record.candidate else None
    waits = fate in record.proposals.values() and record.policy.approval == "manual"
    return record.model is None and (waits or isinstance(fate, events.Rejected))


def to_beat(record: TaskRecord, members: Sequence[Snapshot]) -> ModelRecord | None:
    """The model in use, if the gate can compare it with a candidate on these members."""
    model = record.model
    if model is None or not same_question(model.task, record.task):
        return None
    return model if len({model.quantity, quantity_of(members)} - {UNSPECIFIED}) < 2 else None


def fate_of(
    record: TaskRecord, model_id: str, verdict: Verdict | None
) -> tuple[type[events.Decision], str]:
    """What becomes of a candidate, and why. There is no `verdict` without a model to beat."""
    if record.model is None and record.policy.approval == "manual":
        return events.Proposed, "its first model awaits approval"
    if record.model is None:
        return events.Promoted, "the task has no other model"
    if verdict and not verdict.passed and model_id != record.model.model_id:
        return events.Blocked, verdict.reason
    reason = verdict.reason if verdict else "the question or the quantity has changed"
    if record.held:
        return events.Proposed, f"a rollback holds; {reason}"
    if record.policy.approval == "manual":
        return events.Proposed, f"it awaits approval; {reason}"
    return events.Promoted, reason


def last_decision_on(record: TaskRecord, model: ModelRecord) -> events.Decision | None:
    """The latest that names this model."""
    return next((d for d in reversed(record.decisions) if d.model_id == model.model_id), None)


def previous_model(record: TaskRecord) -> ModelRecord:
    """The model before the one in use. Rolling back twice goes further back, not forth."""
    used: list[str] = []
    for made in record.decisions:
        if not isinstance(made, events.Activation) or made.model_id is None:
            continue
        if isinstance(made, events.Rebuilt) and used:
            used.pop()
        elif isinstance(made, events.RolledBack) and made.asked_for in used:
            del used[used.index(made.asked_for) :]
        if used[-1:] != [made.model_id]:
            used.append(made.model_id)
    if len(used) < 2:
        raise InputError(f'"{record.name}" has no earlier model to go back to')
    return record.models[used[-2]]


def _corrected(
    task: Task, learnt: Mapping[str, Snapshot | None], present: Mapping[str, Snapshot]
) -> set[str]:
    return {s for s, row in learnt.items() if _inputs(task, row) != _inputs(task, present.get(s))}


def _inputs(task: Task, row: Snapshot | None) -> object:
    """All that a model learns from one sample."""
    values = row and [row.metadata.get(column) for column in ("site", "instrument", *task.inputs)]
    return row and (row.measurement.seq, task.truth_of(row.metadata), row.subject, values)
