"""Score a result's sample again, as its provenance says that it was."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import orjson

from adaptms.domain.outcome import Outcome
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement
from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contaminated_calls import score_doubting
from adaptms.monitoring.contamination import marker_levels, with_levels


class Replayer:
    """`fetch` gives a model's or a site calibration's bytes by id."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self._model = lru_cache(maxsize=2)(lambda key: Model.from_bytes(fetch(key)))
        self._offsets = lru_cache(maxsize=64)(
            lambda key: SiteOffsets.from_json(orjson.loads(fetch(key))) if key else None
        )

    def outcomes(
        self, results: Sequence[Result], measurements: Sequence[Measurement]
    ) -> list[Outcome]:
        """For results of one model."""
        samples = [
            result.provenance.scored_as.sample(measurement)
            for result, measurement in zip(results, measurements, strict=True)
        ]
        offsets = [self._offsets(result.provenance.calibration_id) for result in results]
        doubted = [result.provenance.doubted_proteins for result in results]
        outcomes = score_doubting(samples, self._model(results[0].model_id), offsets, doubted)
        return list(map(with_levels, outcomes, map(marker_levels, measurements)))
