"""The ledger, verification, SQL, audit bundles, backups, and withdrawal."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from adaptms.audit.backup import backup
from adaptms.audit.bundle import write_bundle
from adaptms.audit.verify import verify
from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import EntriesLost, Erased, Kind, Withdrawn
from adaptms.domain.ledger import LedgerEntry, Loss, Verification
from adaptms.domain.names import category
from adaptms.domain.query import QueryAnswer
from adaptms.store.store import Store
from adaptms_services.answers.audit import AffectedResult, LedgerHead, Withdrawal
from adaptms_services.answers.paging import Page, page_of
from adaptms_services.scheduler.refresh import Refresher

_LISTED = 10_000  # results that used a withdrawn sample

OUT_OF_REACH = [
    "backups and audit bundles made before now",
    "Redis, until a hub has next run with it; its replicas, and copies of its files",
    "the source files and sample sheets",
    "reports, exports, and results that other systems have already read",
    "the sample ids, which stay in the ledger to record the erasure",
    "free space on the disk, unless it is encrypted",
]


class Audit:
    def __init__(self, store: Store, refresher: Refresher) -> None:
        self._store, self._refresher = store, refresher

    def head(self) -> LedgerHead:
        head = self._store.head
        return LedgerHead(head=str(head), seq=head.seq, store=self._store.id)

    def search(
        self, text: str = "", kinds: Sequence[Kind] = (), cursor: int | None = None, limit: int = 50
    ) -> Page[LedgerEntry]:
        """Entries that mention some text, newest first."""
        found = self._store.history.search(text, kinds, before=cursor, limit=limit + 1)
        return page_of([entry.shown() for entry in found], limit, lambda entry: entry.seq)

    def entries(self) -> Iterator[LedgerEntry]:
        """The whole ledger, in order."""
        return (entry.shown() for entry in self._store.history.walk(self._store.head.seq))

    def choose(
        self, result_ids: Collection[str], sample_ids: Collection[str], task: str | None
    ) -> list[int] | None:
        """Results by id, and all that samples or a task have had; None if nothing is named."""
        if not (sample_ids or task or result_ids):
            return None
        results = self._store.results
        seqs = set(map(results.seq_of, result_ids))
        if sample_ids or not result_ids:
            seqs.update(results.seqs(sample_ids or None, task, superseded=True))
        if not seqs:
            raise NotFoundError("what was named has no results")
        return sorted(seqs)

    def verify(self, seqs: Collection[int] | None = None, head: str | None = None) -> Verification:
        """Check the chain and recompute results: all, or those chosen."""
        return verify(self._store, seqs, head)

    def write_bundle(self, seqs: Collection[int] | None, path: Path) -> None:
        """Results, and all that is needed to verify them without the store."""
        if seqs is None:
            raise InputError("name the result, sample or subject that the bundle is for")
        write_bundle(self._store, seqs, path)

    def backup(self, path: Path) -> None:
        """A consistent copy of the whole store, as one file."""
        backup(self._store, path)

    def accept_losses(self, reason: str, actor: str) -> list[Loss]:
        """Record that the entries that are missing will stay so. The rest then verifies."""
        with self._store.transaction(actor) as transaction:
            accepted = {(loss.first, loss.last) for loss in self._store.losses if loss.accepted}
            gaps = {(gap[0], gap[-1]) for gap in self._store.history.gaps()} - accepted
            for first, last in sorted(gaps):
                transaction.add(EntriesLost(first=first, last=last, accepted=True, reason=reason))
        return [Loss(first=first, last=last) for first, last in sorted(gaps)]

    def query(self, sql: str) -> QueryAnswer:
        """One SELECT from the documented views."""
        return self._store.query(sql)

    def withdraw(
        self,
        samples: Sequence[str],
        subjects: Sequence[str],
        reason: str,
        actor: str,
        *,
        erase: bool = False,
    ) -> Withdrawal:
        """From the moment it is recorded, no result uses them. Returns once models are rebuilt."""
        store, stored, held = self._store, self._store.samples, self._store.conflicts
        if not samples and not subjects:
            raise InputError("name a sample or a subject to withdraw")
        with store.transaction(actor) as transaction:
            # Someone may have nothing but a run that is held under another's id.
            known = (n for n in subjects if stored.of_subject(n) or not held.seqs_about((), [n]))
            theirs = (sample_id for name in known for sample_id in stored.find_subject(name))
            gone = tuple(sorted({*map(stored.find, samples), *theirs}))
            people = tuple(stored.pseudonym(category(name)) for name in subjects)
            sources = {found.measurement.source.name for found in map(stored.get, gone) if found}
            artifacts = store.tasks.artifacts_holding(gone)
            if erase:
                transaction.keep_whole(self._left_standing(artifacts, gone))
            transaction.add(Withdrawn(samples=gone, subjects=people, reason=reason))
            if erase:
                seqs = store.history.seqs_about(gone) | held.seqs_about(gone, subjects)
                seqs.update(filter(None, map(store.tasks.artifact_seq, artifacts)))
                transaction.add(Erased(samples=gone, subjects=people, entries=tuple(sorted(seqs))))
        store.purge()
        for record in store.tasks:
            self._refresher.rebuild_if_needed(record.name, actor)
        count, used = store.results.made_with(artifacts, _LISTED)
        return Withdrawal(
            samples=list(gone),
            erased=erase,
            models={r.name: r.model.model_id if r.model else None for r in store.tasks},
            results=[
                AffectedResult(result_id=r.result_id, sample_id=r.sample_id, task=r.task_name)
                for r in used
            ],
            result_count=count,
            source_files=sorted(sources),
            out_of_reach=OUT_OF_REACH if erase else [],
        )

    def _left_standing(self, artifacts: Collection[str], gone: Collection[str]) -> list[int]:
        """Others' latest results from these models, in tasks that will not score them again."""
        return [
            result.seq
            for record in self._store.tasks.ever().values()
            if record.removed or record.policy.rescore != "all"
            for result in self._store.results.all_latest(record.name)
            if result.model_id in artifacts or result.calibration_id in artifacts
            if result.sample_id not in gone
        ]
