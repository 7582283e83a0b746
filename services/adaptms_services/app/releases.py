"""Release results, and amend released ones."""

from collections.abc import Collection, Sequence

from adaptms.domain.errors import ConflictError, NotFoundError
from adaptms.domain.events import Amended, Released, ResultIssued
from adaptms.domain.qc import Control
from adaptms.domain.rules.release import awaits_pool, last_good_pools, objection
from adaptms.store.store import Store
from adaptms_services.answers.control import Signature, Waiting, WaitingPage
from adaptms_services.answers.paging import page_of
from adaptms_services.scoring.jobs import jobs_of


class Releases:
    """A person signs for a result by its id, and so never for one that they have not seen."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def waiting(
        self,
        actor: str,
        task: str | None = None,
        sample_ids: Collection[str] | None = None,
        cursor: int | None = None,
        limit: int = 100,
    ) -> WaitingPage:
        """The results that wait for a release or an amendment, oldest first."""
        found = [r for r in self._unsigned(task) if sample_ids is None or r.sample_id in sample_ids]
        later = [result for result in found if result.seq > (cursor or 0)][: limit + 1]
        pools = last_good_pools(self._store.qc.charts()) if later else []
        page = page_of(
            [self._shown(result, actor, pools) for result in later], limit, lambda r: r.seq
        )
        return WaitingPage(items=page.items, next=page.next, total=len(found))

    def count_ready(self) -> int:
        """How many of those are not on hold."""
        state = self._store.releases.state
        return sum(state(result.seq).state != "on_hold" for result in self._unsigned(None))

    def release(self, result_ids: Sequence[str], note: str, actor: str) -> list[Signature]:
        """Release those that can be, in one step, and say of each other why not."""
        store, refused = self._store, {}
        waiting = {result.result_id: result for result in store.releases.waiting()}
        results = [waiting.get(name) or self._find(name) for name in dict.fromkeys(result_ids)]
        with store.transaction(actor) as transaction:
            for result in results:
                if before := store.releases.released(result.task_name, result.sample_id):
                    amend = "; to replace that result, amend it" * (before.result.seq != result.seq)
                    refused[result.seq] = f'"{before.signed.actor}" has released it already{amend}'
                elif problem := self._objection(result, actor):
                    refused[result.seq] = problem
                else:
                    transaction.add(Released.of(result, note))
            transaction.keep_whole([result.seq for result in results if result.seq not in refused])
        if len(refused) == len(results):
            raise ConflictError(
                f"nothing was released. {_about(results[0], refused[results[0].seq])}"
            )
        return [self._signature(result, refused.get(result.seq)) for result in results]

    def amend(self, result_id: str, reason: str, actor: str) -> Signature:
        """Put a sample's latest result in the place of its released one."""
        store, result = self._store, self._find(result_id)
        with store.transaction(actor) as transaction:
            before = store.releases.released(result.task_name, result.sample_id)
            if before is None:
                raise ConflictError(_about(result, "it has no released result to amend"))
            if before.result.seq == result.seq:
                raise ConflictError(_about(result, "this result stands already: name a newer one"))
            if problem := self._objection(result, actor):
                raise ConflictError(_about(result, problem))
            old = before.result
            transaction.add(Amended.of(result, reason, amends=old.result_id, amends_seq=old.seq))
            transaction.keep_whole([result.seq])
        return self._signature(result, None)

    def _objection(self, result: ResultIssued, actor: str) -> str | None:
        store, record = self._store, self._store.tasks.ever()[result.task_name]
        if store.results.latest_at(result.seq) is None:
            return "it has been scored again since you looked"
        if hold := store.releases.hold_on(result.sample_id, result.measurement_seq):
            return f"it is on hold: {hold}"
        sample = store.samples.get(result.sample_id)
        revised = sample is None or sample.measurement.seq != result.measurement_seq
        if revised or (record.model and jobs_of(store, result.sample_id, [(record, record.model)])):
            return "it is being scored again"
        return objection(record.policy, result, self._sender(result), actor)

    def _unsigned(self, task: str | None) -> list[ResultIssued]:
        tasks = {self._store.tasks.find(task).name} if task else {r.name for r in self._store.tasks}
        waiting = self._store.releases.waiting()
        return [r for r in waiting if r.task_name in tasks and self._needs_signing(r)]

    def _needs_signing(self, result: ResultIssued) -> bool:
        """A new run amends only what is on hold or gave no call: a changed call goes to review."""
        releases = self._store.releases
        if (before := releases.released(result.task_name, result.sample_id)) is None:
            return not self._is_repeat(result)
        is_held = releases.state(before.result.seq).state == "on_hold"
        return is_held or before.result.status != result.status == "called"

    def _is_repeat(self, result: ResultIssued) -> bool:
        """A specimen is released once: by its first run that has a call and is not on hold."""
        releases = self._store.releases
        for run in self._store.twins.specimen(result.sample_id):
            if run.sample_id == result.sample_id:
                break
            first = releases.standing(result.task_name, run.sample_id)
            if first and first.status != "no_call" and releases.state(first.seq).state != "on_hold":
                return True
        return False

    def _sender(self, result: ResultIssued) -> str:
        scored = self._store.samples.at(result.measurement_seq, 0)
        return scored.measurement.actor if scored else ""

    def _find(self, result_id: str) -> ResultIssued:
        for entry in self._store.history.get([self._store.results.seq_of(result_id)]):
            if isinstance(result := entry.event(), ResultIssued):
                return result
        raise NotFoundError(f'result "{result_id}" has been erased')

    def _shown(self, result: ResultIssued, actor: str, pools: Sequence[Control]) -> Waiting:
        store, sample = self._store, self._store.samples.get(result.sample_id)
        released = store.releases.released(result.task_name, result.sample_id)
        return Waiting(
            **vars(result),
            subject=store.samples.metadata(result.sample_id).get("subject"),
            task=result.task_name,
            state=store.releases.state(result.seq).state,
            contaminated=result.quality.contaminated,
            awaits_pool=sample is not None and awaits_pool(sample, pools),
            sent_by=self._sender(result),
            amends=released.result.result_id if released else None,
            objection=self._objection(result, actor),
        )

    def _signature(self, result: ResultIssued, refused: str | None) -> Signature:
        state = self._store.releases.state(result.seq).state
        return Signature(**vars(result), task=result.task_name, state=state, refused=refused)


def _about(result: ResultIssued, problem: str) -> str:
    return f'"{result.sample_id}", for "{result.task_name}": {problem}'
