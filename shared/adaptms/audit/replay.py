"""Recompute recorded results from their provenance."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import orjson

from adaptms.domain.outcome import Outcome
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement
from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contaminated_calls import score_doubting

TOLERANCE = 1e-6


class Replayer:
    """`fetch` gives a model's or a site calibration's bytes by id."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self._model = lru_cache(maxsize=2)(lambda key: Model.from_bytes(fetch(key)))
        self._offsets = lru_cache(maxsize=64)(
            lambda key: SiteOffsets.from_json(orjson.loads(fetch(key))) if key else None
        )

    def differences(
        self, results: Sequence[Result], measurements: Sequence[Measurement]
    ) -> Iterator[str | None]:
        """For each result of one model: how its replay differs, or None."""
        samples = [
            result.provenance.scored_as.sample(measurement)
            for result, measurement in zip(results, measurements, strict=True)
        ]
        offsets = [self._offsets(result.provenance.calibration_id) for result in results]
        doubted = [result.provenance.doubted_proteins for result in results]
        outcomes = score_doubting(samples, self._model(results[0].model_id), offsets, doubted)
        return map(_difference, results, measurements, outcomes)


def _difference(result: Result, measurement: Measurement, outcome: Outcome) -> str | None:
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
