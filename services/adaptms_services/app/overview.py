"""The store at a glance."""

from adaptms.domain.events import Kind, Refused
from adaptms.store.store import Store
from adaptms_services.answers.service import Contents
from adaptms_services.app.identity import Identity
from adaptms_services.app.releases import Releases
from adaptms_services.app.tasks import Tasks

_REFUSALS = 10


class Overview:
    def __init__(self, store: Store, identity: Identity, tasks: Tasks) -> None:
        self._store, self._identity, self._tasks = store, identity, tasks

    def contents(self) -> Contents:
        store = self._store
        refused = store.history.search(kinds=[Kind.REFUSED], limit=_REFUSALS)
        conflicts, mix_ups = self._identity.waiting()
        return Contents(
            conflicts=conflicts,
            mix_ups=mix_ups,
            samples=len(store.samples),
            awaiting=len(store.samples.awaiting()),
            withdrawn=len(store.samples.withdrawn),
            results=sum(len(store.results.all_latest(record.name)) for record in store.tasks),
            to_release=Releases(store).waiting("", limit=1).total,
            ledger_entries=store.head.seq,
            tasks=self._tasks.standings(),
            refused=[event for e in refused if isinstance(event := e.event(), Refused)],
            warnings=self.warnings(),
        )

    def warnings(self) -> list[str]:
        """What an admin has to see to, though the store works."""
        qc = self._store.qc
        return self._store.warnings() + [
            f"{hold.reason}. Runs on hold: {len(qc.held_by(hold))}. See the QC page or `adaptms qc`"
            for hold in qc.holds()
        ]
