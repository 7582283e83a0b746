"""Runs that came under an id in use, and were kept apart from that sample."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import ConflictSettled, Erased, Event, HeldRunDescribed, RunHeld
from adaptms.domain.names import category
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Metadata
from adaptms.store.history import History
from adaptms.store.samples import Samples
from adaptms.store.vocabulary import unpack


@dataclass(slots=True, frozen=True)
class Conflict:
    held: RunHeld
    metadata: Metadata  # its own, which the stored sample has not been given
    seqs: tuple[int, ...]  # all of its entries
    settled: ConflictSettled | None = None

    @property
    def waits(self) -> bool:
        """For a person. A failed run does not: the good one stands."""
        return self.settled is None and self.held.cause != "failed"


class Conflicts:
    """By the number of the entry that holds the run."""

    def __init__(self, history: History, samples: Samples) -> None:
        self._history, self._samples = history, samples
        self._all: dict[int, Conflict] = {}
        self._under: dict[str, tuple[int, ...]] = {}

    def all(self) -> list[Conflict]:
        """Settled or not, oldest first."""
        return list(self._all.values())

    def under(self, sample_id: str) -> list[Conflict]:
        """The same for one id."""
        return list(filter(None, map(self._all.get, self._under.get(sample_id, ()))))

    def find(self, seq: int) -> Conflict:
        if (found := self._all.get(seq)) is None:
            raise NotFoundError(f"no conflict {seq}: `adaptms conflicts` lists them")
        return found

    def measurement(self, held: RunHeld) -> Measurement:
        [entry] = self._history.fetch([held.seq])
        numbers, values = unpack(entry.payload or b"")
        return self._samples.vocabulary.measurement(numbers, values, held.quantity)

    def seqs_about(self, sample_ids: Collection[str], subjects: Collection[str]) -> set[int]:
        """The entries, under other ids, of what became these samples or is these subjects'."""
        people = set(map(category, subjects))
        return {
            seq
            for conflict in self.all()
            if (conflict.settled and conflict.settled.became in sample_ids)
            or ("subject" in conflict.metadata and category(conflict.metadata["subject"]) in people)
            for seq in conflict.seqs
        }

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        match event:
            case RunHeld():
                self._all[event.seq] = Conflict(event, event.metadata, (event.seq,))
                self._under[event.sample_id] = (*self._under.get(event.sample_id, ()), event.seq)
            case HeldRunDescribed() | ConflictSettled():
                known = self._all[event.conflict]
                known = replace(known, seqs=(*known.seqs, event.seq))
                self._all[event.conflict] = (
                    replace(known, settled=event)
                    if isinstance(event, ConflictSettled)
                    else replace(known, metadata=event.metadata)
                )
            case Erased():
                for seq in event.entries:
                    self._all.pop(seq, None)
