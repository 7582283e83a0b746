"""Watch a folder tree, and keep the hub and the log told of how that goes."""

import hashlib
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from adaptms.domain.errors import InputError
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms_services.answers.watchers import (
    LISTED,
    REPORT_SECONDS,
    TEXT_LENGTH,
    Condition,
    Undelivered,
    WatcherState,
)
from adaptms_services.logs import redact
from adaptms_services.watcher.courier import Courier, Send, spelt
from adaptms_services.watcher.folder import Folder, FolderLostError
from adaptms_services.watcher.journal import Journal

log = logging.getLogger(__name__)

# A table cut at a line end still parses, so only time tells that a file is complete.
QUIET_SECONDS = 15.0
_RETRY_SECONDS = 5.0
_STALLED_SECONDS = 900.0  # longer than the largest file takes; a share that hangs never returns


class Watcher:
    """Call `run`, or use it as a context manager to have a thread do so.

    `journal` is a folder for what the watcher remembers. `send` takes files to the hub and
    `report` the watcher's state: both may raise while the hub is away.
    """

    def __init__(
        self,
        folder: Path,
        send: Send,
        journal: Path,
        *,
        quiet_seconds: float = QUIET_SECONDS,
        options: ReadOptions = DEFAULTS,
        report: Callable[[WatcherState], object] = lambda _: None,
        on_refused: Callable[[str], None] = lambda _: None,
    ) -> None:
        if options.corrections == "overwrite":
            raise InputError("a watcher undoes no corrections: use `adaptms label` for that")
        self._folder, self._report = Folder(folder, quiet_seconds), report
        key = hashlib.sha256(bytes(self._folder.path)).hexdigest()[:16]
        self._journal = Journal(journal / f"{key}.jsonl")
        self._courier = Courier(
            self._folder, self._journal, lambda files: send(files, options), self.report, on_refused
        )
        self._pause = max(min(quiet_seconds / 4, 1.0), 0.05)
        self._polled_at, self._link_is_down = time.monotonic(), False
        self._state = WatcherState(
            computer=_cut(socket.gethostname()),
            folder=_cut(str(self._folder.path)),
            condition="watching",
        )
        self._logged: set[str] = set()
        self._stop, self._news = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self.run, name="watcher", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()

    def stop(self) -> None:
        """End `run` after the delivery under way."""
        self._stop.set()

    @property
    def state(self) -> WatcherState:
        if self._stop.is_set():
            return self._with("stopped", None)
        if time.monotonic() - self._polled_at > _STALLED_SECONDS:
            return self._with("stalled", "the folder or the hub has not answered for 15 minutes")
        return self._state

    def report(self) -> None:
        """Tell the hub the state. This is also the test of the link."""
        try:
            self._report(self.state)
        except Exception:
            self._link_is_down = True
            raise
        self._link_is_down = False

    def run(self) -> None:
        """Poll until stopped."""
        reporter = threading.Thread(target=self._keep_reporting, name="reporter", daemon=True)
        reporter.start()
        pause = 0.0
        try:
            while not self._stop.wait(pause):
                started = time.thread_time()
                try:
                    self.poll()
                    # A large tree is looked at less often, so that looking never takes a core.
                    pause = max(self._pause, 4 * min(time.thread_time() - started, 1.0))
                except Exception:  # it is in the state and the log, and nothing is marked as sent
                    pause = min(2 * pause + 0.1, _RETRY_SECONDS)
        finally:
            self._stop.set()
            self._news.set()
            reporter.join(_RETRY_SECONDS)

    def poll(self) -> None:
        """Look once, and deliver what is ready. Raises if the folder or the link fails."""
        try:
            self._folder.look()
            if self._link_is_down:
                self.report()
            self._courier.deliver_ready(self._goes_no_further)
        except Exception as error:
            lost = isinstance(error, FolderLostError)
            self._note("folder_lost" if lost else "failing", str(error) or type(error).__name__)
            raise
        problem = next(iter(self._courier.held.values()), None)
        self._note("failing" if problem else "watching", problem)

    def _goes_no_further(self) -> bool:
        self._polled_at = time.monotonic()
        return self._stop.is_set()

    def _keep_reporting(self) -> None:
        """On a thread of its own, so that a long upload is no silence."""
        stalled = False
        while True:
            self._news.clear()
            last, state = self._stop.is_set(), self.state
            if state.condition == "stalled" and not stalled:
                log.warning("cannot deliver from %s: %s", state.folder, state.problem)
            stalled = state.condition == "stalled"
            with suppress(Exception):  # the next poll tries the link, and says what is wrong
                self.report()
            if last:
                return
            self._news.wait(REPORT_SECONDS)

    def _note(self, condition: Condition, problem: str | None) -> None:
        before, folder, journal = self._state, self._folder, self._journal.files
        done = [journal[name] for name in folder.seen if name in journal]
        passed_over = self._courier.locked | folder.passed_over
        for name in passed_over.keys() - self._logged:
            log.warning("passed over %s: %s", spelt(name), passed_over[name])
        self._logged = set(passed_over)
        refused = {f.name: f.error.removeprefix(f"{f.name}: ") for f in reversed(done) if f.error}
        left = refused | self._courier.held | passed_over
        listed = [Undelivered(name=_cut(n), reason=_cut(left[n])) for n in list(left)[:LISTED]]
        self._state = self._with(condition, problem and _cut(problem)).model_copy(
            update={
                "delivered": len(done) - len(refused),
                "undelivered": len(left),
                "files": tuple(listed),
            }
        )
        self._polled_at = time.monotonic()
        if problem and self._state.problem != before.problem:
            log.warning("cannot deliver from %s, trying again: %s", before.folder, problem)
        elif before.problem and not problem:
            log.info("watching %s again", before.folder)
        if self._state != before:
            self._news.set()

    def _with(self, condition: Condition, problem: str | None) -> WatcherState:
        return self._state.model_copy(update={"condition": condition, "problem": problem})


def _cut(text: str) -> str:
    return redact(spelt(text))[:TEXT_LENGTH]
