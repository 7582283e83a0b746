"""Try a question on the stored cohort, as a first refresh would, and keep nothing."""

import threading
from collections.abc import Callable, Sequence

from adaptms.domain.errors import InputError, NotFoundError, NotReadyError
from adaptms.domain.outcome import NoCall, Outcome, ReasonCode
from adaptms.domain.records import Snapshot
from adaptms.domain.reference import Reference
from adaptms.domain.rules.due import exclusion
from adaptms.domain.rules.membership import usable
from adaptms.domain.rules.selection import select
from adaptms.domain.sample import Sample
from adaptms.domain.slices import choose
from adaptms.domain.standing import Origin, origin_of
from adaptms.domain.summary import ModelSummary
from adaptms.domain.task import Task
from adaptms.method import metrics
from adaptms.method.classifiers import check_classifier
from adaptms.method.model import Model
from adaptms.monitoring.confounders import confounding
from adaptms.monitoring.screening import unlike_peers
from adaptms.store.membership import membership
from adaptms.store.references import load_reference
from adaptms.store.store import Store
from adaptms.store.twin_search import record_twins
from adaptms_services.answers.questions import Count, Question, Trial, TrialAccuracy
from adaptms_services.app.previews import score_now
from adaptms_services.app.repeats import hold_on
from adaptms_services.app.tasks import Tasks
from adaptms_services.scheduler.refresh import shortage
from adaptms_services.scheduler.trainer import Order, Trained


class Questions:
    def __init__(self, store: Store, tasks: Tasks, train: Callable[[Order], Trained]) -> None:
        self._store, self._tasks, self._train = store, tasks, train
        self._fitting = threading.Lock()  # each holds a reference in memory

    def ask(self, question: Question) -> Trial:
        """Counts, held-out accuracy, the feature list and, if one is named, a sample's answer."""
        store, task = self._store, question.task()
        if task.after or task.study:
            raise InputError('"after" and "study" need a task: define one')
        check_classifier(task.classifier)
        self._tasks.check_columns(task)
        sample = store.samples.get(store.samples.find(question.sample)) if question.sample else None
        if question.sample and sample is None:
            raise NotFoundError(f'"{question.sample}" has no measurement')
        # It names the filter that leaves no sample, and the values that there are.
        choose(usable(store.samples), task.where)
        with self._fitting:
            chosen, reference, left_out, labelled = self._reference(task)
            order = Order(task, reference, [None] * len(chosen), None, list(range(len(chosen))))
            trained = self._train(order)
        model, summary = Model.from_bytes(trained.content), trained.summary
        alerts = confounding(task, [member.metadata for member in chosen])
        warnings = [*summary.notes, *(alert.message for alert in alerts)]
        if len(chosen) < labelled:
            warnings.append(f"{len(chosen):,} of {labelled:,} samples are used: see max_reference")
        if sample and (held := hold_on(store, sample)):
            warnings.append(f'"{sample.sample_id}" is {held}')
        return Trial(
            task=task,
            reference=_count(chosen),
            per_class={
                name: _count([m for m in chosen if task.class_of(m.metadata) == i])
                for i, name in enumerate(task.classes)
            },
            left_out=left_out,
            accuracy=_accuracy(model, summary),
            at_chance=summary.at_chance,
            features=summary.features,
            warnings=warnings,
            sample_id=sample.sample_id if sample else None,
            answer=self._answer(sample, model, trained) if sample else None,
        )

    def _reference(self, task: Task) -> tuple[list[Snapshot], Reference, dict[str, str], int]:
        """The rows to learn from, their values, those left out, and how many there were."""
        store = self._store
        record_twins(store)  # what the next result would find anyway; folds must know it
        members, left_out = membership(store, task)
        while True:
            if lacking := shortage(store, task, members):
                raise NotReadyError(f"the question {lacking}")
            chosen = select(task, members)
            reference = load_reference(store, chosen)
            failed = unlike_peers(reference.values, [origin_of(m.metadata) for m in chosen])
            if not failed:
                return chosen, reference, left_out, len(members)
            left_out |= {chosen[row].sample_id: reason for row, reason in failed.items()}
            members = [member for member in members if member.sample_id not in left_out]

    def _answer(self, snapshot: Snapshot, model: Model, trained: Trained) -> Outcome:
        if excluded := exclusion(model.task, snapshot, None):
            return NoCall(ReasonCode.NOT_APPLICABLE, excluded).outcome()
        store, pseudonym = self._store, self._store.samples.pseudonym
        kin = {*store.samples.of_subject(snapshot.subject), *store.twins.kin(snapshot)}
        columns = (*Origin._fields, *model.task.inputs, *model.task.filters)
        sample = Sample(
            pseudonym(snapshot.sample_id),
            pseudonym(snapshot.subject),
            store.samples.measurements([snapshot.measurement])[snapshot.measurement.seq],
            {column: value for column, value in snapshot.metadata.items() if column in columns},
            tuple(sorted(map(pseudonym, kin))),
        )
        return score_now([sample], model, [None], trained.usual_levels)[0]


def _count(members: Sequence[Snapshot]) -> Count:
    return Count(samples=len(members), subjects=len({member.subject for member in members}))


def _accuracy(model: Model, summary: ModelSummary) -> TrialAccuracy:
    if not model.task.numeric:
        found = metrics.summary(model.table.labels, model.held_out(), model.subjects)
        return TrialAccuracy.extending(found)
    from adaptms.evaluation.intervals import correlation  # here: it brings scipy

    rho = summary.metrics.spearman
    bounds = None if rho is None else correlation(rho, summary.subjects)
    interval = {"spearman_low": bounds.low, "spearman_high": bounds.high} if bounds else {}
    return TrialAccuracy.extending(summary.metrics, n=summary.samples, **interval)
