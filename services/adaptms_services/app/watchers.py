"""The watchers that have reported to this hub, and which of them have gone silent."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

from pydantic import TypeAdapter

from adaptms.domain.errors import InputError, NotFoundError, StoreError
from adaptms.store.store import Store
from adaptms_services.answers.watchers import REPORT_SECONDS, WatcherState, WatcherStatus

log = logging.getLogger(__name__)

SILENT_SECONDS = 6 * REPORT_SECONDS
_SAVE_SECONDS = 300.0  # so that, after a crash, `heard_at` is still about right
_MAX_WATCHERS = 200
_SETTING = "watchers"
_SILENCE = "it has stopped reporting: its computer, its network or its token has failed"


@dataclass
class _Heard:
    status: WatcherStatus
    at: float


class Watchers:
    """They are remembered outside the ledger, so one that dies while the hub is down shows too."""

    def __init__(self, store: Store, serving: bool) -> None:
        self._store, self._lock, self._saved_at = store, threading.Lock(), -inf
        # A hub that has just started gives each its time. Without one, none can deliver.
        started = time.monotonic() if serving else -inf
        saved = store.setting(_SETTING)
        known = TypeAdapter(list[WatcherStatus]).validate_json(saved) if saved else []
        self._heard = {(one.computer, one.folder): _Heard(one, started) for one in known}

    def report(self, state: WatcherState) -> WatcherStatus:
        """Take a watcher's word on itself."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        status, key = WatcherStatus(**dict(state), heard_at=now), (state.computer, state.folder)
        with self._lock:
            before = self._heard.get(key)
            if before is None and len(self._heard) >= _MAX_WATCHERS:
                raise InputError(
                    f"the hub knows {_MAX_WATCHERS} watchers: forget some with `adaptms unwatch`"
                )
            self._heard[key] = _Heard(status, time.monotonic())
            if before is None or before.status.condition != status.condition:
                self._changed(status)
            elif time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self._save()
        return status

    def all(self) -> list[WatcherStatus]:
        with self._lock:
            for heard in self._heard.values():
                expected = heard.status.condition not in ("stopped", "silent")
                if expected and time.monotonic() - heard.at > SILENT_SECONDS:
                    update = {"condition": "silent", "problem": _SILENCE}
                    heard.status = heard.status.model_copy(update=update)
                    if heard.at > -inf:
                        self._changed(heard.status)
            return [self._heard[key].status for key in sorted(self._heard)]

    def forget(self, folder: str, computer: str | None = None) -> list[WatcherStatus]:
        """For a folder that is watched no more. A watcher that still runs is back at once."""
        with self._lock:
            keys = [key for key in self._heard if key[1] == folder and computer in (None, key[0])]
            if not keys:
                raise NotFoundError(f'no watcher of "{folder}": `adaptms status` lists them')
            gone = [self._heard.pop(key).status for key in keys]
            self._save()
        return gone

    @contextmanager
    def listening_for_silence(self) -> Iterator[None]:
        """So that it is logged though nobody asks."""
        stop = threading.Event()

        def listen() -> None:
            while not stop.wait(SILENT_SECONDS / 6):
                self.all()

        (thread := threading.Thread(target=listen, name="watchers", daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _changed(self, status: WatcherStatus) -> None:
        level = logging.WARNING if status.problem else logging.INFO
        log.log(level, "watcher of %s on %s: %s", status.folder, status.computer, status.condition)
        self._save()

    def _save(self) -> None:
        """Without the files: their names and refusals may be about people."""
        known = [heard.status.model_dump_json(exclude={"files"}) for heard in self._heard.values()]
        self._saved_at = time.monotonic()
        with suppress(StoreError):  # a hub with a full disk should still show its watchers
            self._store.set(_SETTING, f"[{','.join(known)}]")
