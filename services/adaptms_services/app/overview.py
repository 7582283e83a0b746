"""The store at a glance."""

from adaptms.domain.events import Kind, Refused
from adaptms.domain.rules.qualification import UNPROTECTED
from adaptms.store.store import Store
from adaptms_services.answers.service import Contents
from adaptms_services.app.identity import Identity
from adaptms_services.app.releases import Releases
from adaptms_services.app.reviews import Reviews
from adaptms_services.app.sites import Sites
from adaptms_services.app.tasks import Tasks

_REFUSALS = 10


class Overview:
    def __init__(self, store: Store, identity: Identity, tasks: Tasks, sites: Sites) -> None:
        self._store, self._identity, self._tasks = store, identity, tasks
        self._sites = sites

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
            results=sum(store.results.counts(record.name).total() for record in store.tasks),
            to_release=Releases(store).waiting("", limit=1).total,
            to_review=Reviews(store).count(),
            ledger_entries=store.head.seq,
            tasks=self._tasks.standings(),
            sites=self._sites.states(),
            refused=[event for e in refused if isinstance(event := e.event(), Refused)],
            warnings=self.warnings(),
        )

    def warnings(self) -> list[str]:
        """What an admin has to see to, though the store works."""
        qc = self._store.qc
        outdated = [
            f'"{record.name}": {UNPROTECTED}. Put a newer one to use: see `adaptms models`'
            for record in self._store.tasks
            if record.model and not record.model.summary.knows_sites
        ]
        return [*self._store.warnings(), *outdated] + [
            f"{hold.reason}. Runs on hold: {len(qc.held_by(hold))}. See the QC page or `adaptms qc`"
            for hold in qc.holds()
        ]
