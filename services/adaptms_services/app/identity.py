"""Conflicts, for a person to settle; and the runs of one specimen, side by side."""

import numpy as np

from adaptms.domain import fingerprint
from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import (
    ConflictSettled,
    Described,
    RunHeld,
    Settlement,
    TwinsSeparated,
)
from adaptms.domain.kept import Revision
from adaptms.domain.names import is_generic
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.changes import agree
from adaptms.domain.rules.specimens import differ
from adaptms.domain.types import Metadata
from adaptms.store.conflicts import Conflict
from adaptms.store.store import Store, Transaction
from adaptms.store.twin_search import record_twins
from adaptms_services.answers.identity import (
    Agreement,
    ConflictShown,
    RunBrief,
    RunCall,
    Specimen,
    SpecimenRun,
)
from adaptms_services.answers.paging import Page, page_of
from adaptms_services.ingest.identity import own_id
from adaptms_services.ingest.worker import add_run, why_held


class Identity:
    def __init__(self, store: Store) -> None:
        self._store = store

    def conflicts(
        self,
        cursor: int | None = None,
        limit: int = 100,
        *,
        everything: bool = False,
        sample: str | None = None,
    ) -> Page[ConflictShown]:
        """Those that wait, or all, oldest first."""
        store = self._store
        known = store.conflicts.under(sample) if sample else store.conflicts.all()
        found = [c for c in known if (everything or c.waits) and c.held.seq > (cursor or 0)]
        return page_of(list(map(self._shown, found[: limit + 1])), limit, lambda c: c.id)

    def settle(
        self, seq: int, decision: Settlement, new_id: str | None, reason: str, actor: str
    ) -> ConflictShown:
        """Let a held run replace the stored one, become a sample of its own, or neither."""
        store = self._store
        if new_id and decision != "another":
            raise InputError("only another sample takes a new id")
        with store.transaction(actor) as transaction:
            conflict = store.conflicts.find(seq)
            held, done = conflict.held, conflict.settled
            if done and done.decision != "discard":
                raise InputError(f'conflict {seq} was settled by {done.actor}: "{done.decision}"')
            became = None
            if decision == "another":
                became = self._free(new_id or own_id(held.sample_id, held.hash))
                self._store_as(transaction, conflict, became)
            elif decision == "replace":
                self._store_as(transaction, conflict, held.sample_id)
            transaction.add(
                ConflictSettled(
                    sample_id=held.sample_id,
                    conflict=seq,
                    decision=decision,
                    became=became,
                    reason=reason,
                )
            )
        return self._shown(store.conflicts.find(seq))

    def specimens(
        self,
        cursor: int | None = None,
        limit: int = 100,
        *,
        mix_ups: bool = False,
        sample: str | None = None,
    ) -> Page[Specimen]:
        """Those that were run more than once, oldest first."""
        store = self._store
        record_twins(store)
        names = [store.samples.find(sample)] if sample else store.twins.linked()
        groups = page_of(
            sorted(
                (
                    runs
                    for runs in store.twins.specimens(names)
                    if self._place(runs) > (cursor or 0)
                    and (not mix_ups or store.twins.mixed_up(runs))
                ),
                key=self._place,
            ),
            limit,
            self._place,
        )
        return Page(items=list(map(self._specimen, groups.items)), next=groups.next)

    def waiting(self) -> tuple[int, int]:
        """How many conflicts, and how many possible mix-ups."""
        store = self._store
        groups = store.twins.specimens(store.twins.held_samples())
        mix_ups = sum(bool(store.twins.mixed_up(runs)) for runs in groups)
        return sum(conflict.waits for conflict in store.conflicts.all()), mix_ups

    def separate(self, name: str, reason: str, actor: str) -> TwinsSeparated:
        """Record that a run is not of the specimen that its values suggest."""
        store = self._store
        record_twins(store)
        with store.transaction(actor) as transaction:
            sample = store.samples.get(store.samples.find(name))
            if sample is None or not sample.twins:
                raise NotFoundError(
                    f'"{name}" has no twin by its values. If a `specimen` is wrong, correct that.'
                )
            transaction.add(
                made := TwinsSeparated(
                    sample_id=sample.sample_id, twins=sample.twins, reason=reason
                )
            )
        return made

    def _free(self, sample_id: str) -> str:
        samples = self._store.samples
        if samples.get(sample_id) or samples.is_erased(sample_id):
            raise InputError(f'"{sample_id}" is in use too: give another id')
        if is_generic(sample_id) or not sample_id.isprintable():
            raise InputError(f'"{sample_id}" is generic or not printable: give another id')
        return sample_id

    def _store_as(self, transaction: Transaction, conflict: Conflict, sample_id: str) -> None:
        store, held, own = self._store, conflict.held, conflict.metadata
        if store.samples.is_erased(sample_id, own.get("subject")):
            raise InputError("its subject was erased, and is not stored again")
        known = store.samples.metadata(sample_id)
        if sample_id != held.sample_id:
            merged = {**own, **known}  # a row that awaits the new id was written for it
        else:
            merged = dict(own) if differ(own, known, "subject") else {**known, **own}
        if merged != known:
            transaction.add(Described(sample_id=sample_id, metadata=merged))
        measurement = store.conflicts.measurement(held)
        add_run(store, transaction, sample_id, measurement, held.source, "settled")

    def _shown(self, conflict: Conflict) -> ConflictShown:
        held, stored = conflict.held, self._store.samples.get(conflict.held.sample_id)
        if stored is None:
            raise NotFoundError(f'"{held.sample_id}" has just been erased')
        return ConflictShown(
            id=held.seq,
            sample_id=held.sample_id,
            cause=held.cause,
            reason=why_held(held.cause),
            waits=conflict.waits,
            distance=held.distance,
            strangers=held.strangers,
            held=_brief(held, conflict.metadata),
            stored=_brief(stored.measurement, stored.metadata),
            settled=conflict.settled,
        )

    def _place(self, runs: list[Snapshot]) -> int:
        return self._store.samples.first_seq(runs[0])

    def _specimen(self, runs: list[Snapshot]) -> Specimen:
        store = self._store
        loaded = store.samples.measurements([run.measurement for run in runs])
        prints = np.array([fingerprint.of(loaded[run.measurement.seq]) for run in runs])
        apart = fingerprint.distance(prints[0], prints).tolist()
        links = [link for run in runs for link in store.twins.links(run.sample_id)]
        mix_up = store.twins.mixed_up(runs)
        return Specimen(
            runs=[
                SpecimenRun(
                    **dict(_brief(run.measurement, run.metadata)),
                    sample_id=run.sample_id,
                    distance=round(far, 4) if i and np.isfinite(far) else None,
                    evident=bool(run.twins),
                )
                for i, (run, far) in enumerate(zip(runs, apart, strict=True))
            ],
            strangers=min((link.strangers for link in links), default=0) or None,
            mix_up=mix_up,
            tasks=[self._agreement(record.name, runs, bool(mix_up)) for record in store.tasks],
        )

    def _agreement(self, task: str, runs: list[Snapshot], mixed_up: bool) -> Agreement:
        issued = list(filter(None, (self._store.results.latest(task, s.sample_id) for s in runs)))
        calls = [result for result in issued if result.status != "no_call"]
        odds = [list(r.probabilities.values()) for r in calls if r.probabilities]
        odds += [[r.estimate.value] for r in calls if r.estimate]
        several = len(odds) > 1 and len(set(map(len, odds))) == 1
        return Agreement(
            task=task,
            # The first, so that a re-injection never changes what has been reported.
            stands=calls[0].sample_id if calls and not mixed_up else None,
            agree=all(agree(calls[0], other) for other in calls) if several else None,
            spread=float(np.ptp(odds, axis=0).max()) if several else None,
            results=[RunCall.model_validate(result, from_attributes=True) for result in issued],
        )


def _brief(run: Revision | RunHeld, metadata: Metadata) -> RunBrief:
    return RunBrief(
        source=run.source.name,
        at=run.at,
        depth=run.depth,
        quantity=run.quantity,
        metadata=dict(metadata),
    )
