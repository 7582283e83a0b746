"""Whole copies of the models in use. Putting one together reads all of its reference."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from adaptms.domain.errors import StoreError
from adaptms.method import archive
from adaptms.store.schema import explained

FOLDER = "store.models"
_NAME = "[0-9a-f]" * 64


class Shelf:
    """Files that are no part of the store: any may be missing, and one that is damaged is remade.

    `fetch` gives a model's or a site calibration's bytes from the ledger.
    """

    def __init__(
        self, home: Path, fetch: Callable[[str], bytes], in_use: Callable[[], Collection[str]]
    ) -> None:
        self._folder, self._fetch, self._in_use = home / FOLDER, fetch, in_use
        self._lock = threading.RLock()  # so that nothing is put back behind an erasure

    def artifact(self, artifact_id: str) -> bytes:
        """What `fetch` gives."""
        if artifact_id not in self._in_use():
            return self._fetch(artifact_id)
        with suppress(Exception):  # a damaged archive can fail in many ways
            content = (self._folder / artifact_id).read_bytes()
            if archive.unpack(content)[1] == artifact_id:
                return content
        content = self._fetch(artifact_id)
        with self._lock, suppress(OSError, StoreError):  # a full or read-only disk only costs time
            self.tidy()
            if artifact_id in self._in_use():
                self._folder.mkdir(exist_ok=True)
                (self._folder / artifact_id).write_bytes(content)
        return content

    def tidy(self) -> None:
        """Delete the models that are no longer in use, as none is that holds an erased sample."""
        with self._lock, explained(self._folder):
            for file in self._folder.glob(_NAME):
                if file.name not in self._in_use():
                    file.unlink()
