"""Samples in, and the samples that are stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import IO, TYPE_CHECKING

from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import Described, Kind
from adaptms.domain.expressions import Where
from adaptms.domain.kept import Description
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.membership import usable
from adaptms.domain.sample import Sample, SampleEvent
from adaptms.domain.slices import choose
from adaptms.formats.options import ReadOptions
from adaptms.store.references import load_samples
from adaptms.store.store import Store
from adaptms_services.answers.paging import Page, page_of
from adaptms_services.answers.samples import (
    Added,
    AwaitingRow,
    LinesReceipt,
    Receipt,
    SampleHistory,
    StoredSample,
)
from adaptms_services.app.states import stated
from adaptms_services.ingest.events import parse_event
from adaptms_services.ingest.lines import ingest_lines
from adaptms_services.ingest.worker import ingest, refuse

if TYPE_CHECKING:  # the readers bring pandas, which most commands do without
    from adaptms.formats.delivery import Upload

_LOADED = 64  # samples at a time


class Samples:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self, events: Iterable[SampleEvent], actor: str, places: Iterable[str] | None = None
    ) -> list[Receipt]:
        """Store events in order. `places` are their ids in a stream."""
        return ingest(self._store, events, actor, places)

    def add_event(self, raw: bytes, actor: str) -> Receipt:
        """Store one event in its JSON form, or record and raise why not."""
        try:
            [receipt] = self.add([parse_event(raw)], actor)
            if receipt.error:
                raise InputError(receipt.error)
        except InputError as error:
            self.refuse("event", str(error), actor)
            raise
        return receipt

    def add_lines(self, file: IO[bytes], actor: str) -> LinesReceipt:
        """Store events that come as JSON Lines."""
        return ingest_lines(self._store, file, actor)

    def add_files(
        self, files: Sequence["Upload"], sheet: "Upload | None", options: ReadOptions, actor: str
    ) -> Added:
        """Store measurements and a sheet, or either alone."""
        from adaptms_services.ingest.files import ingest_files

        if not (files or sheet):
            raise InputError('the upload has no file: send "files", a "sheet", or both')
        return ingest_files(self._store, files, sheet, options, actor)

    def inspect(
        self, files: Sequence["Upload"], sheet: "Upload | None", options: ReadOptions
    ) -> Added:
        """What `add_files` would answer. Nothing is stored."""
        from adaptms_services.ingest.files import preview_files

        return preview_files(self._store, files, sheet, options)

    def awaiting(self, cursor: int | None, limit: int) -> Page[AwaitingRow]:
        """Labels and metadata for runs that have not come, oldest first."""
        later = [row for row in self._store.samples.awaiting() if row.seq > (cursor or 0)]
        later = sorted(later, key=lambda row: row.seq)[: limit + 1]
        seqs = {row.sample_id: row.seq for row in later}
        return page_of(list(map(_awaiting, later)), limit, lambda row: seqs[row.sample_id])

    def drop_awaiting(
        self, sample_ids: Collection[str], sheet: str | None, every: bool, actor: str
    ) -> list[AwaitingRow]:
        """Take back such rows: these, those of one sheet, or every one."""
        if not (sample_ids or sheet or every):
            raise InputError("name the rows to drop, or their sheet, or all")
        with self._store.transaction(actor) as transaction:
            rows = {row.sample_id: _awaiting(row) for row in self._store.samples.awaiting()}
            if strange := [name for name in sample_ids if name not in rows]:
                raise NotFoundError(f'no row "{strange[0]}" awaits a run')
            if sheet and not any(row.sheet == sheet for row in rows.values()):
                raise NotFoundError(f'no row of "{sheet}" awaits a run')
            named = {*sample_ids, *(i for i, row in rows.items() if sheet and row.sheet == sheet)}
            dropped = [row for row in rows.values() if every or row.sample_id in named]
            for row in dropped:
                transaction.add(Described(sample_id=row.sample_id, metadata={}, dropped=True))
        return dropped

    def refuse(self, name: str, reason: str, actor: str) -> None:
        """Record why something that was sent is not stored."""
        refuse(self._store, name, reason, actor)

    def loading(self) -> AbstractContextManager[None]:
        """Marks a delivery in many parts, so that no first model is built on one of them."""
        return self._store.loading()

    def count(self) -> int:
        """Of the measured samples."""
        return len(self._store.samples)

    def ids(self) -> list[str]:
        """Of the measured samples, in order of arrival."""
        return self._store.samples.ids()

    def get(self, sample_id: str) -> Snapshot | None:
        """A measured sample as it stands."""
        return self._store.samples.get(sample_id)

    def named(self, samples: Iterable[str] = (), subjects: Iterable[str] = ()) -> list[str]:
        """The ids of these samples and of those subjects' samples."""
        stored = self._store.samples
        theirs = (sample_id for name in subjects for sample_id in stored.find_subject(name))
        return list(dict.fromkeys([*map(stored.find, samples), *theirs]))

    def page(self, cursor: int | None, limit: int) -> Page[StoredSample]:
        """Measured samples with their metadata, in order of their latest measurement."""
        later = islice(self._store.samples.after(cursor or 0), limit + 1)
        return page_of(list(map(_shown, later)), limit, lambda s: s.measurement.seq)

    def history(
        self, name: str, as_of: str | None = None, *, details: bool = True
    ) -> SampleHistory:
        """What was known about a sample and what was reported, now or at an earlier time.

        Without `details`, only each task's latest result is sure to have them.
        """
        store = self._store
        sample_id = store.samples.find(name)
        entries = store.history.of_samples([sample_id], store.history.seq_as_of(as_of))
        described = [entry.seq for entry in entries if entry.kind == Kind.METADATA]
        results = [entry for entry in entries if entry.kind == Kind.RESULT]
        latest = {entry.task: entry.seq for entry in results}.values()
        earlier = [entry.seq for entry in results if entry.seq not in latest]
        issued = sorted(
            [*stated(store, earlier, as_of, details=details), *stated(store, latest, as_of)]
        )
        sample = store.samples.get(sample_id)
        return SampleHistory(
            sample_id=sample_id,
            metadata=dict(store.samples.metadata_at(max(described, default=0))),
            withdrawn=sample.withdrawn if sample else sample_id in store.samples.withdrawn,
            erased=sample_id in store.samples.erased,
            results=[result.parsed() for result in issued],
            entries=[entry.shown() for entry in entries if entry.kind != Kind.RESULT],
        )

    def measurements(self, where: Where) -> Iterator[list[Sample]]:
        """For a study, a few at a time: the usable samples that meet every filter."""
        chosen = choose(usable(self._store.samples), where)
        starts = range(0, len(chosen), _LOADED)
        return (load_samples(self._store, chosen[start : start + _LOADED]) for start in starts)

    def genes(self) -> Mapping[str, str]:
        """Protein -> gene names, where known."""
        return dict(self._store.samples.vocabulary.genes)


def _awaiting(row: Description) -> AwaitingRow:
    sheet = row.sheet.name if row.sheet else None
    return AwaitingRow(sample_id=row.sample_id, at=row.at, sheet=sheet, metadata=dict(row.metadata))


def _shown(sample: Snapshot) -> StoredSample:
    return StoredSample(
        sample_id=sample.sample_id,
        withdrawn=sample.withdrawn,
        metadata=dict(sample.metadata),
        measurement=sample.measurement.shown(),
    )
