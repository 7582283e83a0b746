"""The scoring worker. It needs no store: only a way to fetch a model by its id."""

import logging
import platform
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distributions

from adaptms.domain.outcome import NoCall, Outcome, ReasonCode
from adaptms.method.cache import ModelCache
from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contaminated_calls import score_doubting
from adaptms.monitoring.contamination import marker_levels, with_levels
from adaptms_services.scoring.messages import Batch, Request, Scored

log = logging.getLogger(__name__)

_PACKAGES = ("adaptms", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu")


@cache
def software() -> dict[str, str]:
    """The versions of everything that can change a probability."""
    found = {name: d.version for name in _PACKAGES for d in distributions(name=name)}
    return {"python": platform.python_version(), **found}


def failure(reason: str) -> Outcome:
    """The outcome of a job that could not be run to its end."""
    return NoCall(ReasonCode.FAILED, f"scoring failed: {reason}").outcome()


class Scorer(ModelCache):
    """Runs batches."""

    def run(self, batch: Batch) -> Scored:
        """Score every request. Only a model that cannot be had raises."""
        by_model = defaultdict(list)
        for i, request in enumerate(batch.requests):
            by_model[request.model_id].append(i)
        outcomes: dict[int, Outcome] = {}
        seconds = {}
        for model_id, indices in by_model.items():
            requests = [batch.requests[i] for i in indices]
            model = self.model(model_id)
            offsets = [self.offsets(request.calibration_id) for request in requests]
            started = time.perf_counter()
            outcomes.update(zip(indices, _score(requests, model, offsets), strict=True))
            seconds[model_id] = (time.perf_counter() - started) / len(indices)
        ordered = [
            with_levels(outcomes[i], marker_levels(request.sample.measurement))
            for i, request in enumerate(batch.requests)
        ]
        return Scored(batch_id=batch.id, outcomes=ordered, seconds=seconds, software=software())


def _score(
    requests: Sequence[Request], model: Model, offsets: Sequence[SiteOffsets | None]
) -> list[Outcome]:
    """A classifier from any package may raise anything; one sample must not take others along."""
    try:
        samples, doubted = [r.sample for r in requests], [r.doubted for r in requests]
        return score_doubting(samples, model, offsets, doubted)
    except Exception as error:
        if len(requests) == 1:
            log.exception("scoring failed", extra={"model_id": model.id})
            return [failure(f"{type(error).__name__}: {error}")]
        return [_score([r], model, [o])[0] for r, o in zip(requests, offsets, strict=True)]
