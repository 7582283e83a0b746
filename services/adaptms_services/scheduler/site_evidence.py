"""The runs that a site's calibration can be learnt from."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import orjson

from adaptms.domain.events import SiteCalibrated
from adaptms.domain.records import Snapshot, TaskRecord
from adaptms.domain.rules.acquisition import material_of
from adaptms.domain.rules.qualification import MOST_RUNS, bridges
from adaptms.domain.sample import Sample
from adaptms.domain.standing import Basis, Drift, Origin
from adaptms.domain.task import Task
from adaptms.store.membership import membership
from adaptms.store.store import Store
from adaptms_services.scheduler.census import Census


@dataclass(frozen=True)
class Runs:
    """Of one origin and basis, with the runs elsewhere that they are compared with."""

    basis: Basis
    here: Sequence[Snapshot]
    there: Sequence[Snapshot] = ()

    @property
    def count(self) -> int:
        return len(self.here if self.basis == "qc" else {run.subject for run in self.here})

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(sorted(run.sample_id for run in (*self.here, *self.there)))


@dataclass(frozen=True)
class Evidence:
    """For one task, at one moment."""

    store: Store
    census: Census = field(repr=False)
    record: TaskRecord
    task: Task  # of the model that is to be calibrated

    def on(self, origin: Origin) -> list[Runs]:
        """Each basis that has any. After a drift, only what came since."""
        loss = self.record.calibrations.latest(origin)
        labelled = membership(self.store, self.task, self._fresh(origin, "labelled")).members
        found = [Runs("labelled", labelled)]
        if not (loss and loss.drift is Drift.ERRORS):  # only labels can show that those have ended
            found += [self._bridging(origin), self.pools(origin)]
        return [runs for runs in found if runs.here]

    def pools(self, origin: Origin) -> Runs:
        """Of the material that it has run most often, among those that were run elsewhere."""
        here = self._fresh(origin, "qc")
        there = [
            run
            for other in (self.census.sites(self.task) if here else ())
            for run in self.census.latest(self.task, other, "qc", MOST_RUNS)
            if self._compares(run, origin)
        ]
        shared = set(map(material_of, there))
        counts = Counter(material for material in map(material_of, here) if material in shared)
        best = max(counts, key=counts.__getitem__, default=None)
        here, there = ([run for run in own if material_of(run) == best] for own in (here, there))
        return Runs("qc", here, there[-MOST_RUNS:])

    def named(self, chosen: SiteCalibrated) -> Runs:
        """What is left of the runs that a person chose."""
        basis, comparators = cast(Basis, chosen.basis), set(chosen.comparators)
        kept = [
            run for run in map(self.store.samples.get, chosen.samples) if run and self.is_sound(run)
        ]
        here = [run for run in kept if run.sample_id not in comparators]
        return Runs(basis, here, [run for run in kept if run.sample_id in comparators])

    def is_sound(self, run: Snapshot) -> bool:
        """Neither withdrawn, nor held after a failed QC, nor in a batch that the gate doubts."""
        held = self.store.qc.hold_on(run.sample_id, run.measurement.seq)
        doubted = self._doubted.get(run.sample_id, 0) > self.label_seq(run)
        return not (run.withdrawn or doubted or held)

    def label_seq(self, run: Snapshot) -> int:
        """The entry that gave it its label; 0 without one."""
        entry = self.store.samples.set_by(run.sample_id, self.task.label)
        return entry.seq if entry else 0

    def digest(self, sample_ids: Iterable[str]) -> str:
        """Differs once any of these is corrected, measured again, or no longer sound."""
        pins = [
            run and (run.measurement.seq, run.metadata_seq, self.is_sound(run))
            for run in map(self.store.samples.get, sample_ids)
        ]
        return hashlib.sha256(orjson.dumps(pins)).hexdigest()[:16]

    @cached_property
    def _doubted(self) -> dict[str, int]:
        return {s.sample_id: s.seq for s in self.store.tasks.suspects(self.record) if s.batch}

    def _fresh(self, origin: Origin, basis: Basis) -> list[Snapshot]:
        runs = list(filter(self.is_sound, self.census.latest(self.task, origin, basis, MOST_RUNS)))
        if not ((loss := self.record.calibrations.latest(origin)) and loss.drift):
            return runs
        return [
            run
            for run in runs
            if run.measurement.seq >= loss.since
            and max(run.measurement.seq, self.label_seq(run)) > loss.seq
        ]

    def _compares(self, run: Snapshot, origin: Origin) -> bool:
        """A run from elsewhere, or from here before a drift; never one from after a drift."""
        loss = self.record.calibrations.latest(run.origin)
        if loss and loss.drift:
            return run.measurement.seq < loss.since and self.is_sound(run)
        return run.origin != origin and self.is_sound(run)

    def _bridging(self, origin: Origin) -> Runs:
        samples, here = self.store.samples, []
        there: dict[str, Snapshot] = {}
        for run in self._fresh(origin, "bridging"):
            others = filter(None, map(samples.get, samples.of_subject(run.subject)))
            paired = [o for o in others if self._compares(o, origin) and bridges(self.task, run, o)]
            here += [run] if paired else []
            there |= {other.sample_id: other for other in paired}
        return Runs("bridging", here, list(there.values()))


def load_runs(store: Store, runs: Sequence[Snapshot]) -> list[Sample]:
    """Under pseudonyms, with all their metadata, and with every run that is of the same person."""
    samples, pseudonym = store.samples, store.samples.pseudonym
    loaded = samples.measurements([run.measurement for run in runs])
    return [
        Sample(
            pseudonym(run.sample_id),
            pseudonym(run.subject),
            loaded[run.measurement.seq],
            run.metadata,
            tuple(map(pseudonym, {*samples.of_subject(run.subject), *store.twins.kin(run)})),
        )
        for run in runs
        if run.measurement.seq in loaded  # not erased meanwhile
    ]
