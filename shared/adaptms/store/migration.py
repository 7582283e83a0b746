"""From format 1 to the present one.

The entries are written to a new file, which takes the place of the old in one step. Until then the
old file is whole, so a migration that is killed starts again. What the chain covers stays.
"""

from collections.abc import Iterator
from pathlib import Path

from adaptms.store import rows, schema
from adaptms.store.entries import Entry
from adaptms.store.schema import Connection

_BATCH_BYTES = 16 * 2**20


def migrate(old: Connection, path: Path, target: Path) -> None:
    """Write the store at `path`, open as `old`, to `target`. If they are one, it is replaced."""
    draft = target.with_suffix(".migrating")
    with schema.explained(path), old:
        schema.remove(draft)
        schema.check_room(path, target.parent, f"The upgrade to store format {schema.FORMAT}")
        try:
            with schema.connect(draft) as new:
                settings = old.execute("FROM settings WHERE name != 'format'").fetchall()
                for setting in settings:
                    new.execute("INSERT INTO settings VALUES (?, ?)", setting)
                for batch in _batches(old):
                    rows.insert(new, batch)
                new.execute("CHECKPOINT store")
            if target == path:
                old.execute("CHECKPOINT store")  # no log of the old file may outlive it
            old.close()
            schema.install(draft, target)
        finally:
            schema.remove(draft)


def _batches(old: Connection) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    with old.cursor() as reading:
        reading.execute(f"SELECT {', '.join(rows.COLUMNS)} FROM store.ledger")
        while row := reading.fetchone():
            batch.append(entry := Entry(*row))
            if entry.payload == b"":
                pieces = old.execute("SELECT start, piece FROM pieces WHERE seq = ?", [entry.seq])
                entry.payload = b"".join(piece for _, piece in sorted(pieces.fetchall()))
            size += len(entry.body or "") + len(entry.payload or b"")
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    yield batch
