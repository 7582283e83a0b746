"""Hold a result against its replay."""

from adaptms.domain.outcome import Outcome
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement

TOLERANCE = 1e-6


def difference(result: Result, measurement: Measurement, outcome: Outcome) -> str | None:
    """How the replay differs, if it does."""
    provenance = result.provenance
    if measurement.hash != provenance.measurement.sha256:
        return "its measurement is not the one that was scored"
    recorded, again = result.probabilities or {}, outcome.probabilities or {}
    if recorded.keys() != again.keys() or any(
        abs(recorded[name] - again[name]) > TOLERANCE for name in again
    ):
        return f"it says {result.probabilities}, and replays as {outcome.probabilities}"
    if (result.status, result.call) != (outcome.status, outcome.call):
        said, replayed = (result.status, result.call), (outcome.status, outcome.call)
        return f"it says {said}, and replays as {replayed}"
    if (
        len({cohort and cohort.hash for cohort in (provenance.cohort, outcome.provenance.cohort)})
        > 1
    ):
        return "it replays with another cohort"
    return None
