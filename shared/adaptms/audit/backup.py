"""Back a store up while it serves, and restore it."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from adaptms.audit.findings import Findings
from adaptms.audit.verify import check_chain
from adaptms.domain.errors import InputError, StoreError
from adaptms.domain.events import AccessChanged
from adaptms.domain.ledger import Restored
from adaptms.store import schema
from adaptms.store.home import own
from adaptms.store.ledger import FILE, HEAD_FILE, head_note
from adaptms.store.store import Store


def backup(store: Store, path: Path) -> None:
    """Write the whole store, models included, to one new file that only its owner can read."""
    if path.exists():
        raise InputError(f"{path} exists: a backup never overwrites")
    if fault := _fault(store, Findings()):
        raise StoreError(
            f"no backup was made, as it could not be restored: {fault}. Run `adaptms verify`, "
            "and keep a copy of the home folder, made while no hub runs."
        )
    with schema.explained(path), TemporaryDirectory(dir=path.parent) as folder:
        store.copy(copy := Path(folder, FILE))
        copy.chmod(0o600)
        copy.replace(path)


def restore(path: Path, home: Path) -> Restored:
    """Make a backup the store of a home that has none, once its chain has been checked."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    lock = own(home)
    try:
        if (home / FILE).exists():
            raise InputError(f"{home} has a store already: restore into a new --home")
        with schema.explained(path), TemporaryDirectory(dir=home) as folder:
            shutil.copyfile(path, Path(folder, FILE))
            with closing(Store(Path(folder))) as store:
                if fault := _fault(store, findings := Findings()):
                    raise InputError(f"{path} was not restored: {fault}")
                head, tokens = store.head, [token.name for token in store.tokens]
                store.append((AccessChanged(change="revoked", name=n) for n in tokens), "restore")
                store.copy(restored := Path(folder, "restored"), schema.Mode.WRITE)
            schema.log_of(home / FILE).unlink(missing_ok=True)  # of a store that was deleted
            (home / HEAD_FILE).write_bytes(head_note(store.head))
            schema.install(restored, home / FILE)
    finally:
        lock.release()
    return Restored(home=str(home), entries=findings.entries, head=str(head), revoked_tokens=tokens)


def _fault(store: Store, findings: Findings) -> str | None:
    """Why a store could not be restored. A loss that is on record is no reason."""
    check_chain(store, findings, head := store.head)
    faults = (f"entry {p.seq}: {p.problem}" for p in findings.problems if not p.lost)
    return next(faults, None if head.seq else "it is empty")
