"""Whether a qualified site's recent results cost it its standing, and from which run on."""

from typing import NamedTuple

from adaptms.domain.events import ResultIssued
from adaptms.domain.outcome import Outcome, ReasonCode
from adaptms.domain.question import same_question
from adaptms.domain.records import ModelRecord, Snapshot
from adaptms.domain.rules.due import calibration_for
from adaptms.domain.rules.qualification import MOST_RUNS, onset
from adaptms.domain.standing import Drift, Origin, Standing
from adaptms.method.qualifying import find_drift, is_wrong
from adaptms_services.scheduler.site_evidence import Evidence

_RECENT_RUNS = 60  # more than `find_drift` looks at: some have failed, or have no result yet


class Drifted(NamedTuple):
    how: Drift
    since: int  # the entry in which the first of its runs was measured


def drifted(evidence: Evidence, model: ModelRecord, origin: Origin) -> Drifted | None:
    """Only what came after the last drift or lift counts, so the same runs never do it twice."""
    last = evidence.record.calibrations.latest(origin)
    after = last.seq if last and last.basis == "none" else 0
    runs, labelled = (
        [run for run in own if run.measurement.seq > after]
        for own in (
            evidence.census.latest(model.task, origin, "runs", _RECENT_RUNS),
            evidence.census.latest(model.task, origin, "labelled", MOST_RUNS),
        )
    )
    return _unlike(evidence, model, runs) or _wrong(evidence, model, labelled)


def _unlike(evidence: Evidence, model: ModelRecord, runs: list[Snapshot]) -> Drifted | None:
    """By the results that are up to date: what a calibration has mended is no drift."""
    record = evidence.record
    found = [
        result
        for run in runs
        if (result := evidence.store.results.latest(record.name, run.sample_id))
        and (result.model_id, result.calibration_id)
        == (model.model_id, calibration_for(record, run))
        and (_is_of(result, run) or result.reason_code is ReasonCode.FAR_FROM_REFERENCE)
    ]
    if not find_drift(model.task, [(_outcome(result), None) for result in found]):
        return None
    unlike = [not result.standing or result.standing.unlike for result in found]
    return Drifted(Drift.RUNS, found[onset(unlike, 1 / 4)].measurement_seq)


def _wrong(evidence: Evidence, model: ModelRecord, runs: list[Snapshot]) -> Drifted | None:
    """By the results that stood when their labels came, and had claimed to be qualified."""
    task, sound = model.task, list(filter(evidence.is_sound, runs))
    stood = evidence.store.results.stood(task, [run.sample_id for run in sound])
    found = [
        (result, task.truth_of(run.metadata) or 0)
        for run in sound
        if (result := stood.get(run.sample_id))
        and result.standing
        and result.standing.state is Standing.QUALIFIED
        and _is_of(result, run)
        and evidence.record.models[result.model_id].task.classes == task.classes
        and same_question(evidence.record.models[result.model_id].task, task)
    ]
    if not find_drift(task, [(_outcome(result), truth) for result, truth in found]):
        return None
    wrong = [is_wrong(task, result, truth) for result, truth in found]
    return Drifted(Drift.ERRORS, found[onset(wrong, task.alpha)][0].measurement_seq)


def _is_of(result: ResultIssued, run: Snapshot) -> bool:
    """It was scored with this measurement, as from where the run is now said to be."""
    own = result.standing and (result.standing.site, result.standing.instrument)
    return own == run.origin and result.measurement_seq == run.measurement.seq


def _outcome(result: ResultIssued) -> Outcome:
    fields = ("status", "call", "estimate", "reason_code", "standing")
    return Outcome(**{name: getattr(result, name) for name in fields})
