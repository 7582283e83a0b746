"""Everything that waits for a person. Its cost follows the work, not the size of the store."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from adaptms.domain.events import Blocked, Kind, Refused
from adaptms.domain.records import TaskRecord
from adaptms.domain.rules.qualification import UNPROTECTED
from adaptms.domain.standing import Origin, Standing, origin_of
from adaptms.store.store import Store
from adaptms.store.surveys import EXACT_UP_TO
from adaptms_services.answers.worklist import Item, Work
from adaptms_services.app.identity import Identity
from adaptms_services.app.proposals import Proposals
from adaptms_services.app.releases import Releases
from adaptms_services.app.reviews import Reviews
from adaptms_services.app.sites import Sites
from adaptms_services.app.watchers import Watchers

MOST_REFUSALS = 200
_SEEN = "refusals_seen"  # a setting: up to which entry


class Worklist:
    def __init__(
        self, store: Store, proposals: Proposals, sites: Sites, watchers: Watchers
    ) -> None:
        self._store, self._proposals = store, proposals
        self._sites, self._watchers = sites, watchers

    def items(self) -> list[Item]:
        """The most pressing first."""
        store = self._store
        conflicts, mix_ups = Identity(store).waiting()
        counts: dict[Work, int] = {
            "mix_ups": mix_ups,
            "conflicts": conflicts,
            "changed_calls": Reviews(store).count(),
            "release": self._to_release(),
            "rejected_runs": len(store.qc.rejected()),
            "refusals": len(self.refusals()),
        }
        found = [
            *(Item(work="fault", reason=warning) for warning in store.warnings()),
            *(Item(work=work, count=count) for work, count in counts.items() if count),
            *self._holds(),
            *self._sites_in_doubt(),
            *self._folders(),
            *(item for record in store.tasks for item in self._of_task(record)),
        ]
        return sorted(found, key=lambda item: get_args(Work).index(item.work))

    def refusals(self) -> list[Refused]:
        """The latest of those that nobody has said to have dealt with, newest first."""
        seen = int(self._store.setting(_SEEN) or 0)
        entries = self._store.history.search(kinds=[Kind.REFUSED], limit=MOST_REFUSALS)
        events = (entry.event() for entry in entries if entry.seq > seen)
        return [event for event in events if isinstance(event, Refused)]

    def dismiss_refusals(self, last: int) -> None:
        """Take those up to an entry off the list. The ledger keeps them."""
        seen = int(self._store.setting(_SEEN) or 0)
        self._store.set(_SEEN, str(max(seen, min(last, self._store.head.seq))))

    def _to_release(self) -> int:
        count = Releases(self._store).count_ready
        is_few = len(self._store.releases.waiting()) <= EXACT_UP_TO
        return count() if is_few else self._store.surveys.get("to release", count)

    def _holds(self) -> Iterator[Item]:
        for hold in self._store.qc.holds():
            yield Item(
                work="qc_hold",
                count=len(self._store.qc.held_by(hold)),
                name=str(hold.series.instrument),
                reason=hold.reason,
                entry=hold.hold_id,
            )

    def _sites_in_doubt(self) -> list[Item]:
        """One item for a site and instrument, however many tasks doubt it.

        A task that can score none of its runs, as when they are of another biofluid, has no say.
        """
        found: dict[tuple[Work, str], Item] = {}
        for site in self._sites.states():
            if not site.standing or site.standing.state is Standing.QUALIFIED:
                continue
            scored = self._store.surveys.get(
                ("origins", site.task), partial(self._origins, site.task)
            )
            if Origin(site.standing.site, site.standing.instrument) in scored:
                work: Work = "drifted_site" if site.standing.drift else "unqualified_site"
                name = ", ".join(dict.fromkeys(filter(None, (site.site, site.instrument))))
                reason = f'for "{site.task}", {site.reason}'
                found.setdefault((work, name), Item(work=work, name=name, reason=reason))
        return list(found.values())

    def _origins(self, task: str) -> set[Origin]:
        stand = ((s, self._store.releases.ranked(task, s.sample_id)) for s in self._store.samples)
        scored = (sample.metadata for sample, own in stand if own and own.status != "no_call")
        spelt = {(own.get("site"), own.get("instrument")): own for own in scored}
        return set(map(origin_of, spelt.values()))

    def _folders(self) -> Iterator[Item]:
        for watcher in self._watchers.all():
            name = f"{watcher.folder} on {watcher.computer}"
            if watcher.problem:
                yield Item(work="silent_watcher", name=name, reason=watcher.problem)
            elif watcher.undelivered:
                yield Item(work="undelivered", name=name, count=watcher.undelivered)

    def _of_task(self, record: TaskRecord) -> Iterator[Item]:
        name, model = record.name, record.model
        last = record.decisions[-1] if record.decisions else None
        proposals = self._proposals.open(name)
        for one in proposals:
            yield Item(work="proposal", name=name, reason=one.what, entry=one.id)
        if isinstance(last, Blocked) and record.candidate is not model:
            yield Item(work="blocked_model", name=name, reason=last.reason)
        elif not (model or proposals):
            yield Item(work="no_model", name=name, reason=last.reason if last else "")
        if model and model.summary.at_chance:
            yield Item(work="unfit_model", name=name, reason="it is at chance, and makes no call")
        elif model and not model.summary.knows_sites:
            yield Item(work="unfit_model", name=name, reason=UNPROTECTED)
        if record.held and record.activation:
            yield Item(work="rollback", name=name, reason=record.activation.reason)
