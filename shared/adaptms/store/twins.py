"""Which runs are of one specimen, and the fingerprints by which more are found."""

import threading
from collections.abc import Iterable, Iterator

import numpy as np

from adaptms.domain import fingerprint
from adaptms.domain.events import Erased, Event, TwinsFound, TwinsSeparated
from adaptms.domain.fingerprint import Fingerprints
from adaptms.domain.kept import Description, Revision
from adaptms.domain.neighbours import Neighbours
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.specimens import MOST_RUNS, disagreements, specimen_of, specimens
from adaptms.domain.twins import FEWEST_OTHERS, find_twins
from adaptms.store.samples import Samples
from adaptms.store.tasks import Tasks

_AT_ONCE = 512
_SETTLED = 1536  # runs: up to here, all are judged again as the cohort doubles


class Twins:
    """Runs are examined a batch at a time, before they are scored or learnt from."""

    def __init__(self, samples: Samples, tasks: Tasks, examined_seq: int) -> None:
        self._samples, self._tasks = samples, tasks
        self.examined_seq = examined_seq  # every measurement up to here has been examined
        self._links: dict[str, dict[str, TwinsFound]] = {}
        self._separated: set[frozenset[str]] = set()
        self._specimen: dict[str, str] = {}  # sample -> the name that it was given
        self._named: dict[str, set[str]] = {}
        self._shared: set[str] = set()  # names that a few runs have
        self._unexamined: dict[str, int] = {}  # sample -> its measurement's entry
        self._indexing = threading.Lock()  # taken after the store, never before
        self._unindexed: dict[str, Revision] = {}
        self._index = Neighbours()
        self._ids: list[str] = []  # by row
        self._row: dict[str, int] = {}
        # Their rows are empty. A pool is the average patient, and so everybody's nearest run.
        self._controls: set[str] = set()

    @property
    def behind(self) -> bool:
        return bool(self._unexamined)

    def links(self, sample_id: str) -> list[TwinsFound]:
        """The evidence for each of a run's twins."""
        return list(self._links.get(sample_id, {}).values())

    def linked(self) -> set[str]:
        """The runs that may have a sibling."""
        named = (name for key in list(self._shared) for name in list(self._named.get(key, ())))
        return {*list(self._links), *named}

    def specimen(self, sample_id: str) -> list[Snapshot]:
        """All runs of a run's specimen, in order of arrival; none if it is the only one."""
        if not self._siblings(sample_id):
            return []
        near = self._reach([sample_id], by_subject=False)
        theirs = {s for name in near for s in self._of_subject(name)}
        found = filter(None, map(self._samples.get, near | theirs))
        runs = {s.sample_id: s for s in found if s.run_type == "patient" and not s.withdrawn}
        own = next((g for g in specimens(list(runs.values())) if sample_id in g), [])
        return sorted((runs[name] for name in own), key=self._samples.first_seq)

    def specimens(self, sample_ids: Iterable[str]) -> Iterator[list[Snapshot]]:
        """The same for many runs, with each specimen once."""
        seen: set[str] = set()
        for name in sample_ids:
            if name not in seen and (runs := self.specimen(name)):
                seen.update(run.sample_id for run in runs)
                yield runs

    def mixed_up(self, runs: list[Snapshot]) -> list[str]:
        """The columns that one specimen's runs should agree on, and do not."""
        return disagreements([s.metadata for s in runs], (r.task.label for r in self._tasks))

    def kin(self, sample: Snapshot) -> set[str]:
        """The other runs of a run's specimen and subject, and of theirs in turn."""
        if not self._links and not self._shared:
            return set()
        found = self._reach([sample.sample_id], by_subject=True)
        return found - {sample.sample_id} if any(map(self._siblings, found)) else set()

    def hold_on(self, sample_id: str, measurement_seq: int) -> str | None:
        """Why a run's results may be somebody else's."""
        if (runs := self.specimen(sample_id)) and (columns := self.mixed_up(runs)):
            return f"a possible mix-up: another run of this specimen has another {columns[0]}"
        return None

    def held_samples(self) -> Iterable[str]:
        """The linked runs, less the plain pairs that agree."""
        found: set[str] = set()
        for name in self.linked():
            runs = {name, *self._siblings(name)}
            if len(runs) > 2 or self.mixed_up(list(filter(None, map(self._samples.get, runs)))):
                found |= runs
        return found

    def around(self, sample_id: str) -> tuple[Fingerprints, Fingerprints]:
        """A stored run's fingerprint, and those of the runs that are most like it."""
        with self._indexing:
            self._catch_up()
            row, known = self._row[sample_id], self._index
            others = known.nearest(known.prints[row : row + 1])[0][0]
            others = known.prints[others[others != row]]
            return known.prints[row].copy(), others[others["tags"].any(axis=1)]

    def examine(self) -> tuple[list[str], list[TwinsFound]]:
        """Within a transaction: the next runs that wait, and the news among their twins."""
        with self._indexing:
            self._catch_up()
            names = [name for name, _ in zip(self._unexamined, range(_AT_ONCE), strict=False)]
            rows = [self._row[name] for name in names]
            if self._has_doubled(names):
                rows += [row for name, row in self._row.items() if name not in self._unexamined]
            news: dict[frozenset[str], TwinsFound] = {}
            for found in find_twins(self._index, rows):
                other, one = (self._ids[row] for row in sorted((found.row, found.other)))
                if self._is_news(one, other):
                    news[frozenset((one, other))] = TwinsFound(
                        sample_id=one,
                        twin=other,
                        distance=round(found.distance, 4),
                        strangers=round(found.strangers, 4),
                    )
            return names, list(news.values())

    def examined(self, names: Iterable[str], seq: int) -> None:
        """What `examine` found, when the ledger's head was `seq`, has been recorded."""
        with self._indexing:
            for name in names:
                if self._unexamined.get(name, seq + 1) <= seq:
                    del self._unexamined[name]
            self.examined_seq = next(iter(self._unexamined.values()), seq + 1) - 1

    def measure(self, revision: Revision) -> None:
        """For the store: fold in the next entry, after the samples have."""
        self._drop(revision.sample_id)
        self._await(revision, revision.seq)

    def describe(self, description: Description) -> None:
        """The same."""
        name = description.sample_id
        if "specimen" in description.metadata or name in self._specimen:
            self._name(name, specimen_of(description.metadata))
        sample = self._samples.get(name) if name in self._row else None
        if sample and self._is_control(name) != (name in self._controls):
            self._await(sample.measurement, description.seq)

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        name = event.sample_id
        match event:
            case TwinsFound() if self._samples.get(event.twin):
                for one, other in ((name, event.twin), (event.twin, name)):
                    self._set(one, {**self._links.get(one, {}), other: event})
            case TwinsSeparated():
                self._separated.update(frozenset((name, other)) for other in event.twins)
                self._unlink(name, event.twins)
            case Erased():
                for name in event.samples:
                    self._drop(name)
                    self._unindex(name)
                    self._name(name, "")

    def _has_doubled(self, names: list[str]) -> bool:
        """Whether a small cohort does so with these runs, and can tell more about the earlier."""
        patients = len(self._row) - len(self._controls)
        if patients - len(self._unexamined) >= _SETTLED:
            return False
        before = patients - len(self._unexamined.keys() - self._controls)
        return _doublings(before) < _doublings(before + len(set(names) - self._controls))

    def _await(self, measured: Revision, seq: int) -> None:
        """Index and examine it afresh, because of entry `seq`."""
        if measured.revision > 1 or seq != measured.seq:
            self._unindex(measured.sample_id)
        with self._indexing:
            self._unindexed[measured.sample_id] = measured
            if seq > self.examined_seq:
                self._unexamined[measured.sample_id] = seq

    def _is_control(self, sample_id: str) -> bool:
        sample = self._samples.get(sample_id)
        return sample is not None and sample.run_type != "patient"

    def _is_news(self, one: str, other: str) -> bool:
        runs = map(self._samples.get, (one, other))
        known = other in self._links.get(one, ()) or frozenset((one, other)) in self._separated
        return not known and all(run and run.run_type == "patient" for run in runs)

    def _siblings(self, sample_id: str) -> list[str]:
        key = self._specimen.get(sample_id, "")
        named = list(self._named.get(key, ())) if key in self._shared else []
        return [*self._links.get(sample_id, ()), *named]

    def _of_subject(self, sample_id: str) -> list[str]:
        return self._samples.of_subject(self._samples.metadata(sample_id).get("subject", ""))

    def _reach(self, waiting: list[str], *, by_subject: bool) -> set[str]:
        found, visited = set(waiting), set[str]()
        while waiting:
            more = self._siblings(name := waiting.pop())
            if by_subject and name not in visited:
                visited.update(theirs := self._of_subject(name))
                more += theirs
            waiting += set(more) - found
            found.update(more)
        return found

    def _name(self, sample_id: str, key: str) -> None:
        if (old := self._specimen.get(sample_id, "")) == key:
            return
        self._specimen[sample_id] = key
        self._named.get(old, set()).discard(sample_id)
        if key:
            self._named.setdefault(key, set()).add(sample_id)
        for each in filter(None, (old, key)):
            is_shared = 1 < len(self._named[each]) <= MOST_RUNS
            (self._shared.add if is_shared else self._shared.discard)(each)

    def _drop(self, sample_id: str) -> None:
        """Its values are no longer those that its twins were found by."""
        if sample_id in self._links:
            self._unlink(sample_id, list(self._links[sample_id]))

    def _unindex(self, sample_id: str) -> None:
        with self._indexing:
            self._controls.discard(sample_id)
            self._unindexed.pop(sample_id, None)
            self._unexamined.pop(sample_id, None)
            if (row := self._row.pop(sample_id, None)) is not None:
                self._index.forget(row)

    def _unlink(self, sample_id: str, others: Iterable[str]) -> None:
        for twin in others:
            for one, other in ((sample_id, twin), (twin, sample_id)):
                self._set(one, {k: v for k, v in self._links.get(one, {}).items() if k != other})

    def _set(self, sample_id: str, links: dict[str, TwinsFound]) -> None:
        self._links[sample_id] = links
        if not links:
            del self._links[sample_id]
        self._samples.set_twins(sample_id, tuple(links))

    def _catch_up(self) -> None:
        if not (new := list(self._unindexed.values())):
            return
        texts = {measured.seq: measured.fingerprint for measured in new}
        old = [measured for measured in new if not measured.fingerprint]  # of store format 1
        for start in range(0, len(old), _AT_ONCE):
            for seq, one in self._samples.measurements(old[start : start + _AT_ONCE]).items():
                texts[seq] = one.fingerprint
        for measured in new:
            if self._is_control(measured.sample_id):
                self._controls.add(measured.sample_id)
                texts[measured.seq] = ""
        empty = fingerprint.encode(np.zeros((), fingerprint.FINGERPRINT))
        self._index.add(fingerprint.decode([text or empty for text in texts.values()]))
        self._row.update((name, row) for row, name in enumerate(self._unindexed, len(self._ids)))
        self._ids += self._unindexed
        self._unindexed = {}


def _doublings(count: int) -> int:
    return (count // (FEWEST_OTHERS + 1)).bit_length()
