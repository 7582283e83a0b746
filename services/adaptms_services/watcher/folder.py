"""A watched folder's files, and how long each has been left alone."""

import time
from collections.abc import Callable
from pathlib import Path

from adaptms.domain.errors import AdaptmsError, InputError
from adaptms.formats.folders import OPTIONS_FILE, scan

Stamp = tuple[int, int]  # size, and time of change

_PATIENCE = 1.25  # quiet periods that a file waits, at most, for others in its folder


class FolderLostError(AdaptmsError):
    """The folder is gone, or its share is not mounted."""


class Folder:
    """It polls, since network shares announce no changes, and it only reads."""

    def __init__(self, path: Path, quiet_seconds: float) -> None:
        if not path.is_dir():
            raise InputError(f"{path}: not a folder that can be watched")
        self.path, self._quiet_seconds = path.resolve(), max(quiet_seconds, 0.001)
        self._device = self.path.stat().st_dev
        # Name -> its stamp, and when we first saw that. A share's clock is not ours.
        self.seen: dict[str, tuple[Stamp, float]] = {}
        self.option_files: dict[str, Stamp] = {}
        self.passed_over: dict[str, str] = {}

    def look(self) -> None:
        """Scan the tree. Raises FolderLostError."""
        self._check()
        now, found = time.monotonic(), scan(self.path)
        stamps = {self._name(path): self.stamp(self._name(path)) for path in found.files}
        self.passed_over = {self._name(path): why for path, why in found.passed_over.items()}
        before, self.option_files, seen = self.seen, {}, {}
        for name, stamp in stamps.items():
            if stamp is None:
                self.passed_over[name] = "it cannot be opened, or is a link that leads nowhere"
            elif Path(name).name.lower() == OPTIONS_FILE:
                self.option_files[name] = stamp
            else:
                seen[name] = before[name] if before.get(name, [None])[0] == stamp else (stamp, now)
        self.seen = seen

    def ready(self, is_done: Callable[[str, Stamp], bool]) -> list[str]:
        """The files that are not done and have been quiet for long enough, oldest first."""
        now = time.monotonic()
        quiet_for = {
            name: (now - since) / self._quiet_seconds
            for name, (stamp, since) in self.seen.items()
            if not is_done(name, stamp)
        }
        # A sheet and its table are copied together, and generic names match only in one delivery.
        settling = {Path(name).parent for name, share in quiet_for.items() if share < 1}
        ready = [
            name
            for name, share in quiet_for.items()
            if share >= (_PATIENCE if Path(name).parent in settling else 1)
        ]
        return sorted(ready, key=lambda name: self.seen[name][0][1])

    def stamp(self, name: str) -> Stamp | None:
        try:
            found = (self.path / name).stat()
        except OSError:
            return None
        return found.st_size, found.st_mtime_ns

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _check(self) -> None:
        try:
            device, is_empty = self.path.stat().st_dev, not any(self.path.iterdir())
        except OSError as error:
            raise FolderLostError(f"the folder cannot be read: {error.strerror}") from None
        if is_empty and device != self._device:  # what an unmounted share leaves behind
            raise FolderLostError("the folder is empty and on another disk: mount its share")
        self._device = device
