"""Results in brief, by entry: read from the ledger when first asked for, and then kept at hand."""

from sys import intern
from typing import cast

from adaptms.domain.events import ResultIssued
from adaptms.store.entries import StoredRow, event_of
from adaptms.store.ledger import Ledger
from adaptms.store.rows import BODY_ELSEWHERE, among

_REMAINDER = ',"remainder":{'  # the last field, and half of a body: only the whole result needs it
_STRETCH = 2048  # entries: reading them all takes little longer than reading one
_PARSED = 8192
_COLUMNS = "seq, recorded_at, actor, kind, sample_id, task, body"


class Briefs:
    """They are kept as their entries have them, in a third of the memory. Readers need no lock."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unread: set[int] = set()
        self._rows: dict[int, StoredRow] = {}
        self._parsed: dict[int, ResultIssued] = {}

    def get(self, seq: int) -> ResultIssued | None:
        """None if it has been erased."""
        if (result := self._parsed.get(seq) or self.read(seq)) and seq not in self._parsed:
            self._remember(result)
        return result

    def read(self, seq: int) -> ResultIssued | None:
        """The same, for a pass over many that are not wanted again soon."""
        row = self._rows.get(seq) or self._read_around(seq)
        return row and cast(ResultIssued, event_of(row))

    def want(self, seq: int) -> None:
        """Keep it at hand, once it has been read."""
        self._unread.add(seq)

    def keep(self, result: ResultIssued, row: StoredRow) -> None:
        """It has just been issued."""
        self._rows[result.seq] = _slim(row)
        self._remember(
            result.model_copy(update={"remainder": None}) if result.remainder else result
        )

    def drop(self, seq: int) -> None:
        self._unread.discard(seq)
        self._rows.pop(seq, None)
        self._parsed.pop(seq, None)

    def _remember(self, result: ResultIssued) -> None:
        if len(self._parsed) >= _PARSED:
            self._parsed = {}
        self._parsed[result.seq] = result

    def _read_around(self, seq: int) -> StoredRow | None:
        start = seq - seq % _STRETCH
        wanted = self._unread.intersection(range(start, start + _STRETCH))
        rows = self._ledger.query(f"SELECT {_COLUMNS} FROM ledger WHERE {among({seq, *wanted})}")
        found = {row[0]: _slim(row) for row in rows if row[-1] not in (None, BODY_ELSEWHERE)}
        self._rows.update({own: found[own] for own in self._unread.intersection(found)})
        self._unread.difference_update(found)
        if seq in found:
            return found[seq]
        return next((e.row() for e in self._ledger.select("seq = ?", seq) if e.body), None)


def _slim(row: StoredRow) -> StoredRow:
    seq, at, actor, kind, sample_id, task, body = row
    brief, cut, _ = body.partition(_REMAINDER)
    names = intern(at), intern(actor), intern(kind), intern(sample_id or ""), intern(task or "")
    return seq, *names, brief + "}" if cut else body
