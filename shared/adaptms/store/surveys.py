"""Figures that take a pass over all samples, kept so that no page has to wait for one."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from adaptms.domain.events import Erased, Event, TaskDefined, Withdrawn

log = logging.getLogger(__name__)

T = TypeVar("T")

EXACT_UP_TO = 2000  # samples
_REST = 10  # times as long as a pass took, before the next: scoring needs the processor too


class _Made(NamedTuple):
    value: Any
    seq: int
    good_until: float


class Surveys:
    """In a large store, the last answer is given while the next is worked out in the background."""

    def __init__(self, samples: Sized) -> None:
        self._samples, self._seq = samples, 0
        self._made: dict[Hashable, _Made] = {}
        self._renewing: set[Hashable] = set()
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(1, "survey")

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, or gave a little while ago. Nothing may be decided by it."""
        if len(self._samples) <= EXACT_UP_TO or (made := self._made.get(key)) is None:
            return self.renew(key, make)
        with self._lock:
            outdated = made.seq < self._seq and made.good_until < time.monotonic()
            if outdated and key not in self._renewing:
                self._renewing.add(key)
                self._background.submit(self._renew_quietly, key, make)
        value: T = made.value
        return value

    def renew(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives now."""
        kept, seq, start = self._made, self._seq, time.thread_time()
        value = make()
        if len(self._samples) > EXACT_UP_TO:
            kept[key] = _Made(value, seq, time.monotonic() + _REST * (time.thread_time() - start))
        return value

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        self._seq = event.seq
        if isinstance(event, (Erased, Withdrawn, TaskDefined)):
            self._made = {}

    def close(self) -> None:
        """Wait for the pass under way."""
        self._background.shutdown(cancel_futures=True)

    def _renew_quietly(self, key: Hashable, make: Callable[[], object]) -> None:
        try:
            self.renew(key, make)
        except Exception:  # the next to ask makes it, and is told
            log.exception("a survey failed")
            self._made.pop(key, None)
        self._renewing.discard(key)
