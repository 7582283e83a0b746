"""Quality control: each instrument's charts, the holds, and the runs that were left out."""

import threading
from bisect import insort
from collections.abc import Iterable, Mapping
from functools import cmp_to_key
from itertools import islice

from adaptms.domain import events
from adaptms.domain.events import ControlJudged
from adaptms.domain.qc import Hold, Position, Series
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.acquisition import (
    in_order,
    instrument_of,
    material_of,
    position_of,
    precedes,
)
from adaptms.domain.rules.holds import covers, holds_of
from adaptms.store.samples import Samples

_RECENT = 500  # runs among which a blank's predecessor is looked for
_BY_POSITION = cmp_to_key(in_order)


class Qc:
    """Who is on hold is worked out when first asked, and kept until a hold's bounds move."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._lock = samples, threading.RLock()
        self._charts: dict[Series, list[ControlJudged]] = {}
        self._judged: dict[str, dict[int, ControlJudged]] = {}  # by sample and measurement
        self._restarts: list[events.QcRestarted] = []
        self._failures: dict[int, events.QcHoldPlaced] = {}  # not yet cleared, by entry
        self._ever_held: set[int] = set()  # the measurements of pools that have placed a hold
        self._rejected: dict[str, tuple[int, str]] = {}  # sample -> held up to this entry, and why
        self._left_out: dict[tuple[str, int], events.RunLeftOut] = {}
        self._holds: list[Hold] | None = []
        self._held: dict[str, tuple[Hold, ...]] | None = {}

    def hold_on(self, sample_id: str, measurement_seq: int) -> str | None:
        """Why the results made from one measurement are on hold."""
        until, why = self._rejected.get(sample_id, (0, ""))
        if measurement_seq <= until:
            return why
        if not self._failures:
            return None
        return next((hold.reason for hold in self._holders().get(sample_id, ())), None)

    def held_samples(self) -> list[str]:
        """Every sample of which any measurement is on hold."""
        with self._lock:
            return list(dict.fromkeys([*self._holders(), *self._rejected]))

    def holds(self) -> list[Hold]:
        """Those that nobody has cleared."""
        with self._lock:
            if self._holds is None:
                self._holds = holds_of(self._failures.values(), self._charts)
            return self._holds

    def held_by(self, hold: Hold) -> list[str]:
        """The patients' runs that one of `holds` covers, in order of arrival."""
        with self._lock:
            return [name for name, own in self._holders().items() if hold in own]

    def covered_by(self, hold: Hold) -> list[str]:
        """The same for a hold that is about to be placed."""
        return [sample.sample_id for sample in self._samples if self._covering([hold], sample)]

    def rejected(self) -> dict[str, str]:
        """Runs that a person kept on hold, and that have not been measured again."""
        with self._lock:
            return {
                name: why
                for name, (until, why) in self._rejected.items()
                if (sample := self._samples.get(name)) and sample.measurement.seq <= until
            }

    def charts(self) -> dict[Series, list[ControlJudged]]:
        """The pools and blanks of each series, in order of acquisition."""
        with self._lock:
            return {series: list(chart) for series, chart in self._charts.items() if chart}

    def has_held(self, measurement_seq: int) -> bool:
        """Whether this pool has placed a hold before."""
        return measurement_seq in self._ever_held

    def unjudged(self, sample_ids: Iterable[str]) -> list[tuple[Snapshot, Series, Position]]:
        """The controls among these that were not judged as what they now are, earliest first."""
        due = []
        for sample in filter(None, map(self._samples.get, sample_ids)):
            if material := material_of(sample):
                series = self._series(sample, material)
                position = position_of(sample.measurement, sample.metadata)
                judged = self._judged.get(sample.sample_id, {}).get(position.seq)
                if not judged or (judged.series, judged.position) != (series, position):
                    due.append((sample, series, position))
        return sorted(due, key=lambda each: _BY_POSITION(each[2]))

    def run_before(self, series: Series, blank: Position) -> Snapshot | None:
        """The latest pool or patient's run on a blank's instrument that did not follow it."""
        recent = list(islice(self._samples.last_measured(), _RECENT))[::-1]
        found = [
            (position, run)
            for run in recent
            if run.run_type != "blank" and run.measurement.quantity == series.quantity
            if series.instrument.may_be(instrument_of(run.metadata))
            if not precedes(blank, position := position_of(run.measurement, run.metadata))
        ]
        return max(found, key=lambda each: _BY_POSITION(each[0]))[1] if found else None

    def left_out(self, task: str, sample: Snapshot) -> str | None:
        """Why a refresh found the run unlike its site's, if it did."""
        found = self._left_out.get((task, sample.measurement.seq))
        return (
            found.reason if found and found.instrument == instrument_of(sample.metadata) else None
        )

    def reconsider(self, name: str) -> None:
        """For the store: a sample has been measured or described."""
        if not (self._failures or name in self._judged) or not (sample := self._samples.get(name)):
            return
        with self._lock:
            if name in self._judged and not material_of(sample):
                self._unchart(name)
            if self._failures and self._held is not None:
                self._held.pop(name, None)
                if own := self._covering(self.holds(), sample):
                    self._held[name] = own

    def apply(self, event: events.Event) -> None:
        """For the store: fold in the next event, after the samples have."""
        if isinstance(event, events.ResultIssued):  # by far the commonest
            return
        with self._lock:
            self._fold(event)

    def _fold(self, event: events.Event) -> None:
        name = event.sample_id
        match event:
            case ControlJudged():
                own = self._judged.setdefault(name, {})
                if old := own.get(event.position.seq):
                    self._charts[old.series].remove(old)
                own[event.position.seq] = event
                chart = self._charts.setdefault(event.series, [])
                insort(chart, event, key=lambda control: _BY_POSITION(control.position))
                self._bounds_moved()
            case events.QcHoldPlaced():
                self._failures[event.seq] = event
                self._ever_held.add(event.position.seq)
                self._bounds_moved()
            case events.QcHoldCleared():
                self._failures = {k: v for k, v in self._failures.items() if k not in event.entries}
                why = "rejected after a failed QC: measure it again"
                kept = filter(self._samples.get, event.rejected)
                self._rejected |= dict.fromkeys(kept, (event.seq, why))
                self._bounds_moved()
            case events.QcRestarted():
                self._restarts.append(event)
            case events.RunLeftOut():
                self._left_out[event.task_name, event.measurement_seq] = event
            case events.Erased():
                self._erase(event)

    def _erase(self, event: events.Erased) -> None:
        for name in event.samples:
            self._unchart(name)
            self._rejected.pop(name, None)
        gone = set(event.entries)
        self._left_out = {k: v for k, v in self._left_out.items() if v.seq not in gone}

    def _series(self, sample: Snapshot, material: str) -> Series:
        instrument, measured = instrument_of(sample.metadata), sample.measurement
        restarts = (r.seq for r in self._restarts if r.instrument == instrument)
        return Series(
            instrument=instrument,
            material=material,
            quantity=measured.quantity,
            restart_seq=max((seq for seq in restarts if seq < measured.seq), default=0),
        )

    def _unchart(self, name: str) -> None:
        for old in self._judged.pop(name, {}).values():
            self._charts[old.series].remove(old)
        self._bounds_moved()

    def _bounds_moved(self) -> None:
        self._holds, self._held = (None, None) if self._failures else ([], {})

    def _holders(self) -> Mapping[str, tuple[Hold, ...]]:
        with self._lock:
            if self._held is None:
                holds = self.holds()
                found = ((s.sample_id, self._covering(holds, s)) for s in self._samples)
                self._held = {name: own for name, own in found if own}
            return self._held

    def _covering(self, holds: list[Hold], sample: Snapshot) -> tuple[Hold, ...]:
        """By any of its measurements: a later one may be only a new search of the same run."""
        if sample.run_type != "patient":
            return ()
        instrument = instrument_of(sample.metadata)
        revisions = self._samples.revisions(sample)
        runs = [position_of(measured, sample.metadata) for measured in revisions]
        return tuple(hold for hold in holds if any(covers(hold, instrument, run) for run in runs))
