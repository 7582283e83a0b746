"""Watch each task's incoming results, and raise each alert once."""

from collections.abc import Iterable

from adaptms.domain.events import AlertRaised, ResultIssued
from adaptms.domain.evidence import Alert
from adaptms.domain.monitoring import Drift
from adaptms.domain.question import same_question
from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.membership import members_of
from adaptms.domain.rules.specimens import contradicted_in
from adaptms.domain.task import Task
from adaptms.monitoring.confounders import confounding
from adaptms.monitoring.drift import drift
from adaptms.monitoring.live import live_accuracy
from adaptms.monitoring.observations import Observation
from adaptms.store.store import Store
from adaptms_services.answers.tasks import Monitored


def monitor(store: Store, record: TaskRecord) -> Monitored:
    """Live accuracy, drift by site and instrument, and what confounds the label."""
    return store.surveys.get(("monitor", record.name), lambda: _report(store, record))


def raise_alerts(store: Store, record: TaskRecord, actor: str) -> None:
    """Record the alerts that have not been raised before."""
    found = store.surveys.renew(("monitor", record.name), lambda: _report(store, record))
    alerts = {alert.key: alert for alert in (*found.drift.alerts, *found.confounding)}
    with store.transaction(actor) as transaction:
        for key, alert in alerts.items():
            if key not in store.tasks.ever()[record.name].alerts:
                transaction.add(AlertRaised(**vars(alert), task_name=record.name))


def live_results(store: Store, record: TaskRecord) -> list[ResultIssued]:
    """Those that live accuracy is judged by: each sample's when its label came, or its first."""
    firsts = list(_prospective(store, record))
    stood = _stood(store, _asked(record), firsts)
    return [stood.get(own.sample_id, own) for own in firsts]


def _stood(
    store: Store, task: Task, firsts: Iterable[Observation | ResultIssued]
) -> dict[str, ResultIssued]:
    labels = ((own, store.samples.set_by(own.sample_id, task.label)) for own in firsts)
    late = [own.sample_id for own, label in labels if label and label.at > own.at]
    return store.results.stood(task, late)


def _report(store: Store, record: TaskRecord) -> Monitored:
    task, firsts = _asked(record), _observations(store, _prospective(store, record))
    stood = {o.sample_id: o for o in _observations(store, _stood(store, task, firsts).values())}
    return Monitored(
        task=task.name,
        live=live_accuracy(task, [stood.get(own.sample_id, own) for own in firsts]),
        drift=_drift(store, record, firsts),
        confounding=_confounding(store, task),
    )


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


def _drift(store: Store, record: TaskRecord, firsts: list[Observation]) -> Drift:
    """The baseline is the reference of the model in use."""
    members = store.tasks.members(record.model) if record.model else {}
    latest = filter(None, (store.results.latest(record.name, name) for name in members))
    return drift(_asked(record), firsts, _observations(store, latest))


def _prospective(store: Store, record: TaskRecord) -> Iterable[ResultIssued]:
    """Each sample's first result, where its model had not yet learnt from that sample."""
    task = _asked(record)
    asked = {key for key, model in record.models.items() if same_question(model.task, task)}
    repeats = _repeats(store, task)
    return (
        result
        for result in store.results.all_first(record.name)
        if result.model_id in asked and not (result.member or result.unscored)
        if result.sample_id not in repeats
        if not _was_passed_over(store, result, record.models[result.model_id])
    )


def _was_passed_over(store: Store, result: ResultIssued, model: ModelRecord) -> bool:
    """A run that the model could have learnt from, such as a failed one, is not live."""
    if result.why != "first_model":
        return False
    label = store.samples.set_by(result.sample_id, model.task.label)
    return label is not None and label.at < model.at


def _observations(store: Store, results: Iterable[ResultIssued]) -> list[Observation]:
    return [
        Observation(
            sample_id=result.sample_id,
            subject=sample.metadata.get("subject", result.sample_id),
            model_id=result.model_id,
            at=result.at,
            status=result.status,
            probabilities=result.probabilities,
            estimate=result.estimate,
            quality=result.quality,
            metadata=sample.metadata,
            unqualified=bool(result.standing and result.standing.lacking),
        )
        for result in results
        if (sample := store.samples.get(result.sample_id)) and not sample.withdrawn
    ]
