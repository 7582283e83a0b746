"""The ledger: the only way to read and write the database file."""

import re
import shutil
import threading
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import starmap
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from adaptms.domain.errors import StoreBusyError, StoreError
from adaptms.domain.events import Kind
from adaptms.domain.ledger import Head
from adaptms.domain.query import QueryAnswer
from adaptms.domain.types import Floats, Ints
from adaptms.store import rows, schema, sql
from adaptms.store.copying import copy_entries
from adaptms.store.entries import GENESIS, Draft, Entry, seal
from adaptms.store.migration import migrate
from adaptms.store.rows import Row
from adaptms.store.vocabulary import pack

FILE = "store.duckdb"
HEAD_FILE = "head"

_FULL = ", ".join(rows.COLUMNS)
_LIGHT = _FULL.replace("payload", "NULL")
_PAGE = 256  # rows read at a time, so that a long read never keeps a writer waiting
# Of write-ahead log: the least room for it, and the most that a query replays.
_LOG_BYTES = 16 * 2**20


def now() -> str:
    """The present, as the ledger spells time: text in this form sorts in order."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def head_note(head: Head) -> bytes:
    """The content of the head file. It has one length, so that it is overwritten in place."""
    return f"{head.seq:020} {head.hash}\n".encode()


def _noted_head(note: Path) -> Head:
    text = note.read_bytes().strip() if note.exists() else b""
    if parts := re.fullmatch(rb"(\d{1,20}) ([0-9a-f]{64})", text):
        return Head(int(parts[1]), parts[2].decode())
    if text:
        raise StoreError(
            f"{note} is damaged, as after a loss of power, so it cannot tell whether the ledger's "
            "last entries were lost. Delete that file to go on, then run `adaptms verify` and "
            "check that the latest samples are there."
        )
    return Head(0, GENESIS)


def pages_of(seqs: Collection[int]) -> Iterator[list[int]]:
    """Entries' numbers in order, as many at a time as one read takes."""
    ordered = sorted(seqs)
    return (ordered[start : start + _PAGE] for start in range(0, len(ordered), _PAGE))


