"""Results as they were recorded, those that are still to come, and changed calls."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import (
    CallChanged,
    ChangeAcknowledged,
    Kind,
    RescoreRequested,
    ResultIssued,
)
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.records import TaskRecord
from adaptms.domain.result import Recorded
from adaptms.domain.rules.due import exclusion
from adaptms.store.membership import membership
from adaptms.store.store import Store
from adaptms_services.answers.paging import Page, page_of
from adaptms_services.answers.results import Skipped
from adaptms_services.scheduler.refresh import shortage
from adaptms_services.scoring.jobs import jobs_of

_Cause = Literal["not_ready", "not_applicable"]


class Results:
    """A result is chosen by its `seq`, and then read: a long list never has to be in memory."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def choose(
        self,
        sample_ids: Collection[str] | None = None,
        task: str | None = None,
        *,
        superseded: bool = False,
        as_of: str | None = None,
    ) -> list[int]:
        """The latest results of some samples or of all; or every result that they have had."""
        if task and task not in self._store.tasks.ever():
            self._store.tasks.find(task)  # which refuses it, and lists the names
        return self._store.results.seqs(sample_ids, task, superseded=superseded, as_of=as_of)

    def since(
        self, after: int, until: int, task: str | None = None, limit: int | None = None
    ) -> list[int]:
        """The results in a stretch of the ledger."""
        return self._store.history.seqs(
            [Kind.RESULT], after=after, until=until, task=task, limit=limit
        )

    def read(self, seqs: Collection[int]) -> Iterator[Recorded]:
        """Whole results, in order of issue."""
        return self._store.results.recorded(seqs)

    def find(self, result_id: str) -> Recorded:
        """One result by its id."""
        for found in self.read([self._store.results.seq_of(result_id)]):
            return found
        raise NotFoundError(f'result "{result_id}" has been erased')

    def latest(self, task: str) -> list[ResultIssued]:
        """Each sample's result as it stands, in brief."""
        return self._store.results.all_latest(task)

    def rescore(self, task: str | None, samples: Sequence[str], actor: str) -> None:
        """Bring results up to the model in use, whatever the policy; retry those that failed."""
        store = self._store
        with store.transaction(actor) as transaction:
            for record in [store.tasks.find(task)] if task else store.tasks:
                for sample_id in [*map(store.samples.find, samples)] or [""]:
                    transaction.add(RescoreRequested(task_name=record.name, sample_id=sample_id))

    def pending(self, sample_ids: Sequence[str]) -> list[str]:
        """Those of these samples that have a result due."""
        store = self._store
        models = [(record, record.model) for record in store.tasks if record.model]
        return [sample_id for sample_id in sample_ids if jobs_of(store, sample_id, models)]

    def settled(
        self, sample_ids: Sequence[str], pending: Collection[str] = ()
    ) -> tuple[list[int], list[Skipped]]:
        """The latest results of those not `pending`; and the tasks that have none, with reasons."""
        store, seqs, late = self._store, [], set(pending)
        samples = list(filter(None, (store.samples.get(s) for s in sample_ids if s not in late)))
        skipped: defaultdict[tuple[str, _Cause, str], list[str]] = defaultdict(list)
        for record in store.tasks:
            if record.model is None:
                why = f"not ready: {self._why_no_model(record)}"
                skipped[record.name, "not_ready", why] = list(sample_ids)
                continue
            for sample in samples:
                past = store.results.reported(record.model.task, sample.sample_id, 0)
                if excluded := exclusion(record.model.task, sample, past.parent):
                    why = f"does not apply: {excluded}"
                    skipped[record.name, "not_applicable", why].append(sample.sample_id)
                elif past.last and past.last.measurement_seq != sample.measurement.seq:
                    why = "not ready: the cohort was searched again, and its new model comes first"
                    skipped[record.name, "not_ready", why].append(sample.sample_id)
                elif past.last:
                    seqs.append(past.last.seq)
                else:
                    why = "not ready: it waits to be scored"
                    skipped[record.name, "not_ready", why].append(sample.sample_id)
        return sorted(seqs), [
            Skipped(task=task, cause=cause, reason=reason, samples=ids)
            for (task, cause, reason), ids in skipped.items()
        ]

    def changes(self, cursor: int | None, limit: int, *, acknowledged: bool) -> Page[LedgerEntry]:
        """Changed calls that wait for review, or that have had it, newest first."""
        found = self._store.history.changed_calls(
            acknowledged=acknowledged, before=cursor, limit=limit + 1
        )
        return page_of([entry.shown() for entry in found], limit, lambda entry: entry.seq)

    def acknowledge(self, seq: int, note: str, actor: str) -> None:
        """Record that a person has seen the changed call in ledger entry `seq`."""
        with self._store.transaction(actor) as transaction:
            match [entry.event() for entry in self._store.history.get([seq])]:
                case [CallChanged(sample_id=sample_id, task_name=task)]:
                    about = {"sample_id": sample_id, "task_name": task}
                    seen = ChangeAcknowledged(change_seq=seq, note=note)
                    transaction.add(seen.model_copy(update=about))
                case _:
                    raise NotFoundError(f"ledger entry {seq} is not a changed call")

    def _why_no_model(self, record: TaskRecord) -> str:
        members = membership(self._store, record.task).members
        if lacking := shortage(self._store, record.task, members):
            return f"it {lacking}"
        return record.decisions[-1].reason if record.decisions else "its first model is being built"
