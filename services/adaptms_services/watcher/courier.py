"""Deliver a folder's finished files, each once. Only the hub's word on a file is journalled."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from adaptms.formats.options import ReadOptions
from adaptms.formats.receipts import FileRead, Reading, SheetReport
from adaptms_services.answers.samples import Added
from adaptms_services.watcher.folder import Folder, Stamp
from adaptms_services.watcher.journal import Delivered, Journal

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 64
_HOLD_SECONDS = (1.0, 300.0)  # before a file that the hub failed on is sent again: first, at most

# Takes (path, name within the folder) pairs.
Send = Callable[[Sequence[tuple[Path, str]], ReadOptions], Reading]


def spelt(name: str) -> str:
    """A name as text, even if its bytes are in no encoding."""
    return name.encode(errors="replace").decode()


class Courier:
    """`check_link` raises if the hub cannot be reached, whatever is sent."""

    def __init__(
        self,
        folder: Folder,
        journal: Journal,
        send: Callable[[Sequence[tuple[Path, str]]], Reading],
        check_link: Callable[[], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._folder, self._journal = folder, journal
        self._send, self._check_link, self._on_refused = send, check_link, on_refused
        self._retry: set[str] = set()
        self._option_files: dict[str, Stamp] | None = None
        self._held_until, self._failures = 0.0, 0
        self.held: dict[str, str] = {}  # the hub answers, but fails on these
        self.locked: dict[str, str] = {}

    def deliver_ready(self, stopped: Callable[[], bool]) -> None:
        """Deliver every file that is new or has changed, and has been quiet for long enough."""
        folder = self._folder
        if folder.option_files != self._option_files:  # other options may mend a refusal
            self._option_files = folder.option_files
            self._retry |= {name for name, file in self._journal.files.items() if file.error}
        ready = folder.ready(self._is_done)
        self.held = {name: self.held[name] for name in ready if name in self.held}
        self.locked = {name: self.locked[name] for name in ready if name in self.locked}
        if not self.held:
            self._failures = 0
        elif time.monotonic() < self._held_until:
            ready = [name for name in ready if name not in self.held]
        for start in range(0, len(ready), _FILES_AT_ONCE):
            if stopped():
                return
            if files := list(filter(None, map(self._news, ready[start : start + _FILES_AT_ONCE]))):
                self._deliver(files)

    def _is_done(self, name: str, stamp: Stamp) -> bool:
        last = self._journal.files.get(name)
        return last is not None and last.stamp == stamp and name not in self._retry

    def _news(self, name: str) -> Delivered | None:
        try:
            with (self._folder.path / name).open("rb") as content:
                sha256 = hashlib.file_digest(content, "sha256").hexdigest()
        except OSError as error:
            self.locked[name] = f"it cannot be opened: {error.strerror}"
            return None
        self.locked.pop(name, None)
        stamp, last = self._folder.seen[name][0], self._journal.files.get(name)
        if self._folder.stamp(name) != stamp:
            return None
        if last and last.sha256 == sha256 and name not in self._retry:  # only touched
            self._journal.add(replace(last, modified_ns=stamp[1]))
        elif (last is None or last.size == 0) and self._is_second_table(name):
            self._journal.add(Delivered(name, *stamp, sha256, None))
        else:
            return Delivered(name, *stamp, sha256, None)
        return None

    def _deliver(self, files: list[Delivered]) -> None:
        above = {parent for file in files for parent in Path(file.name).parents}
        options = [name for name in self._folder.option_files if Path(name).parent in above]
        names = [*(file.name for file in files), *options]
        try:
            answer = self._send([(self._folder.path / name, spelt(name)) for name in names])
            read = list(zip(files, answer.files, strict=True))
        except Exception as error:
            self._check_link()
            self._hold(files, error)
            return
        for file, found in read:
            self._note(file, found)
        for run in answer.held if isinstance(answer, Added) else ():
            fate = str(run.measurement).replace("_", " ")
            log.warning("a run in %s is %s: %s", run.file, fate, run.note)

    def _hold(self, files: list[Delivered], error: Exception) -> None:
        """At a second failure, find the file at fault, so that it keeps no other waiting."""
        if len(files) > 1 and any(file.name in self.held for file in files):
            self._deliver(files[: len(files) // 2])
            self._deliver(files[len(files) // 2 :])
            return
        self.held |= {file.name: f"the hub did not take it: {error}" for file in files}
        first, longest = _HOLD_SECONDS
        self._held_until = time.monotonic() + min(first * 2 ** min(self._failures, 20), longest)
        self._failures += 1

    def _note(self, file: Delivered, found: FileRead) -> None:
        self._journal.add(replace(file, error=found.error, awaits_sheet=found.awaits_sheet))
        self.held.pop(file.name, None)
        if isinstance(found.report, SheetReport) and file.name not in self._retry:
            waiting = {name for name, f in self._journal.files.items() if f.awaits_sheet}
            self._retry |= waiting
            here = {
                name for name in self._folder.seen if Path(name).parent == Path(file.name).parent
            }
            # A plex "F1" matches only in one delivery. Beside other files, it could be theirs.
            if not found.report.matched and set() < here - {file.name} <= waiting:
                self._retry.add(file.name)
                return
        self._retry.discard(file.name)
        if found.error:
            # Not the reason: it may quote a cell, and logs hold no values.
            log.warning("refused %s", spelt(file.name))
            self._on_refused(found.error)
        else:
            log.info("delivered %s", spelt(file.name))

    def _is_second_table(self, name: str) -> bool:
        """Whether the same search's other table was delivered before this one appeared."""
        path = PurePosixPath(name)
        twins = self._journal.twins.get((path.parent, path.name.lower().removesuffix(".gz")), ())
        return any(
            last.error is None and last.stamp == self._folder.stamp(last.name)
            for last in map(self._journal.files.__getitem__, twins)
        )