class Ledger:
    """Append-only entries in a DuckDB file. Safe to share between threads.

    Attributes:
        lost: Entries that were acknowledged, and were not in the file when it was opened.
        purge_pending: Erased content is hidden from readers, but is still on the disk.
    """

    def __init__(self, home: Path, *, read_only: bool = False) -> None:
        self.path, self.read_only, self.purge_pending = home / FILE, read_only, False
        self._lock = threading.RLock()
        self._copying = threading.Lock()  # held by whatever reads the whole file
        self._connection: schema.Connection | None = None
        self._erased: frozenset[int] = frozenset()
        self._stop_query = threading.Event()
        with ExitStack() as opened, schema.explained(home):
            noted = _noted_head(note := home / HEAD_FILE)
            if schema.format_of(connection := self._connected()) < schema.FORMAT:
                self._connection = None
                if read_only:
                    self.path = Path(opened.enter_context(TemporaryDirectory()), FILE)
                migrate(connection, home / FILE, self.path)
            opened.callback(self._disconnect)
            stored, self._last_at = self._last()
            # The head is also kept beside the file, or cutting off the last rows would leave a
            # valid chain. Entries go on from the later of the two, so that a gap stays to be seen.
            self.head = max(stored, noted, key=attrgetter("seq"))
            self.lost = range(stored.seq + 1, self.head.seq + 1)
            if not read_only:
                schema.remove(self.path.with_suffix(".purged"))
                note.touch()
                self._note = opened.enter_context(note.open("r+b", buffering=0))
            self._opened = opened.pop_all()

    def close(self) -> None:
        """Let go of the file."""
        with self._alone():
            self._opened.close()

    def now(self) -> str:
        """The present; or, if the clock has been set back, the moment after the last entry."""
        if (present := now()) > self._last_at:
            return present
        after = datetime.fromisoformat(self._last_at) + timedelta(microseconds=1)
        return after.isoformat(timespec="microseconds")

    def problem(self) -> str | None:
        """Why nothing can be appended, as far as can be told without trying."""
        if self.read_only:
            return "the home is read-only: nothing can be recorded"
        if shutil.disk_usage(self.path.parent).free < _LOG_BYTES:
            return f"the disk of {self.path.parent} is full: free some space"
        return None

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        """Run one statement. Users' text goes in `parameters`, never in `sql`.

        In the table `ledger` a very long body reads `null`; the view `entries` has it whole.
        """
        with self._database() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def on_two_cores(self) -> Iterator[None]:
        """For a pass over the whole ledger at the start, when no scorer needs them."""
        self.query("SET threads = 2")
        try:
            yield
        finally:
            self.query("SET threads = ?", schema.CONFIG["threads"])

    def append(self, drafts: Sequence[Draft], actor: str) -> list[Entry]:
        """Record all of the drafts durably, or none."""
        if self.read_only:
            raise StoreError(self.problem())
        with self._lock:
            head, at, entries = self.head, self.now(), []
            for draft in drafts:
                entries.append(entry := seal(draft, head, at, actor))
                head = Head(entry.seq, entry.hash)
            try:
                with self._database() as connection:
                    rows.insert(connection, entries)
            except StoreError:
                # A full disk can fail the checkpoint after the commit, and spoil the connection.
                self._disconnect()
                if self._last()[0] != head:
                    raise
            self.head, self._last_at = head, at
            with suppress(OSError):  # a note that lags is harmless
                self._note.seek(0)
                self._note.write(head_note(head))
            return entries

    def select(self, where: str, *parameters: Any) -> list[Entry]:
        """Entries without their payloads. `where` may end in ORDER BY and LIMIT."""
        found = self.query(f"SELECT {_LIGHT} FROM ledger WHERE {where}", *parameters)
        return list(map(self._whole, starmap(Entry, found)))

    def seqs_by_kind(self) -> dict[str, "array[int]"]:
        """The numbers of all entries, in order."""
        with self._database() as connection:
            lists = "SELECT kind, list(seq) AS seqs FROM ledger GROUP BY kind"
            found = connection.execute(lists).fetchnumpy()
        pairs = zip(found["kind"], found["seqs"], strict=True)
        return {kind: array("q", np.sort(seqs).tobytes()) for kind, seqs in pairs}

    def find_result(self, result_id: str) -> Entry | None:
        """A result's entry, without its payload."""
        found = self.select("result_key = ?", rows.result_key(result_id))
        return next((entry for entry in found if rows.result_id(entry) == result_id), None)

    def fetch(self, seqs: Collection[int]) -> Iterator[Entry]:
        """Whole entries, in order."""
        for page in pages_of(seqs):
            found = self.query(f"SELECT {_FULL} FROM ledger WHERE {rows.among(page)}")
            entries = sorted(starmap(Entry, found), key=attrgetter("seq"))
            runs = {e.seq: e for e in entries if e.kind == Kind.MEASUREMENT and not e.payload}
            for seq, numbers, values in self.measurements(runs):
                runs[seq].payload = pack(numbers, values)
            yield from map(self._whole, entries)

    def measurements(self, seqs: Collection[int]) -> Iterator[tuple[int, Ints, Floats]]:
        """Entry, protein numbers and intensities, in order. An erased measurement is left out."""
        for page in pages_of(seqs):
            with self._database() as connection:
                found = rows.read_measured(connection, page)
            yield from ((s, *found[s]) for s in page if s in found and s not in self._erased)

    def setting(self, name: str) -> str | None:
        """A value that is no fact about samples or models, and so is outside the chain."""
        found = self.query("SELECT value FROM settings WHERE name = ?", name)
        return found[0][0] if found else None

    def set(self, name: str, value: str) -> None:
        """Keep a setting."""
        self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def user_query(self, text: str, limits: sql.Limits = sql.LIMITS) -> QueryAnswer:
        """A person's SELECT from the documented views, while writing goes on."""
        if not self._copying.acquire(timeout=limits.seconds):
            raise StoreBusyError("the store is busy with a backup or another query: try again")
        try:
            if self.purge_pending:
                raise StoreError("no query runs until an erasure is finished: free some space")
            self._stop_query.clear()
            with self._without_checkpoints():
                return sql.run(self.path, text, limits, self._stop_query)
        finally:
            self._copying.release()

    def copy(self, target: Path, mode: schema.Mode = schema.Mode.PORTABLE) -> None:
        """Write a consistent copy to a new file while writing goes on."""
        with self._copying:
            self._copy(target, mode, "A backup or restore")

    def check_room_to_purge(self) -> None:
        """Refuse an erasure that the disk has no room for, before it is recorded."""
        schema.check_room(self.path, self.path.parent, "An erasure")

    def purge(self, seqs: Collection[int]) -> None:
        """Remove the content of entries from the disk. If that fails, it is hidden nonetheless.

        DuckDB leaves deleted values in its free blocks, so the file is written anew without them.
        """
        self._erased, self.purge_pending = self._erased.union(seqs), True
        if self.read_only:
            return
        clean = self.path.with_suffix(".purged")
        with self._alone(), schema.explained(self.path):
            try:
                self._copy(clean, schema.Mode.WRITE, "An erasure")
                self.query("CHECKPOINT store")  # no log of the old file may outlive it
                self._disconnect()
                schema.install(clean, self.path)
            finally:
                self._disconnect()
                schema.remove(clean)
            self.purge_pending = False

    def _copy(self, target: Path, mode: schema.Mode, purpose: str) -> None:
        with self._database() as connection:
            cursor = connection.cursor()
        with cursor, schema.explained(target):
            schema.check_room(self.path, target.parent, purpose)
            copy_entries(cursor, target, mode, self.head.seq, without=self._erased)

    def _whole(self, entry: Entry) -> Entry:
        if entry.body == rows.BODY_ELSEWHERE:
            with self._database() as connection:
                entry.body = rows.read_body(connection, entry.seq)
        if entry.payload == rows.PAYLOAD_ELSEWHERE:
            with self._database() as connection:
                entry = replace(entry, payload=rows.read_payload(connection, entry.seq))
        return replace(entry, body=None, payload=None) if entry.seq in self._erased else entry

    def _last(self) -> tuple[Head, str]:
        for entry in self.select("true ORDER BY seq DESC LIMIT 1"):
            return Head(entry.seq, entry.hash), entry.recorded_at
        return Head(0, GENESIS), ""

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """With nothing else reading the file. A person's query is ended, not waited for."""
        while not self._copying.acquire(timeout=0.02):
            self._stop_query.set()
        try:
            with self._lock:
                yield
        finally:
            self._copying.release()

    @contextmanager
    def _without_checkpoints(self) -> Iterator[None]:
        """Meanwhile, commits only add to the log, so another process can read the file."""
        with self._database() as connection:
            log = schema.log_of(self.path)
            if not self.read_only and log.exists() and log.stat().st_size > _LOG_BYTES:
                connection.execute("CHECKPOINT store")  # or query after query would put it off
            connection.execute("SET checkpoint_threshold = '1TB'")
        try:
            yield
        finally:
            self.query(schema.CHECKPOINT_AT)
        if self._connection is not connection:  # closing it has checkpointed
            raise StoreError("the store was reopened during the query: try again")

    @contextmanager
    def _database(self) -> Iterator[schema.Connection]:
        with self._lock, schema.explained(self.path):
            yield self._connected()

    def _connected(self) -> schema.Connection:
        if self._connection is None:
            mode = schema.Mode.READ if self.read_only else schema.Mode.WRITE
            self._connection = schema.connect(self.path, mode)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(duckdb.Error):
                self._connection.close()
            self._connection = None
