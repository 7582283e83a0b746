"""What a watcher has delivered, so that a restart does not send everything again."""

import json
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path, PurePosixPath

from adaptms.formats.folders import better_than


@dataclass(frozen=True)
class Delivered:
    """One file, as it was when it was delivered."""

    name: str
    size: int
    modified_ns: int
    sha256: str
    error: str | None  # why it was refused
    awaits_sheet: bool = False

    @property
    def stamp(self) -> tuple[int, int]:
        return self.size, self.modified_ns


class Journal:
    """One JSON line per delivery; a file's last line counts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.files: dict[str, Delivered] = {}
        # A folder and a file name -> the delivered files that hold the same search.
        self.twins: dict[tuple[PurePosixPath, str], set[str]] = {}
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch()
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # cut short by a crash: that file is sent again
                self._note(Delivered(*json.loads(line)))

    def add(self, delivered: Delivered) -> None:
        """Remember a delivery."""
        # A reason may quote a cell, and the next start finds it again.
        kept = replace(delivered, error=delivered.error and "refused")
        with self._path.open("ab") as file:
            # Unlike orjson, json can write a file name whose bytes are in no encoding.
            file.write(b"\n" + json.dumps(astuple(kept)).encode())
        self._note(delivered)

    def _note(self, delivered: Delivered) -> None:
        self.files[delivered.name] = delivered
        path = PurePosixPath(delivered.name)
        for better in better_than(path.name):
            self.twins.setdefault((path.parent, better), set()).add(delivered.name)
