"""Results as they were recorded and as they stand, and those that are still to come."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import (
    Kind,
    RescoreRequested,
    ResultIssued,
)
from adaptms.domain.records import TaskRecord
from adaptms.domain.result import Recorded
from adaptms.domain.rules.due import exclusion
from adaptms.domain.state import Stated
from adaptms.store.membership import membership
from adaptms.store.store import Store
from adaptms_services.answers.results import Skipped
from adaptms_services.app.states import standing_as_of, stated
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
        """The results that stand, of some samples or of all; or every one that they have had."""
        if task and task not in self._store.tasks.ever():
            self._store.tasks.find(task)  # which refuses it, and lists the names
        store = self._store
        if not superseded and as_of is None:
            return store.releases.standing_seqs(task, sample_ids)
        seqs = store.results.seqs(sample_ids, task, superseded=superseded, as_of=as_of)
        return standing_as_of(store, seqs, as_of) if as_of and not superseded else seqs

    def since(
        self, after: int, until: int, task: str | None = None, limit: int | None = None
    ) -> list[int]:
        """The results in a stretch of the ledger."""
        return self._store.history.seqs(
            [Kind.RESULT], after=after, until=until, task=task, limit=limit
        )

    def read(self, seqs: Collection[int]) -> Iterator[Recorded]:
        """Whole results as they were issued, in order."""
        return self._store.results.recorded(seqs)

    def present(
        self, seqs: Collection[int], as_of: str | None = None, *, details: bool = True
    ) -> Iterator[Recorded]:
        """The same, each in the state that it has, or had at that time."""
        return stated(self._store, seqs, as_of, details=details)

    def state(self, seq: int) -> Stated:
        """The state of the result in an entry."""
        return self._store.releases.state(seq)

    def find(self, result_id: str) -> Recorded:
        """One result by its id."""
        for found in self.present([self._store.results.seq_of(result_id)]):
            return found
        raise NotFoundError(f'result "{result_id}" has been erased')

    def latest(self, task: str) -> list[ResultIssued]:
        """Each sample's latest result, in brief."""
        return list(self._store.results.all_latest(task))

    def counts(self, task: str) -> Counter[str]:
        """How many of those have each status."""
        return self._store.results.counts(task)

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
        """The results of those not `pending`; and the tasks that have none, with reasons."""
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
                elif result := store.releases.standing(record.name, sample.sample_id):
                    seqs.append(result.seq)
                else:
                    why = "not ready: it waits to be scored"
                    skipped[record.name, "not_ready", why].append(sample.sample_id)
        return sorted(seqs), [
            Skipped(task=task, cause=cause, reason=reason, samples=ids)
            for (task, cause, reason), ids in skipped.items()
        ]

    def _why_no_model(self, record: TaskRecord) -> str:
        members = membership(self._store, record.task).members
        if lacking := shortage(self._store, record.task, members):
            return f"it {lacking}"
        return record.decisions[-1].reason if record.decisions else "its first model is being built"
