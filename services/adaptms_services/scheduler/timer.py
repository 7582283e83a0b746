"""When things happen by themselves: each task's schedule, first models, rebuilds and alerts."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from adaptms.domain.errors import AdaptmsError
from adaptms.domain.events import Event, TaskDefined, TaskRemoved
from adaptms.domain.rules.promotion import awaits_first_model
from adaptms.domain.task import Policy
from adaptms.store.store import Store
from adaptms_services.scheduler.alerts import raise_alerts
from adaptms_services.scheduler.qualifier import Qualifier
from adaptms_services.scheduler.refresh import Refresher
from adaptms_services.scheduler.triggers import trigger_of
from adaptms_services.scoring.searches import is_searched_again

log = logging.getLogger(__name__)

ACTOR = "scheduler"
_TICK_SECONDS = 1
_ALERT_SECONDS = 60
SEARCH_QUIET_SECONDS = 30  # since the last revision, before a new search is taken to be whole


class Timer:
    """Whether a refresh is due is read from the store, so a missed or repeated tick is harmless."""

    def __init__(self, store: Store, refresher: Refresher, qualifier: Qualifier) -> None:
        self._store, self._refresher, self._qualifier = store, refresher, qualifier
        self._running = ExitStack()
        # Without a grace time, APScheduler skips a job that is a second late.
        defaults = {"misfire_grace_time": None, "coalesce": True}
        self._scheduler = BackgroundScheduler(timezone="UTC", job_defaults=defaults)
        self._policies: dict[str, Policy] = {}
        self._caught_up_seq = self._announced_seq = self._watched_seq = -1

    def start(self) -> None:
        """Run every task's refresh now, then on its schedule."""
        # A tick that finds the last one still at work is no news.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler.add_job(
            self.catch_up, "interval", kwargs={"patient": True}, seconds=_TICK_SECONDS
        )
        self._scheduler.add_job(self._qualifier.review, "interval", seconds=_TICK_SECONDS)
        self._scheduler.add_job(self.announce, "interval", seconds=_TICK_SECONDS)
        self._scheduler.add_job(self.watch, "interval", seconds=_ALERT_SECONDS)
        self._schedule(next_run_time=datetime.now(UTC))
        self._scheduler.start()
        self._running.callback(self._scheduler.shutdown)
        self._running.enter_context(self._store.listening(self._notice))

    def close(self) -> None:
        """Wait for what is running, and start nothing more."""
        self._running.close()

    def catch_up(self, *, patient: bool = False) -> None:
        """What waits for no schedule: a first model, a new definition, a withdrawal, an upgrade.

        And a cohort that was searched again: if `patient`, once no more of it is coming.
        """
        store, seq = self._store, self._store.changed_seq
        if self._caught_up_seq == seq or store.is_loading:
            return
        for record in store.tasks:
            candidate = record.candidate
            model = candidate if awaits_first_model(record) else record.model
            unbuilt = model is None or candidate is None or candidate.task != record.task
            unsafe = candidate is not None and not candidate.summary.knows_sites
            if unbuilt or unsafe or (model and store.tasks.uses_withdrawn(model)):
                self._refresh(record.name)
            elif is_searched_again(store, record):
                if patient and self._is_being_revised():
                    seq = -1
                else:
                    self._refresh(record.name)
        self._caught_up_seq = seq

    def announce(self) -> None:
        """Record each result that has gone on hold, or come off it, since its issue."""
        store = self._store
        if self._announced_seq != (seq := store.head.seq):
            tasks = list(store.tasks.ever())
            if store.releases.unannounced(tasks):  # seldom, so look first without holding the store
                with store.transaction(ACTOR) as transaction:
                    for change in store.releases.unannounced(tasks):
                        transaction.add(change)
            self._announced_seq = seq

    def watch(self) -> None:
        """Look for drift, if anything has happened."""
        if self._watched_seq != self._store.head.seq:
            for record in self._store.tasks:
                raise_alerts(self._store, record, ACTOR)
            self._watched_seq = self._store.head.seq

    def _is_being_revised(self) -> bool:
        last = [datetime.fromisoformat(m.at) for m in self._store.samples.revised[-1:]]
        return any((datetime.now(UTC) - at).total_seconds() < SEARCH_QUIET_SECONDS for at in last)

    def _on_schedule(self, name: str) -> None:
        record = self._store.tasks.ever()[name]
        if not (is_searched_again(self._store, record) and self._is_being_revised()):
            self._refresh(name)

    def _refresh(self, name: str) -> None:
        try:
            self._refresher.refresh(name, ACTOR, scheduled=True)
        except AdaptmsError as error:
            log.error("refresh of %s failed: %s", name, error)

    def _notice(self, events: Sequence[Event]) -> None:
        if isinstance(events[0], TaskDefined | TaskRemoved):
            with self._store.steady():  # two definitions at once must not cross
                self._schedule()

    def _schedule(self, **first_run: datetime) -> None:
        policies = {record.name: record.policy for record in self._store.tasks}
        for name in self._policies.keys() - policies.keys():
            self._scheduler.remove_job(name)
        for name, policy in policies.items():
            if self._policies.get(name) != policy:
                self._scheduler.add_job(
                    self._on_schedule, trigger_of(policy), [name], id=name, replace_existing=True,
                    **first_run,
                )  # fmt: skip
        self._policies = policies
