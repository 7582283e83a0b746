"""A home: the folder that holds a store, and that one process owns at a time."""

import os
from pathlib import Path

from filelock import FileLock, Timeout

from adaptms.domain.errors import StoreBusyError
from adaptms.store import schema
from adaptms.store.ledger import FILE


def is_read_only(home: Path) -> bool:
    """Whether a home has a store that this user cannot write to, as in an archive."""
    return (home / FILE).exists() and not all(os.access(p, os.W_OK) for p in (home, home / FILE))


def own(home: Path) -> FileLock:
    """Create a home that only its owner can read, and become the one process that uses it."""
    with schema.explained(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)  # on Windows, only this mode counts
        home.chmod(0o700)
        lock = FileLock(home / "lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            pass
        else:
            return lock
    raise StoreBusyError(f"{home} is in use by another adaptms: one process owns a store")
