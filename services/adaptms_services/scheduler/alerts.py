"""Watch each task's incoming results, and raise each alert once."""

import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from adaptms.domain.events import AlertRaised, ResultIssued
from adaptms.domain.evidence import Alert
from adaptms.domain.monitoring import Drift
from adaptms.domain.question import same_question
from adaptms.domain.records import TaskRecord
from adaptms.domain.rules.membership import members_of
from adaptms.domain.rules.specimens import contradicted_in
from adaptms.domain.task import Task
from adaptms.monitoring.confounders import confounding
from adaptms.monitoring.drift import drift
from adaptms.monitoring.live import live_accuracy
from adaptms.monitoring.observations import Observation
from adaptms.store.store import Store
from adaptms_services.answers.tasks import Monitored

_EXACT_UP_TO = 2000  # samples; in a larger store a report may be this many seconds old:
_KEPT_SECONDS = 60


class Monitor:
    """Reports on tasks. One takes a pass over all samples, so it serves many page views."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._kept: dict[str, _Kept] = {}

    def report(self, record: TaskRecord) -> Monitored:
        """Live accuracy, drift by site and instrument, and what confounds the label."""
        store = self._store
        with self._lock:
            seq, now = store.head.seq, time.monotonic()
            made_of = record.task, record.activation, len(store.samples.withdrawn)
            kept = self._kept.get(record.name)
            seconds = _KEPT_SECONDS * (len(store.samples) > _EXACT_UP_TO)
            if kept and kept.made_of == made_of and (kept.seq == seq or now < kept.at + seconds):
                return kept.report
            task, firsts = _asked(record), _prospective(store, record)
            stood = store.results.stood(task, [result.sample_id for result in firsts])
            judged = (stood.get(result.sample_id, result) for result in firsts)
            report = Monitored(
                task=task.name,
                live=live_accuracy(task, _observations(store, judged)),
                drift=_drift(store, record, firsts),
                confounding=_confounding(store, task),
            )
            self._kept[record.name] = _Kept(report, made_of, seq, now)
            return report


class _Kept(NamedTuple):
    report: Monitored
    made_of: object  # if this has changed, it is out of date at once
    seq: int
    at: float


def raise_alerts(store: Store, record: TaskRecord, actor: str) -> None:
    """Record the alerts that have not been raised before."""
    drifts = _drift(store, record, _prospective(store, record)).alerts
    alerts = {alert.key: alert for alert in (*drifts, *_confounding(store, _asked(record)))}
    with store.transaction(actor) as transaction:
        for key, alert in alerts.items():
            if key not in store.tasks.ever()[record.name].alerts:
                transaction.add(AlertRaised(**vars(alert), task_name=record.name))


def _repeats(store: Store, task: Task) -> set[str]:
    """A specimen counts once, by its first run that had a call; with two labels, not at all."""
    repeats: set[str] = set()
    for runs in store.twins.specimens(store.twins.linked()):
        first = (store.results.first(task.name, run.sample_id) for run in runs)
        called = [r.sample_id for r in first if r and r.status != "no_call"]
        labelled = [run.sample_id for run in runs if task.class_of(run.metadata) is not None]
        kept = [name for name in called if name in labelled] or called or [runs[0].sample_id]
        repeats |= {run.sample_id for run in runs} - {kept[0]} | contradicted_in(task, runs)
    return repeats


def _asked(record: TaskRecord) -> Task:
    """A task that was defined anew is still answered by its old model, on the old question."""
    return (record.model or record).task


def _confounding(store: Store, task: Task) -> list[Alert]:
    return confounding(task, [member.metadata for member in members_of(task, store.samples)])


def _drift(store: Store, record: TaskRecord, firsts: list[ResultIssued]) -> Drift:
    """The baseline is the reference of the model in use."""
    members = store.tasks.members(record.model) if record.model else {}
    latest = filter(None, (store.results.latest(record.name, name) for name in members))
    return drift(_asked(record), _observations(store, firsts), _observations(store, latest))


def _prospective(store: Store, record: TaskRecord) -> list[ResultIssued]:
    """Each sample's first result, where its model had not yet learnt from that sample."""
    task = _asked(record)
    asked = {key for key, model in record.models.items() if same_question(model.task, task)}
    repeats = _repeats(store, task)
    return [
        result
        for result in store.results.all_first(record.name)
        if result.model_id in asked and not (result.member or result.unscored)
        if result.sample_id not in repeats
    ]


def _observations(store: Store, results: Iterable[ResultIssued]) -> list[Observation]:
    return [
        Observation(
            sample_id=result.sample_id,
            subject=sample.metadata.get("subject", result.sample_id),
            model_id=result.model_id,
            at=result.at,
            status=result.status,
            probabilities=result.probabilities,
            quality=result.quality,
            metadata=sample.metadata,
            unqualified=bool(result.standing and result.standing.lacking),
        )
        for result in results
        if (sample := store.samples.get(result.sample_id)) and not sample.withdrawn
    ]
