"""Judge each pool and blank as it is stored, and place a hold where a pool fails."""

import logging
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress

from adaptms.domain.errors import StoreError
from adaptms.domain.events import (
    CarryOverFound,
    ControlJudged,
    Described,
    Event,
    Measured,
    QcHoldPlaced,
)
from adaptms.domain.qc import Control, Position, Series
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.acquisition import in_order
from adaptms.domain.rules.due import calibration_for
from adaptms.domain.rules.holds import hold_for
from adaptms.monitoring import pools
from adaptms.store.references import to_score
from adaptms.store.store import Store
from adaptms_services.scoring.messages import Batch, Request
from adaptms_services.scoring.worker import Scorer

log = logging.getLogger(__name__)

ACTOR = "qc"
_SINCE = "qc_since"  # the head when the store was first opened by a release with QC


class Controls:
    """What is due is read from the store, so a verdict lost in a crash is made again."""

    def __init__(self, store: Store, scorer: Scorer) -> None:
        self._store, self._scorer = store, scorer
        self._judging, self._caught_up = threading.RLock(), False
        self._baselines: dict[Series, tuple[object, pools.Baseline]] = {}
        # Pools that were stored before then are charted, but hold nothing in retrospect.
        self._since = int(store.setting(_SINCE) or store.head.seq)
        if store.setting(_SINCE) is None:
            with suppress(StoreError):  # a read-only home
                store.set(_SINCE, str(self._since))

    def notice(self, recorded: Sequence[Event]) -> None:
        """The store's listener, ahead of the dispatcher: a hold precedes the results it covers."""
        self._judge({e.sample_id for e in recorded if isinstance(e, Measured | Described)})

    def catch_up(self) -> None:
        """Judge what a crash, a full disk or an earlier release has left."""
        if not self._caught_up:
            with suppress(StoreError):  # a read-only home shows what it has
                self._judge(self._store.samples.ids())
                self._caught_up = True

    def _judge(self, sample_ids: Iterable[str]) -> None:
        qc = self._store.qc
        if due := qc.unjudged(sample_ids):
            with self._judging:
                for sample, series, position in qc.unjudged(each[0].sample_id for each in due):
                    try:
                        self._record(sample, self._verdict(sample, series, position))
                    except StoreError:
                        self._caught_up = False
                        raise
                    except Exception:  # one control must not keep a hub from starting
                        if self._store.samples.get(sample.sample_id):  # not erased meanwhile
                            log.exception("a %s run could not be judged", series.material)

    def baseline(self, series: Series, chart: Sequence[Control]) -> pools.Baseline | None:
        """With scores by the models in use, so that a new model is no shift."""
        seqs = [control.position.seq for control in pools.baseline_of(chart)]
        if len(seqs) < pools.FEWEST:
            return None
        tasks = self._store.tasks.scoring()
        key = seqs, [(model.model_id, [c.seq for c in record.in_force]) for record, model in tasks]
        known = self._baselines.get(series)
        if known is None or known[0] != key:
            samples = self._store.samples
            measured = [found.measurement for seq in seqs if (found := samples.at(seq, 0))]
            runs = [Snapshot(m.sample_id, m, 0, samples.metadata(m.sample_id)) for m in measured]
            known = self._baselines[series] = key, pools.Baseline(self._injections(runs))
        return known[1]

    def _verdict(self, sample: Snapshot, series: Series, position: Position) -> Control:
        store = self._store
        if series.material == "blank":
            before = store.qc.run_before(series, position)
            loaded = store.samples.measurements([s.measurement for s in (sample, before) if s])
            previous = loaded.get(before.measurement.seq) if before else None
            return pools.judge_blank(series, position, loaded[position.seq], previous)
        others = [c for c in store.qc.charts().get(series, ()) if c.position.seq != position.seq]
        earlier = [c for c in others if in_order(c.position, position) < 0]
        [pool] = self._injections([sample])
        return pools.judge_pool(series, position, pool, earlier, self.baseline(series, earlier))

    def _injections(self, runs: Sequence[Snapshot]) -> list[pools.Injection]:
        store = self._store
        loaded = store.samples.measurements([run.measurement for run in runs])
        measurements = [loaded[run.measurement.seq] for run in runs]
        scores: list[dict[str, float]] = [{} for _ in runs]
        for record, model in store.tasks.scoring():
            requests = [
                Request(
                    to_score(store, run, own, model), model.model_id, calibration_for(record, run)
                )
                for run, own in zip(runs, measurements, strict=True)
            ]
            outcomes = self._scorer.run(Batch(ACTOR, requests)).outcomes
            for found, outcome in zip(scores, outcomes, strict=True):
                if outcome.probabilities:
                    found[record.name] = pools.log_odds(outcome.probabilities)
                elif (estimate := outcome.estimate) and estimate.high > estimate.low:
                    found[record.name] = pools.like_log_odds(estimate)
        return list(map(pools.Injection, measurements, scores))

    def _record(self, sample: Snapshot, control: Control) -> None:
        store, name, seq = self._store, sample.sample_id, control.position.seq
        with store.transaction(ACTOR) as transaction:
            if store.samples.get(name) is None:
                return
            transaction.add(ControlJudged(**vars(control), sample_id=name))
            if seq <= self._since:
                return
            where = control.series.instrument
            if "carry_over" in control.rules:
                transaction.add(
                    CarryOverFound(sample_id=name, instrument=where, reason=control.reason)
                )
            if control.verdict == "failed" and not store.qc.has_held(seq):
                reason = f"a QC pool failed on {where}: {control.reason}"
                placed = QcHoldPlaced(
                    series=control.series, position=control.position, reason=reason
                )
                held = store.qc.covered_by(hold_for(placed, store.qc.charts()))
                transaction.add(placed.model_copy(update={"samples": tuple(held)}))
