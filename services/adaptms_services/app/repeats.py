"""The repeat measurements that a hub holds, scored by one model."""

from collections import defaultdict
from heapq import nlargest

from adaptms.domain.change_over_time import RepeatSpread
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.acquisition import instrument_of
from adaptms.domain.rules.specimens import specimen_of
from adaptms.domain.standing import Origin
from adaptms.monitoring.repeatability import score_of, spread_of
from adaptms.store.store import Store
from adaptms_services.app.previews import Previews, calibration_under

_MOST_RUNS = 100  # the newest of each kind: more would hardly narrow the limit


def hold_on(store: Store, run: Snapshot) -> str | None:
    """Why a run may say nothing of its subject."""
    if run.withdrawn:
        return "withdrawn"
    why = store.releases.hold_on(run.sample_id, run.measurement.seq)
    return f"on hold: {why}" if why else None


class Repeats:
    def __init__(self, store: Store, previews: Previews) -> None:
        self._store, self._previews = store, previews
        self._known: dict[tuple[str, Origin], tuple[object, RepeatSpread]] = {}

    def spread(self, record: TaskRecord, model: ModelRecord, like: Snapshot) -> RepeatSpread:
        """On the instrument that measured a run. Another's repeats say nothing about it."""
        kinds = self._specimens(like), self._pools(like)
        runs = [run for kind in kinds for material in kind for run in material]
        made_of = [
            (run.measurement.seq, run.metadata_seq, calibration_under(record, model, run))
            for run in runs
        ]
        key = model.model_id, made_of, [[*map(len, kind)] for kind in kinds]
        known = self._known.get((record.name, like.origin))
        if known is None or known[0] != key:
            found = self._previews.under(record, model, runs)
            scores = {one.sample_id: score_of(one) for one in found}
            specimens, pools = (
                [[s for run in own if (s := scores[run.sample_id]) is not None] for own in kind]
                for kind in kinds
            )
            known = self._known[record.name, like.origin] = key, spread_of(specimens, pools)
        return known[1]

    def _specimens(self, like: Snapshot) -> list[list[Snapshot]]:
        """Only those that a sheet names. Twins are found by being alike, so theirs is no spread."""
        store = self._store
        newest = store.surveys.get(("repeated",), self._newest_linked).get(like.origin, [])
        named = defaultdict(list)
        for number, runs in enumerate(store.twins.specimens(newest)):
            for run in runs:
                name = specimen_of(run.metadata)
                if name and run.origin == like.origin and not hold_on(store, run):
                    named[number, name].append(run)
        return list(named.values())

    def _newest_linked(self) -> dict[Origin, list[str]]:
        by_origin = defaultdict(list)
        for run in filter(None, map(self._store.samples.get, self._store.twins.linked())):
            if "specimen" in run.metadata:
                by_origin[run.origin].append((run.measurement.seq, run.sample_id))
        return {o: [name for _, name in nlargest(_MOST_RUNS, own)] for o, own in by_origin.items()}

    def _pools(self, like: Snapshot) -> list[list[Snapshot]]:
        """Failed ones are no measure of runs that were not put on hold."""
        instrument = instrument_of(like.metadata)
        passed = [
            (run, series)
            for series, chart in self._store.qc.charts().items()
            if series.material != "blank" and series.instrument.may_be(instrument)
            for control in chart[-_MOST_RUNS:]
            if control.verdict != "failed" and (run := self._store.samples.get(control.sample_id))
            if run.measurement.seq == control.position.seq and not run.withdrawn
        ]
        by_series = defaultdict(list)
        for run, series in nlargest(_MOST_RUNS, passed, key=lambda each: each[0].measurement.seq):
            by_series[series].append(run)
        return list(by_series.values())
