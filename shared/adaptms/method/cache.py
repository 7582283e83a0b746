"""Models and site calibrations by id, each loaded once."""

import threading
from collections.abc import Callable

import orjson

from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets

# Models as they travel; loaded, with the solver's state, they take about twice this.
_CACHE_BYTES = 128 * 2**20


class ModelCache:
    """`fetch` gives a model's or a calibration's bytes, or raises NotFoundError."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._cache: dict[str, tuple[int, Model | SiteOffsets]] = {}  # least recently used first

    def model(self, model_id: str) -> Model:
        """A model, fetched once."""
        model = self._cached(model_id, Model.from_bytes)
        assert isinstance(model, Model)
        return model

    def offsets(self, calibration_id: str | None) -> SiteOffsets | None:
        """A site calibration, fetched once."""
        if calibration_id is None:
            return None
        offsets = self._cached(calibration_id, lambda raw: SiteOffsets.from_json(orjson.loads(raw)))
        assert isinstance(offsets, SiteOffsets)
        return offsets

    def forget(self) -> None:
        """Drop every cached model, after an erasure."""
        with self._lock:
            self._cache.clear()

    def _cached(
        self, artifact_id: str, load: Callable[[bytes], Model | SiteOffsets]
    ) -> Model | SiteOffsets:
        with self._lock:
            if (found := self._cache.pop(artifact_id, None)) is None:
                raw = self._fetch(artifact_id)
                found = len(raw), load(raw)
                while self._cache and sum(n for n, _ in self._cache.values()) > _CACHE_BYTES:
                    del self._cache[next(iter(self._cache))]
            self._cache[artifact_id] = found
            return found[1]
