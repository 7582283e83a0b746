"""Which runs each site and instrument has, kept up to date so that nothing scans all samples."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Literal, NamedTuple

from adaptms.domain import events
from adaptms.domain.records import Snapshot
from adaptms.domain.standing import Basis, Origin
from adaptms.domain.task import Task
from adaptms.store.store import Store

Roll = Basis | Literal["runs"]  # "runs" are the patients'

# Each is rare, and bears on samples that it does not name as its own.
_START_AFRESH = (events.Withdrawn, events.Erased, events.TaskDefined, events.QcHoldCleared)
_changes = count(1)


class Counted(NamedTuple):
    """One origin's runs."""

    site: str  # as they were first spelt
    instrument: str
    sizes: dict[Roll, int]
    change: int  # differs whenever a run, a result or a comparator of its own does


@dataclass(slots=True)
class _Site:
    spelt: tuple[str, str]
    rolls: defaultdict[Roll, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    change: int = 0


@dataclass(slots=True)
class _Register:
    """For one question."""

    task: Task
    unread: dict[str, None]
    sites: dict[Origin, _Site] = field(default_factory=dict)
    seen: dict[str, Snapshot] = field(default_factory=dict)


class Census:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._noting = threading.Lock()  # the listener must not wait for a first count of all
        self._registers: dict[str, _Register] = {}

    def notice(self, recorded: Sequence[events.Event]) -> None:
        """The store's listener."""
        with self._noting:
            if any(isinstance(event, _START_AFRESH) for event in recorded):
                self._registers = {}
            for register in self._registers.values():
                register.unread.update((e.sample_id, None) for e in recorded if e.sample_id)

    def sites(self, task: Task) -> dict[Origin, Counted]:
        """Those with a patient's run or a pool."""
        with self._lock:
            return {
                origin: Counted(*site.spelt, sizes, site.change)
                for origin, site in self._read(task).sites.items()
                if (sizes := {roll: len(ids) for roll, ids in site.rolls.items() if ids})
            }

    def latest(self, task: Task, origin: Origin, roll: Roll, most: int) -> list[Snapshot]:
        """The last to be put on an origin's roll, in order of measurement."""
        with self._lock:
            register = self._read(task)
            ids = site.rolls[roll] if (site := register.sites.get(origin)) else {}
            found = [register.seen[sample_id] for sample_id in islice(reversed(ids), most)]
        return sorted(found, key=lambda sample: sample.measurement.seq)

    def _read(self, task: Task) -> _Register:
        question = repr((task.label, task.conditions, task.numeric, task.where, task.horizon))
        with self._noting:
            if (register := self._registers.get(question)) is None:
                register = _Register(task, dict.fromkeys(self._store.samples.ids()))
                self._registers[question] = register
            unread, register.unread = register.unread, {}
        for sample in filter(None, map(self._store.samples.get, unread)):
            self._enter(register, sample)
        return register

    def _enter(self, register: _Register, sample: Snapshot) -> None:
        name, origin, before = sample.sample_id, sample.origin, register.seen.get(sample.sample_id)
        if (site := register.sites.get(origin)) is None:
            spelt = sample.metadata.get("site", ""), sample.metadata.get("instrument", "")
            site = register.sites[origin] = _Site(spelt)
        site.change = next(_changes)
        if before is sample:
            return
        register.seen[name], rolls = sample, set(_rolls(register.task, sample))
        if before:
            left = register.sites[before.origin]
            left.change = site.change
            stays = left is site and before.measurement is sample.measurement
            for roll in left.rolls.keys() - (rolls if stays else set()):
                left.rolls[roll].pop(name, None)
        for roll in rolls:
            site.rolls[roll][name] = None
        for other in register.sites.values() if "qc" in rolls else ():
            other.change = site.change
        if "runs" in rolls and "subject" in sample.metadata:
            for twin in map(register.seen.get, self._store.samples.of_subject(sample.subject)):
                if twin and twin.origin != origin:
                    there = register.sites[twin.origin]
                    site.rolls["bridging"][name] = there.rolls["bridging"][twin.sample_id] = None
                    there.change = site.change


def _rolls(task: Task, sample: Snapshot) -> Iterable[Roll]:
    if sample.withdrawn or (kind := sample.run_type) == "blank":
        return ()
    if kind == "qc":
        return () if "plex" in sample.metadata else ("qc",)
    if task.excludes(sample.metadata):
        return ()
    return ("runs",) if task.class_of(sample.metadata) is None else ("runs", "labelled")
