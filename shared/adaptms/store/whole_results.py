"""Whole results: from their payloads or, for those that were re-scored, derived again."""

import logging
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from adaptms.domain.errors import NotFoundError, StoreError
from adaptms.domain.events import Erased, Event, Remainder, ResultIssued, ResultKept
from adaptms.domain.result import Recorded, Result, ScoredMeasurement
from adaptms.store import payloads, remainders
from adaptms.store.entries import Entry
from adaptms.store.history import History
from adaptms.store.ledger import pages_of
from adaptms.store.replaying import Replayer
from adaptms.store.samples import Samples
from adaptms.store.shelf import Shelf
from adaptms.store.tasks import Tasks

log = logging.getLogger(__name__)

_RECENT_BYTES = 32 * 2**20  # a new result is published at once


class WholeResults:
    """What is stored always stands, and details are given only if they are those issued."""

    def __init__(
        self, history: History, samples: Samples, tasks: Tasks, shelf: Shelf, store_id: str
    ) -> None:
        self._history, self._samples, self._tasks, self._id = history, samples, tasks, store_id
        self._shelf, self._replayer = shelf, Replayer(shelf.artifact)
        self._shared = lru_cache(maxsize=64)(self._dictionary)
        self._kept: dict[int, int] = {}  # a result's entry -> the later one that has it whole
        self._recent: OrderedDict[int, bytes] = OrderedDict()
        self._recent_bytes = 0

    def read(self, seqs: Collection[int], *, details: bool) -> Iterator[Recorded]:
        """In order of issue. An erased one is left out."""
        for page in pages_of(seqs):
            found = {seq: json for seq in page if (json := self._recent.get(seq))}
            if len(found) < len(page):
                found |= self._read([seq for seq in page if seq not in found], details)
            yield from (Recorded(seq, found[seq]) for seq in page if seq in found)

    def stored(self, entry: Entry, issued: ResultIssued) -> Result:
        """As much of a result as needs no scoring."""
        if issued.remainder:
            return self._outline(issued)
        return Result.model_validate_json(self._inflated(entry, issued))

    def payload(self, issued: ResultIssued, json: bytes) -> bytes:
        """How a whole result is stored."""
        return payloads.deflate(json, self._shared(issued.task_name, issued.model_id))

    def to_keep(self, seqs: Collection[int]) -> Iterator[tuple[ResultKept, bytes]]:
        """The entries that would make these results independent of their models."""
        for page in pages_of(set(seqs).difference(self._kept)):
            events = (entry.event() for entry in self._history.fetch(page))
            derived = {e.seq: e for e in events if isinstance(e, ResultIssued) and e.remainder}
            for seq, json in self.read(derived, details=True):
                if Result.model_validate_json(json).details_missing is None:
                    own = derived[seq]
                    kept = ResultKept(
                        sample_id=own.sample_id, task_name=own.task_name, result_seq=seq
                    )
                    yield kept, self.payload(own, json)

    def remember(self, issued: Mapping[int, bytes]) -> None:
        """For the store: these have just been recorded."""
        self._recent.update(issued)
        self._recent_bytes += sum(map(len, issued.values()))
        while self._recent_bytes > _RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popitem(last=False)[1])

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        if isinstance(event, ResultKept):
            self._kept[event.result_seq] = event.seq
        elif isinstance(event, Erased):
            self._recent, self._recent_bytes = OrderedDict(), 0
            self._replayer = Replayer(self._shelf.artifact)

    def _read(self, seqs: Sequence[int], details: bool) -> dict[int, bytes]:
        kept = {self._kept[seq]: seq for seq in seqs if seq in self._kept}
        later = {kept[entry.seq]: entry for entry in self._history.fetch(kept) if entry.payload}
        found, by_model = {}, defaultdict(list)
        for entry in self._history.fetch(seqs):
            if not isinstance(issued := entry.event(), ResultIssued):
                continue
            if not issued.remainder or entry.seq in later:
                found[entry.seq] = self._inflated(later.get(entry.seq, entry), issued)
            elif details:
                by_model[issued.model_id].append((self._outline(issued), issued.remainder))
            else:
                found[entry.seq] = self._outline(issued).model_dump_json().encode()
        for own in by_model.values():
            found |= {result.seq: result.model_dump_json().encode() for result in self._derive(own)}
        return found

    def _derive(self, own: Sequence[tuple[Result, Remainder]]) -> Iterator[Result]:
        ready = []
        for result, remainder in own:
            keys = filter(None, (result.model_id, result.provenance.calibration_id))
            sample = self._samples.at(result.provenance.measurement.seq, 0)
            if sample and all(map(self._tasks.artifact_seq, keys)):
                ready.append((result, remainder, sample.measurement))
            else:
                yield remainders.without_details(result, "erased")
        if not ready:
            return
        results, rests, revisions = zip(*ready, strict=True)
        try:
            loaded = self._samples.measurements(revisions)
            again = self._replayer.outcomes(results, [loaded[own.seq] for own in revisions])
        except Exception as error:  # whatever the cause, the call and its reason are still given
            gone = isinstance(error, NotFoundError)
            log.log(logging.INFO if gone else logging.ERROR, "results not derived: %r", error)
            yield from (
                remainders.without_details(r, "erased" if gone else "differs") for r in results
            )
            return
        for result, remainder, outcome in zip(results, rests, again, strict=True):
            whole = remainders.completed(result, remainder, outcome)
            yield whole or remainders.without_details(result, "differs")

    def _outline(self, issued: ResultIssued) -> Result:
        samples, seq = self._samples, issued.measurement_seq
        sample = samples.at(seq, issued.metadata_seq)  # None if its entry was removed
        measured = sample.measurement if sample else None
        looked_up = {
            "source": measured.source if measured else {},
            "measurement": measured.scored if measured else _unknown(seq),
            "model_version": self._tasks.ever()[issued.task_name].models[issued.model_id].version,
            "store": self._id,
            "scored_as": {
                "id": samples.pseudonym(issued.sample_id),
                "subject": samples.pseudonym(sample.subject) if sample else "",
            },
        }
        subject = samples.metadata_at(issued.metadata_seq).get("subject")
        return remainders.outline(issued, subject, looked_up)

    def _inflated(self, entry: Entry, issued: ResultIssued) -> bytes:
        try:
            shared = self._shared(issued.task_name, issued.model_id)
            return payloads.inflate(entry.payload or b"", shared)
        except (zlib.error, KeyError) as error:
            raise StoreError(
                f"ledger entry {entry.seq}, or its model's, was edited: run `adaptms verify`"
            ) from error

    def _dictionary(self, task: str, model_id: str) -> bytes:
        return payloads.dictionary(model_id, self._tasks.ever()[task].models[model_id].summary)


def _unknown(seq: int) -> ScoredMeasurement:
    return ScoredMeasurement(sha256="", revision=0, quantity="", seq=seq)
