"""Hold a result against its replay."""

from adaptms.audit.findings import Findings
from adaptms.domain.events import Remainder
from adaptms.domain.outcome import Estimate, Outcome
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement
from adaptms.store.entries import Entry
from adaptms.store.remainders import completed

TOLERANCE = 1e-6


def compare(
    findings: Findings,
    entry: Entry,
    remainder: Remainder | None,
    result: Result,
    measurement: Measurement,
    outcome: Outcome,
) -> None:
    """Count it as reproduced, or say why not."""
    if found := _difference(result, measurement, outcome):
        findings.problem(entry, found)
    elif remainder and not completed(result, remainder, outcome):
        reason = "its call replays, but not its proteins and contributions"
        findings.cannot_replay(entry, f"{reason}: see its `provenance.software`")
    else:
        findings.reproduced += 1


def _difference(result: Result, measurement: Measurement, outcome: Outcome) -> str | None:
    provenance = result.provenance
    if measurement.hash != provenance.measurement.sha256:
        return "its measurement is not the one that was scored"
    recorded, again = result.probabilities or {}, outcome.probabilities or {}
    if recorded.keys() != again.keys() or any(
        abs(recorded[name] - again[name]) > TOLERANCE for name in again
    ):
        return f"it says {result.probabilities}, and replays as {outcome.probabilities}"
    if not _alike(result.estimate, outcome.estimate):
        return f"it says {result.estimate}, and replays as {outcome.estimate}"
    if (result.status, result.call) != (outcome.status, outcome.call):
        said, replayed = (result.status, result.call), (outcome.status, outcome.call)
        return f"it says {said}, and replays as {replayed}"
    if (
        len({cohort and cohort.hash for cohort in (provenance.cohort, outcome.provenance.cohort)})
        > 1
    ):
        return "it replays with another cohort"
    return None


def _alike(one: Estimate | None, other: Estimate | None) -> bool:
    if one is None or other is None:
        return one is other
    within = TOLERANCE * (other.high - other.low)
    return (one.level, one.unit) == (other.level, other.unit) and all(
        abs(getattr(one, name) - getattr(other, name)) <= within
        for name in ("value", "low", "high", "baseline")
    )
