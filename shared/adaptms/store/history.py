"""Look-ups in the past: entries by number, sample, kind, time or text."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime, time
from typing import TypeVar

from adaptms.domain.errors import InputError
from adaptms.domain.events import Described, Event, Kind, Refused, kinds_of
from adaptms.domain.names import unqualified
from adaptms.domain.types import Floats, Ints
from adaptms.store.entries import Entry
from adaptms.store.ledger import Ledger, pages_of
from adaptms.store.rows import among
from adaptms.store.vocabulary import unpack

E = TypeVar("E", bound=Event)

_PAGE = 2000
_DATE = re.compile(r"\d{4}-\d\d")
# A new sample is scored, and a new result's place published, at once: both are kept at hand.
_RECENT_BYTES = 40 * 2**20
_RECENT_KINDS = (Kind.MEASUREMENT, Kind.RESULT)
_OF_ONE_SAMPLE = (
    *_RECENT_KINDS,
    Kind.METADATA,
    Kind.CALL_CHANGED,
    Kind.SUSPECT,
    Kind.RESULT_KEPT,
    Kind.RELEASED,
)


class History:
    """The ledger, read-only."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._recent: dict[int, Entry] = {}
        self._recent_bytes = 0
        self._shown: dict[int, Entry] = {}
        self._by_kind: dict[str, array[int]] = {
            kind: array("q") for kind in Kind
        } | ledger.seqs_by_kind()

    def fetch(self, seqs: Collection[int]) -> Iterator[Entry]:
        """Whole entries, in order; those just recorded come from memory."""
        at_hand = [self._recent.get(seq) for seq in sorted(seqs)]
        return filter(None, at_hand) if all(at_hand) else self.read(seqs)

    def read(self, seqs: Collection[int]) -> Iterator[Entry]:
        """Whole entries, in order, as the file has them."""
        return self._ledger.fetch(seqs)

    def measurements(self, seqs: Collection[int]) -> Iterator[tuple[int, Ints, Floats]]:
        """Entry, protein numbers and intensities, in no set order. An erased one is left out."""
        at_hand = {seq: entry for seq in seqs if (entry := self._recent.get(seq))}
        yield from ((seq, *unpack(entry.payload or b"")) for seq, entry in at_hand.items())
        yield from self._ledger.measurements([seq for seq in seqs if seq not in at_hand])

    def get(self, seqs: Collection[int]) -> list[Entry]:
        """Entries without their payloads, in order."""
        pages = map(among, pages_of(seqs))
        return [entry for page in pages for entry in self._ledger.select(f"{page} ORDER BY seq")]

    def get_often(self, seqs: Collection[int]) -> dict[int, Entry]:
        """The same by number, for a page that changes little: scattered ones are slow to read."""
        last = self._shown
        found = {seq: last[seq] for seq in seqs if seq in last}
        found |= {entry.seq: entry for entry in self.get([s for s in seqs if s not in found])}
        self._shown = found if len(last) > _PAGE else last | found
        return found

    def walk(self, last: int) -> Iterator[Entry]:
        """Every entry up to `last`, without payloads."""
        for start in range(0, last, _PAGE):
            end = min(start + _PAGE, last)
            yield from self._ledger.select("seq > ? AND seq <= ? ORDER BY seq", start, end)

    def strays(self) -> list[Entry]:
        """Rows that are outside the chain."""
        return self._ledger.select("seq < 1")

    def gaps(self) -> list[range]:
        """The entries that are missing before a later one."""
        found = self._ledger.query(
            "SELECT lag(seq, 1, 0) OVER (ORDER BY seq) + 1 AS first, seq FROM ledger "
            "WHERE seq > 0 QUALIFY first < seq"
        )
        return [range(*gap) for gap in found]

    def seqs(
        self,
        kinds: Sequence[Kind],
        *,
        after: int = 0,
        until: int | None = None,
        task: str | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[int]:
        """The numbers of the entries of some kinds."""
        rows = self._ledger.query(
            "SELECT seq FROM ledger WHERE seq > $1 AND seq <= $2 AND list_contains($3, kind) "
            f"AND ($4 IS NULL OR task = $4) ORDER BY seq {'DESC' * newest_first} LIMIT $5",
            after, self._ledger.head.seq if until is None else until, list(map(str, kinds)),
            task, limit,
        )  # fmt: skip
        return [seq for (seq,) in rows]

    def seqs_of(self, cls: type[Event], after: int = 0) -> list[int]:
        """The numbers of the entries of one class, in no set order."""
        seqs = (self._by_kind[kind] for kind in kinds_of(cls))
        return [seq for own in seqs for seq in own[bisect_right(own, after) :]]

    def events(self, cls: type[E], *, after: int = 0, task: str | None = None) -> list[E]:
        """The events of one class that have not been erased, in order."""
        entries = self.get(self.seqs_of(cls, after))
        events = (entry.event() for entry in entries if task in (None, entry.task))
        return [event for event in events if isinstance(event, cls)]

    def of_samples(self, sample_ids: Collection[str], until: int | None = None) -> list[Entry]:
        """Every entry about these samples, in order."""
        last = self._ledger.head.seq if until is None else until
        # The index serves only a list of values, and no other condition beside it.
        listed = f"sample_id IN ({', '.join('?' * len(sample_ids)) or 'NULL'}) ORDER BY seq"
        return [entry for entry in self._ledger.select(listed, *sample_ids) if entry.seq <= last]

    def seqs_about(self, sample_ids: Collection[str]) -> set[int]:
        """These samples' entries, and the refusals that name them or any subject they have had."""
        own = self.of_samples(sample_ids)
        described = (entry.event() for entry in own if entry.kind == Kind.METADATA)
        subjects = (e.metadata.get("subject", "") for e in described if isinstance(e, Described))
        names = filter(None, {*sample_ids, *map(unqualified, sample_ids), *subjects})
        # Not part of a longer name; but `_` and `.` part names in a file's, so they do not count.
        named = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])", re.I)
        refusals = (r for r in self.events(Refused) if named.search(f"{r.name} {r.reason}"))
        return {entry.seq for entry in own} | {refusal.seq for refusal in refusals}

    def search(
        self, text: str = "", kinds: Sequence[Kind] = (), *, before: int | None = None, limit: int
    ) -> list[Entry]:
        """Entries that mention some text in any case, or are of that day or month; newest first.

        Page with `before`, the last `seq` seen.
        """
        before = before or self._ledger.head.seq + 1
        if not text:
            seqs: list[int] = []
            for own in (self._by_kind[kind] for kind in set(kinds or Kind)):
                end = bisect_left(own, before)
                seqs += own[max(end - limit, 0) : end]
            return self.get(sorted(seqs)[-limit:])[::-1]
        if own_entries := self.of_samples([text]):
            # A sample's id, in full. Most of a ledger is entries that name no sample but their own.
            others = (self._by_kind[kind] for kind in set(kinds or Kind).difference(_OF_ONE_SAMPLE))
            found = {e.seq: e for e in own_entries if not kinds or e.kind in kinds}
            for entry in self.get([seq for own in others for seq in own]):
                if text in (entry.body or ""):
                    found[entry.seq] = entry
            return [found[seq] for seq in sorted(found, reverse=True) if seq < before][:limit]
        # Asked apart: a subquery would have every page read the whole ledger.
        long = "SELECT DISTINCT seq FROM pieces WHERE contains(lower(body), lower($1))"
        in_pieces = [0, *(seq for (seq,) in self._ledger.query(long, text))]
        worded = text.lower().replace(" ", "_")  # as in "rolled back"
        return self._ledger.select(
            "seq < $1 AND ($2 OR list_contains($3, kind)) AND (contains(kind, $7) OR "
            "starts_with(recorded_at, $8) OR list_contains($6, seq) OR "
            "contains(lower(concat_ws(' ', actor, sample_id, task, body)), lower($4))) "
            "ORDER BY seq DESC LIMIT $5",
            before, not kinds, ["", *map(str, kinds)], text, limit, in_pieces, worded,
            text.replace(" ", "T") if _DATE.match(text) else "no time",
        )  # fmt: skip

    def seq_as_of(self, when: str | None) -> int:
        """The head at a time in ISO form. A bare date means its end; no zone means UTC."""
        if when is None:
            return self._ledger.head.seq
        try:
            moment = datetime.fromisoformat(when)
            if len(when) <= len("2027-01-01"):
                moment = datetime.combine(date.fromisoformat(when), time.max)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            raise InputError(
                f'"{when}" is not a date such as 2027-03-31 or 2027-03-31T14:00'
            ) from None
        sql = "SELECT coalesce(max(seq), 0) FROM ledger WHERE recorded_at <= ?"
        return int(self._ledger.query(sql, moment.isoformat(timespec="microseconds"))[0][0])

    def keep(self, entries: Sequence[Entry]) -> None:
        """For the store: these have just been recorded."""
        for entry in entries:
            self._by_kind[entry.kind].append(entry.seq)
            if entry.kind == Kind.ERASED:
                self._recent, self._recent_bytes, self._shown = {}, 0, {}
            elif entry.kind in _RECENT_KINDS:
                self._recent[entry.seq] = entry
                self._recent_bytes += _size(entry)
        while self._recent_bytes > _RECENT_BYTES:
            self._recent_bytes -= _size(self._recent.pop(next(iter(self._recent))))


def _size(entry: Entry) -> int:
    return len(entry.body or "") + len(entry.payload or b"")
