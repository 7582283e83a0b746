"""How entries lie in tables: taken apart to be written, and put together again byte for byte.

A checkpoint holds a whole row group in memory, so no row may be large. A long body or payload goes
to `pieces`, and a measurement's payload to `measured`, as numbers that SQL can read. A stand-in
takes its place in `ledger`.
"""

import sys
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import chain
from operator import attrgetter
from typing import Any

import duckdb
import numpy as np
import orjson

from adaptms.domain.events import Kind
from adaptms.domain.types import Floats, Ints
from adaptms.store.entries import Entry
from adaptms.store.schema import Connection
from adaptms.store.vocabulary import unpack

Row = tuple[Any, ...]
_Run = tuple[int, Ints, Floats]  # entry, protein numbers, intensities

COLUMNS = [field.name for field in fields(Entry)]
BODY_ELSEWHERE = "null"  # JSON, so that SQL can read past it, and no entry's body
PAYLOAD_ELSEWHERE = b""

_HEADER = attrgetter("seq", "recorded_at", "actor", "kind", "sample_id", "task")
_ROW_BYTES = 48 * 2**10  # times 2,048 rows: 100 MB for each column of a row group
_VALUE_BYTES = 12  # a float64 intensity and an int32 protein number
# Fewer: a checkpoint rewrites the last row group, and a copy holds one several times over.
_ROW_VALUES = 256
_ROW_CHARACTERS = _ROW_BYTES // 4
# Arrow is the faster way in, but slow to import: a command that stores a few runs does without.
_ARROW_VALUES = 20_000


def result_id(entry: Entry) -> str | None:
    """The id of the result that an entry records."""
    if entry.kind == Kind.RESULT and entry.body:
        with suppress(ValueError, KeyError, TypeError):  # an edited entry is migrated as it is
            return str(orjson.loads(entry.body)["result_id"])
    return None


def result_key(result_id: str) -> int:
    """What a result is indexed by: an index of whole ids would be larger than the results."""
    return zlib.crc32(result_id.encode(errors="replace"))


def insert(connection: Connection, entries: Iterable[Entry]) -> None:
    """Write all of the entries, or none."""
    ledger: list[Row] = []
    pieces: list[Row] = []
    measured: list[_Run] = []
    for entry in entries:
        seq, body, payload = entry.seq, entry.body, entry.payload
        if body and len(body) > _ROW_CHARACTERS and len(body.encode()) > _ROW_BYTES:
            pieces += ((seq, i, part, None) for i, part in _parts(body, _ROW_CHARACTERS))
            body = BODY_ELSEWHERE
        if payload and entry.kind == Kind.MEASUREMENT and len(payload) % _VALUE_BYTES == 0:
            measured.append((seq, *unpack(payload)))
            payload = PAYLOAD_ELSEWHERE
        elif payload and len(payload) > _ROW_BYTES:
            pieces += ((seq, i, None, part) for i, part in _parts(payload, _ROW_BYTES))
            payload = PAYLOAD_ELSEWHERE
        key = result_key(found) if (found := result_id(entry)) else None
        ledger.append((*_HEADER(entry), body, payload, entry.digest, entry.hash, key))
    if not (pieces or measured):
        append(connection, "ledger", ledger)
        return
    connection.begin()
    try:
        append(connection, "pieces", pieces)
        _append_measured(connection, measured)
        append(connection, "ledger", ledger)
    except BaseException:
        with suppress(duckdb.Error):
            connection.rollback()
        raise
    connection.commit()


def among(seqs: Collection[int]) -> str:
    """A condition for these entries, in the form that lets DuckDB pass over other row groups."""
    return f"seq IN ({','.join(map('{:d}'.format, seqs))})"


def read_measured(connection: Connection, seqs: Collection[int]) -> dict[int, tuple[Ints, Floats]]:
    """The protein numbers and intensities of those entries that are measurements."""
    table = connection.execute(f"FROM measured WHERE {among(seqs)}").fetchnumpy()
    parts, uneven = defaultdict(list), set()
    for i in np.argsort(table["start"]):
        numbers, values = table["proteins"][i], table["intensities"][i]
        if len(numbers) != len(values):
            uneven.add(int(table["seq"][i]))  # or the chain would vouch for other pairs than SQL's
        parts[int(table["seq"][i])].append((numbers, values))
    return {
        seq: (np.concatenate([n for n, _ in found]), np.concatenate([v for _, v in found]))
        for seq, found in parts.items()
        if seq not in uneven
    }


def read_body(connection: Connection, seq: int) -> str:
    """A long body. With its pieces gone it is an empty one, which fails its digest."""
    return "".join(_pieces(connection, "body", seq)) or "{}"


def read_payload(connection: Connection, seq: int) -> bytes:
    """A long payload."""
    return b"".join(_pieces(connection, "payload", seq))


def _pieces(connection: Connection, column: str, seq: int) -> list[Any]:
    found = connection.execute(f"SELECT start, {column} FROM pieces WHERE seq = ?", [seq])
    return [piece for _, piece in sorted(row for row in found.fetchall() if row[1] is not None)]


def _parts(whole: Any, size: int) -> list[tuple[int, Any]]:
    return [(start, whole[start : start + size]) for start in range(0, len(whole), size)]


def append(connection: Connection, table: str, rows: Sequence[Row]) -> None:
    if rows:
        # The appender writes its rows in one statement as it closes, and none after an error.
        with connection.appender(table) as appender:
            appender.append_rows(rows)


def _append_measured(connection: Connection, runs: Sequence[_Run]) -> None:
    lengths = [len(values) for _, _, values in runs]
    if not runs or (sum(lengths) < _ARROW_VALUES and "pyarrow" not in sys.modules):
        parts = [
            (seq, start, numbers[start : start + _ROW_VALUES], part)
            for seq, numbers, values in runs
            for start, part in _parts(values, _ROW_VALUES)
        ]
        append(connection, "measured", parts)
        return
    import pyarrow as pa

    def flat(values: Ints | Floats) -> Any:  # `pa.array` would import pandas
        kind = pa.from_numpy_dtype(values.dtype)
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])

    seqs, *lists = zip(*runs, strict=True)
    own = [range(0, length, _ROW_VALUES) for length in lengths]
    run_of, starts = np.repeat(range(len(own)), list(map(len, own))), np.array([*chain(*own)])
    ends = np.cumsum([0, *lengths])
    offsets = flat(np.append(ends[run_of] + starts, ends[-1]).astype(np.int32))
    columns = [flat(np.array(seqs)[run_of]), flat(starts)]
    columns += (pa.ListArray.from_arrays(offsets, flat(np.concatenate(part))) for part in lists)
    table = pa.Table.from_arrays(columns, ["seq", "start", "proteins", "intensities"])
    connection.from_arrow(table).insert_into("measured")
