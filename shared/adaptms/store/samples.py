"""The samples: their measurements and metadata, now and as they were, and who has withdrawn."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import Erased, Event, ProteinsNumbered, Withdrawn
from adaptms.domain.kept import Description, Revision
from adaptms.domain.names import category, unqualified
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.corrections import is_outdated
from adaptms.domain.sample import Measurement, is_reference
from adaptms.domain.source import SheetSource
from adaptms.domain.types import Metadata
from adaptms.store.history import History
from adaptms.store.vocabulary import Vocabulary


class Samples:
    """Whatever it answers is immutable or a copy, so readers need no lock."""

    def __init__(self, history: History, secret: bytes) -> None:
        self._history, self._secret = history, secret
        self.vocabulary = Vocabulary()
        self.withdrawn: Set[str] = frozenset()  # by an admin's act
        self.erased: Set[str] = frozenset()
        self.erased_seqs: Set[int] = frozenset()
        self.stream_place: str | None = None  # of the last stream entry that was stored
        self._withdrawn_subjects: set[str] = set()  # pseudonyms
        self._erased_subjects: set[str] = set()
        self._current: dict[str, Snapshot] = {}  # of the measured, in order of arrival
        self._described: dict[str, tuple[Description, ...]] = {}  # of all, measured or not
        self._metadata: dict[str, Metadata] = {}  # the same, as it stands, if anything is known
        self._unmeasured: dict[str, Description] = {}
        self._measured_seqs: list[int] = []
        self._by_subject: dict[str, set[str]] = {}
        self._dropped: dict[str, set[str]] = {}  # by subject
        self.revised: list[Revision] = []  # every revision but a first, in order
        self._earlier: dict[str, tuple[Revision, ...]] = {}
        self._twins: dict[str, tuple[str, ...]] = {}
        self._measured_at: dict[int, Revision] = {}
        self._described_at: dict[int, Description] = {}
        self._sheets: dict[str, int] = {}  # SHA-256 -> the first entry that it made

    def __len__(self) -> int:
        return len(self._current)

    def __iter__(self) -> Iterator[Snapshot]:
        """The measured samples, in order of arrival."""
        return iter(list(self._current.values()))

    def get(self, sample_id: str) -> Snapshot | None:
        """A measured sample as it stands."""
        return self._current.get(sample_id)

    def earlier(self, sample_id: str) -> tuple[Revision, ...]:
        """The measurements that a sample had before its present one, oldest first."""
        return self._earlier.get(sample_id, ())

    def revisions(self, sample: Snapshot) -> tuple[Revision, ...]:
        """Those, and its present one."""
        return (*self.earlier(sample.sample_id), sample.measurement)

    def first_seq(self, sample: Snapshot) -> int:
        """The entry with which it arrived."""
        return self.revisions(sample)[0].seq

    def set_twins(self, sample_id: str, twins: tuple[str, ...]) -> None:
        """For the store, which keeps the evidence."""
        self._twins[sample_id] = twins
        if sample := self.get(sample_id):
            self._current[sample_id] = replace(sample, twins=twins)

    def ids(self) -> list[str]:
        """Of the measured samples, in order of arrival."""
        return list(self._current)

    def metadata(self, sample_id: str) -> Metadata:
        """What is known of a sample, measured or not."""
        return self._metadata.get(sample_id, {})

    def all_metadata(self) -> dict[str, Metadata]:
        """The same for every sample."""
        return self._metadata.copy()

    def newest(self) -> Iterator[str]:
        """The ids of the measured, from the last to arrive."""
        return reversed(self.ids())

    def after(self, seq: int) -> Iterator[Snapshot]:
        """The samples whose present measurement came after an entry, in that order."""
        seqs = self._measured_seqs
        return self._measured_in(map(seqs.__getitem__, range(bisect_right(seqs, seq), len(seqs))))

    def last_measured(self) -> Iterator[Snapshot]:
        """All of them, from the one whose present measurement came last."""
        return self._measured_in(reversed(self._measured_seqs))

    def _measured_in(self, seqs: Iterable[int]) -> Iterator[Snapshot]:
        for measured in map(self._measured_at.get, seqs):
            sample = self.get(measured.sample_id) if measured else None
            if sample and sample.measurement is measured:
                yield sample

    def awaiting(self) -> list[Description]:
        """What is known of runs that have not come. A reference channel never does."""
        return [row for row in list(self._unmeasured.values()) if not is_reference(row.metadata)]

    def outdated(self, sample_id: str, cells: Metadata, sheet: SheetSource) -> set[str]:
        """The columns in which a sheet's row would undo a correction."""
        versions, since = self._described.get(sample_id, ()), self._sheets.get(sheet.sha256)
        return {c for c, value in cells.items() if is_outdated(versions, c, value, sheet, since)}

    def find(self, name: str) -> str:
        """A sample's id, from the id or from a generic name that only one source has used."""
        if name in self._described or name in self.erased:
            return name
        found = [s for s in list(self._described) if s.endswith(name) and unqualified(s) == name]
        if len(found) > 1:
            raise InputError(f'"{name}" could be any of: {", ".join(found[:10])}')
        if not found:
            raise NotFoundError(f'no sample "{name}"')
        return found[0]

    def of_subject(self, name: str) -> list[str]:
        """A subject's samples, in order of collection; none for a name that nobody has."""
        found = list(self._by_subject.get(category(name), ()))
        return sorted(found, key=lambda s: (self.metadata(s).get("collected_at", ""), s))

    def find_subject(self, name: str) -> list[str]:
        """As `of_subject`, for a name that a user gave, and with any rows that were dropped."""
        dropped = list(self._dropped.get(category(name), ()) if name.strip() else ())
        gone = [i for i in dropped if (known := self._described.get(i)) and known[-1].dropped]
        if not (found := [*self.of_subject(name), *sorted(gone)]):
            raise NotFoundError(f'no subject "{name}"')
        return found

    def at(self, measurement_seq: int, metadata_seq: int, person: str = "") -> Snapshot | None:
        """A sample as a model or result pinned it; None if it has been erased."""
        if (measured := self._measured_at.get(measurement_seq)) is None:
            return None
        metadata = self.metadata_at(metadata_seq)
        return Snapshot(measured.sample_id, measured, metadata_seq, metadata, person=person)

    def metadata_at(self, seq: int) -> Metadata:
        """What one metadata entry said."""
        return found.metadata if (found := self._described_at.get(seq)) else {}

    def as_of(self, seq: int) -> dict[str, Metadata]:
        """The samples that had been measured by one entry, with what was then known of them."""
        measured = {m.sample_id for m in list(self._measured_at.values()) if m.seq <= seq}
        known = {d.sample_id: d.metadata for d in list(self._described_at.values()) if d.seq <= seq}
        return {sample_id: known.get(sample_id, {}) for sample_id in sorted(measured)}

    def set_by(self, sample_id: str, column: str) -> Description | None:
        """The entry that gave a column its present value."""
        versions = list(self._described.get(sample_id, ()))
        values = [category(version.metadata.get(column, "")) for version in versions]
        while len(values) > 1 and values[-1] == values[-2]:
            del versions[-1], values[-1]
        return versions[-1] if values and values[-1] else None

    def was_described_again(self, sample_id: str) -> bool:
        """Whether what was first known of it has been changed or added to."""
        return len(self._described.get(sample_id, ())) > 1

    def is_erased(self, sample_id: str, subject: str | None = None) -> bool:
        """Whether the sample, or that subject, may not be stored again."""
        return sample_id in self.erased or self._is_among(subject, self._erased_subjects)

    def pseudonym(self, name: str) -> str:
        """How a sample or subject is known outside the hub: in models and to workers."""
        return hashlib.blake2b(name.encode(), key=self._secret, digest_size=10).hexdigest()

    def measurements(self, revisions: Sequence[Revision]) -> Mapping[int, Measurement]:
        """Stored measurements, by the number of their entry."""
        quantities = {revision.seq: revision.quantity for revision in revisions}
        # A run in which nothing was found has no values to be read back, and is not erased.
        empty = (r for r in revisions if not r.depth and r.seq in self._measured_at)
        return {r.seq: Measurement([], np.empty(0), r.quantity) for r in empty} | {
            seq: self.vocabulary.measurement(numbers, values, quantities[seq])
            for seq, numbers, values in self._history.measurements(quantities)
        }

    def measure(self, event: Revision) -> None:
        """For the store: fold in the next entry."""
        sample_id = event.sample_id
        if last := self.get(sample_id):
            self._earlier[sample_id] = self.revisions(last)
            self.revised.append(event)
        self._measured_at[event.seq] = event
        self._measured_seqs.append(event.seq)
        self._described.setdefault(sample_id, ())
        self._metadata.setdefault(sample_id, {})
        self._unmeasured.pop(sample_id, None)
        self._refresh(event)
        self.stream_place = event.stream_place or self.stream_place

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        match event:
            case ProteinsNumbered():
                self.vocabulary.extend(event)
            case Withdrawn():
                self.withdrawn = self.withdrawn | frozenset(event.samples)
                self._withdrawn_subjects.update(event.subjects)
                for sample in filter(None, map(self.get, event.samples)):
                    self._current[sample.sample_id] = replace(sample, withdrawn=True)
            case Erased():
                self._erase(event)

    def describe(self, event: Description) -> None:
        """For the store: fold in the next entry."""
        sample_id, self.stream_place = event.sample_id, event.stream_place or self.stream_place
        if sample_id in self._metadata:
            self._leave_subject(sample_id)
        self._described_at[event.seq] = event
        if event.dropped:
            # Its entries remain, so its subject's erasure must still find it.
            subject = category(self.metadata(sample_id).get("subject", ""))
            self._dropped.setdefault(subject, set()).add(sample_id)
        earlier = () if event.dropped else self._described.get(sample_id, ())
        self._described[sample_id] = (*earlier, event)
        self._metadata[sample_id] = event.metadata
        if event.sheet:
            self._sheets.setdefault(event.sheet.sha256, event.seq)
        if subject := category(event.metadata.get("subject", "")):
            self._by_subject.setdefault(subject, set()).add(sample_id)
        if sample := self.get(sample_id):
            self._refresh(sample.measurement)
        elif event.metadata:
            self._unmeasured[sample_id] = event
        else:
            del self._metadata[sample_id]
            self._unmeasured.pop(sample_id, None)

    def _refresh(self, measured: Revision) -> None:
        sample_id = measured.sample_id
        versions, metadata = self._described[sample_id], self.metadata(sample_id)
        # A subject's withdrawal covers a later sample for as long as it is said to be theirs.
        withdrawn = sample_id in self.withdrawn or self._is_among(
            metadata.get("subject"), self._withdrawn_subjects
        )
        seq = versions[-1].seq if versions else 0
        twins = self._twins.get(sample_id, ())
        self._current[sample_id] = Snapshot(sample_id, measured, seq, metadata, withdrawn, twins)

    def _is_among(self, subject: str | None, pseudonyms: set[str]) -> bool:
        return bool(pseudonyms and subject and self.pseudonym(category(subject)) in pseudonyms)

    def _leave_subject(self, sample_id: str) -> None:
        subject = category(self.metadata(sample_id).get("subject", ""))
        if (theirs := self._by_subject.get(subject)) is not None:
            theirs.discard(sample_id)
            if not theirs:
                del self._by_subject[subject]

    def _erase(self, event: Erased) -> None:
        self.erased = self.erased | frozenset(event.samples)
        self.erased_seqs = self.erased_seqs | frozenset(event.entries)
        self._erased_subjects.update(event.subjects)
        for sample_id in event.samples:
            self._leave_subject(sample_id)
            self._current.pop(sample_id, None)
            self._earlier.pop(sample_id, None)
            self._described.pop(sample_id, None)
            self._metadata.pop(sample_id, None)
            self._unmeasured.pop(sample_id, None)
        for seq in event.entries:
            self._measured_at.pop(seq, None)
            self._described_at.pop(seq, None)
