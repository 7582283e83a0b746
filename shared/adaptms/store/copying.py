"""Copy an open store to a new file, for a backup or to leave erased content behind."""

from collections.abc import Set
from pathlib import Path

from adaptms.store import schema

_PAGE = 2048  # entries in one transaction, to bound memory


def copy_entries(
    cursor: schema.Connection, target: Path, mode: schema.Mode, last: int, without: Set[int]
) -> None:
    """Copy the settings and the entries up to `last`, which never change."""
    schema.remove(target)
    schema.connect(target, mode).close()
    schema.attach(cursor, target, "copy", mode)
    try:
        cursor.execute("INSERT OR REPLACE INTO copy.settings FROM store.settings")
        for start in range(0, last, _PAGE):
            page = range(start + 1, min(start + _PAGE, last) + 1)
            erased = f"list_contains({[seq for seq in page if seq in without]}::BIGINT[], seq)"
            blanked = (f"if({erased}, NULL, {c}) AS {c}" for c in ("body", "payload", "result_key"))
            where = f"WHERE seq BETWEEN {page[0]} AND {page[-1]}"
            cursor.execute(
                f"INSERT INTO copy.ledger SELECT * REPLACE ({', '.join(blanked)})"
                f" FROM store.ledger {where}"
            )
            for table in ("measured", "pieces"):
                cursor.execute(
                    f"INSERT INTO copy.{table} FROM store.{table} {where} AND NOT {erased}"
                )
        cursor.execute("CHECKPOINT copy")
    finally:
        cursor.execute("DETACH copy")
