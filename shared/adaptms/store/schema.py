"""The layout of the database file, and how it is opened."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

import duckdb

from adaptms.domain.errors import StoreBusyError, StoreError
from adaptms.store.views import VIEWS

Connection = duckdb.DuckDBPyConnection

FORMAT = 2
_BLOCK_BYTES = 2**15
MEMORY_LIMIT = "384MB"  # it is a cache: the default would take 80% of the machine
# Of write-ahead log, before DuckDB moves it into the file. That holds writes for a tenth of a
# second, however little there is.
CHECKPOINT_AT = "SET checkpoint_threshold = '64MiB'"

# Rows are in the order of `seq`, so the bounds of each row group find an entry. An index on
# `ledger.seq` would be slower: it fetches row by row, and each fetch decompresses a row group.
_TABLES = """
    CREATE TABLE settings (name VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);
    CREATE TABLE ledger (
        seq BIGINT NOT NULL, recorded_at VARCHAR NOT NULL, actor VARCHAR NOT NULL,
        kind VARCHAR NOT NULL, sample_id VARCHAR, task VARCHAR,
        body VARCHAR USING COMPRESSION zstd,
        -- Bundles hardly compress, and trying makes checkpoints and look-ups many times slower.
        payload BLOB USING COMPRESSION uncompressed,
        digest VARCHAR NOT NULL USING COMPRESSION zstd,
        hash VARCHAR NOT NULL USING COMPRESSION zstd,
        result_key UINTEGER
    );
    CREATE INDEX ledger_sample ON ledger (sample_id);
    CREATE INDEX ledger_result ON ledger (result_key);
    CREATE TABLE measured (
        seq BIGINT NOT NULL, start BIGINT NOT NULL, proteins INTEGER[] NOT NULL,
        -- Compression would save a tenth, and double the pause of a checkpoint.
        intensities DOUBLE[] NOT NULL USING COMPRESSION uncompressed
    );
    CREATE INDEX measured_seq ON measured (seq);
    CREATE TABLE pieces (
        seq BIGINT NOT NULL, start BIGINT NOT NULL,
        body VARCHAR USING COMPRESSION uncompressed, payload BLOB USING COMPRESSION uncompressed
    );
    CREATE INDEX pieces_seq ON pieces (seq);
"""

CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,  # every query is small, and the cores belong to the scorers
}


class Mode(StrEnum):
    """How a file is attached, as DuckDB's options."""

    READ = "READ_ONLY"
    WRITE = "ROW_GROUP_SIZE 2048"  # small, as a checkpoint rewrites the last group
    # For backups, which older clients can then open. Appending to such a file is 20 times slower.
    PORTABLE = "ROW_GROUP_SIZE 2048, STORAGE_VERSION 'v1.4.0'"


def attach(connection: Connection, path: Path | str, name: str, mode: Mode) -> None:
    """Attach a database file."""
    literal = str(path).replace("'", "''")  # ATTACH takes no parameters
    # Each row group fills blocks of its own, so large ones would be half empty.
    blocks = f", BLOCK_SIZE {_BLOCK_BYTES}" * (mode is not Mode.READ and not Path(path).exists())
    connection.execute(f"ATTACH '{literal}' AS {name} (TYPE duckdb, {mode}{blocks})")


def connect(path: Path, mode: Mode = Mode.WRITE) -> Connection:
    """Open a store's file as it is, or create one in the current format."""
    connection = duckdb.connect(
        config=CONFIG | {"temp_directory": "" if mode is Mode.READ else f"{path}.tmp"}
    )
    try:
        with explained(path):
            connection.execute("SET enable_progress_bar = false")  # it would go to stdout
            attach(connection, path, "store", mode)
            connection.execute("USE store")
            if not connection.execute("SHOW TABLES").fetchall():
                views = "".join(f"CREATE VIEW {name} AS {sql};" for name, sql in VIEWS.items())
                connection.execute(
                    f"BEGIN; {_TABLES} {views}"
                    f"INSERT INTO settings VALUES ('format', '{FORMAT}'); COMMIT"
                )
            if (found := format_of(connection)) > FORMAT:
                raise StoreError(
                    f"{path} is in store format {found}, and this adaptms reads up to format "
                    f"{FORMAT}. Upgrade adaptms; the file has not been changed."
                )
            if found == FORMAT:  # format 1 did not bound its rows, and may need far more
                connection.execute("SET memory_limit = ?", [MEMORY_LIMIT])
                connection.execute(CHECKPOINT_AT)
    except StoreError:
        connection.close()
        raise
    return connection


def format_of(connection: Connection) -> int:
    """The format of an open store."""
    [(value,)] = connection.execute("SELECT value FROM settings WHERE name = 'format'").fetchall()
    return int(value)


def log_of(path: Path) -> Path:
    """A database's write-ahead log."""
    return Path(f"{path}.wal")


def remove(path: Path) -> None:
    """Delete a database file, with its log and what it has spilled to disk."""
    log_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    shutil.rmtree(f"{path}.tmp", ignore_errors=True)


def install(new: Path, path: Path) -> None:
    """Put one closed database in the place of another, for good before anything is added to it."""
    if log_of(path).exists() and log_of(path).stat().st_size:
        raise StoreError(f"{path} was not replaced, as its log could not be written into it")
    new.replace(path)
    if os.name == "posix":  # elsewhere a folder cannot be opened
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_room(path: Path, folder: Path, purpose: str) -> None:
    """Refuse to copy a database into a folder where the copy would fill the disk."""
    size = sum(file.stat().st_size for file in (path, log_of(path)) if file.exists())
    # As the copy grows, its log and its last row groups are on the disk twice.
    needed, free = size + min(size, 256 * 10**6), shutil.disk_usage(folder).free
    if free < needed:
        raise StoreError(
            f"{purpose} writes the store anew, which needs {needed / 1e6:,.0f} MB free in "
            f"{folder}; there are {free / 1e6:,.0f} MB. Free some space and repeat the step."
        )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the database's failures into ones that name the file and the way out."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if "lock" in str(error).lower().split():
            raise StoreBusyError(f"{path} is open in another program: {error}") from error
        advice = " Free some space and repeat the step." if "No space" in str(error) else ""
        raise StoreError(f"{path}: {error}.{advice}") from error
