"""Ledger entries, and the hashes that chain them."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from adaptms.domain.errors import StoreError
from adaptms.domain.events import Event, Kind, read_event
from adaptms.domain.ledger import Head, LedgerEntry

GENESIS = "0" * 64

# An entry's header and body: seq, time, actor, kind, sample id, task and JSON.
StoredRow = tuple[int, str, str, str, str | None, str | None, str]


def event_of(row: StoredRow) -> Event:
    """What it records."""
    try:
        return read_event(row[6], *row[:6])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(damage(row, error)) from error


def damage(row: StoredRow, error: Exception) -> str:
    """For an entry that cannot be read or folded."""
    return (
        f"ledger entry {row[0]} ({row[3]} {row[4] or row[5] or ''}) was edited, or an entry that "
        f"it needs was removed ({error!r:.300}). Restore a backup."
    )


class Draft(NamedTuple):
    """An entry that has no place in the chain yet."""

    kind: str
    body: str  # JSON
    sample_id: str | None = None
    task: str | None = None
    payload: bytes | None = None  # the bulky part, read only on demand


@dataclass(slots=True)
class Entry:
    """One row of the ledger, column by column."""

    seq: int
    recorded_at: str  # ISO 8601, UTC
    actor: str
    kind: str
    sample_id: str | None
    task: str | None
    body: str | None  # JSON; None once erased
    payload: bytes | None
    digest: str  # of body and payload: it stands in for them after an erasure
    hash: str

    def event(self) -> Event | None:
        """What it records; None once erased."""
        return read_event(self.body, *self._header()) if self.body else None

    def row(self) -> StoredRow:
        return *self._header(), self.body or ""

    def link(self) -> bytes:
        """What this entry adds to the chain. It can be shown without revealing the entry."""
        return hashlib.sha256(orjson.dumps((*self._header(), self.digest))).digest()

    def shown(self) -> LedgerEntry:
        """As the API and the announcements show it."""
        return LedgerEntry(
            seq=self.seq,
            at=self.recorded_at,
            actor=self.actor,
            kind=Kind(self.kind),
            sample_id=self.sample_id,
            task=self.task,
            body=orjson.loads(self.body or "{}"),
            erased=self.body is None,
            digest=self.digest,
            hash=self.hash,
        )

    def _header(self) -> tuple[int, str, str, str, str | None, str | None]:
        return self.seq, self.recorded_at, self.actor, self.kind, self.sample_id, self.task


def digest_of(body: str, payload: bytes | None) -> str:
    """Hash of an entry's content. JSON holds no NUL, so the two parts cannot be confused."""
    digest = hashlib.sha256(body.encode() + b"\0")
    digest.update(payload or b"")
    return digest.hexdigest()


def chain(previous: str, link: bytes) -> str:
    """The hash of an entry, from the hash of the one before."""
    return hashlib.sha256(previous.encode() + link).hexdigest()


def seal(draft: Draft, head: Head, at: str, actor: str) -> Entry:
    """The entry that follows `head`."""
    digest = digest_of(draft.body, draft.payload)
    entry = Entry(
        head.seq + 1, at, actor, draft.kind, draft.sample_id, draft.task, draft.body,
        draft.payload, digest, "",
    )  # fmt: skip
    entry.hash = chain(head.hash, entry.link())
    return entry
