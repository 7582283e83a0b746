"""When things happen by themselves: each task's schedule, first models, rebuilds and alerts."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from adaptms.domain.errors import AdaptmsError, InputError
from adaptms.domain.events import Event
from adaptms.domain.rules.promotion import awaits_first_model
from adaptms.domain.task import Policy
from adaptms.store.searches import is_searched_again
from adaptms.store.store import Store
from adaptms_services.scheduler.alerts import raise_alerts
from adaptms_services.scheduler.qualifier import Qualifier
from adaptms_services.scheduler.refresh import Refresher
from adaptms_services.scheduler.triggers import Trigger, every, trigger_of

log = logging.getLogger(__name__)

ACTOR = "scheduler"
_TICK_SECONDS = 1
_SCHEDULE_SECONDS = 0.25
_ALERT_SECONDS = 60
SEARCH_QUIET_SECONDS = 30  # since the last revision, before a new search is taken to be whole


class Timer:
    """Whether a refresh is due is read from the store, so a missed or repeated tick is harmless."""

    def __init__(self, store: Store, refresher: Refresher, qualifier: Qualifier) -> None:
        self._store, self._refresher, self._qualifier = store, refresher, qualifier
        self._running = ExitStack()
        self._stop = threading.Event()
        self._triggers: dict[str, tuple[Policy, Trigger]] = {}
        self._revisions, self._revised_at = len(store.samples.revised), time.monotonic()
        self._caught_up_seq = self._announced_seq = self._watched_seq = -1

    def start(self) -> None:
        """Run every task's refresh now, then on its schedule."""
        self._running.enter_context(self._store.listening(self._notice))
        at_start = {record.name for record in self._store.tasks}
        self._repeat(partial(self._keep_schedules, at_start), _SCHEDULE_SECONDS)
        self._repeat(partial(self.catch_up, patient=True), _TICK_SECONDS)
        self._repeat(self._qualifier.review, _TICK_SECONDS)
        self._repeat(self.announce, _TICK_SECONDS)
        self._repeat(self.watch, _ALERT_SECONDS)

    def close(self) -> None:
        """Wait for what is running, and start nothing more."""
        self._stop.set()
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

    def _repeat(self, job: Callable[[], object], seconds: float) -> None:
        """On a thread of its own, and by time that has passed: the clock may be set back."""

        def run() -> None:
            while not self._stop.wait(seconds):
                try:
                    job()
                except Exception:
                    log.exception("a periodic job failed, and will be tried again")

        (thread := threading.Thread(target=run, name="timer", daemon=True)).start()
        self._running.callback(thread.join)

    def _keep_schedules(self, overdue: set[str]) -> None:
        for record in self._store.tasks:
            name, policy = record.name, record.policy
            if name not in self._triggers or self._triggers[name][0] != policy:
                self._triggers[name] = policy, _trigger(name, policy)
            if (self._triggers[name][1]() or name in overdue) and not self._stop.is_set():
                overdue.discard(name)
                self._on_schedule(name)

    def _is_being_revised(self) -> bool:
        return time.monotonic() - self._revised_at < SEARCH_QUIET_SECONDS

    def _on_schedule(self, name: str) -> None:
        record = self._store.tasks.ever()[name]
        if not (is_searched_again(self._store, record) and self._is_being_revised()):
            self._refresh(name)

    def _refresh(self, name: str) -> None:
        try:
            self._refresher.refresh(name, ACTOR, scheduled=True)
        except AdaptmsError as error:
            log.error("refresh of %s failed: %s", name, error)

    def _notice(self, _: Sequence[Event]) -> None:
        if self._revisions != (revisions := len(self._store.samples.revised)):
            self._revisions, self._revised_at = revisions, time.monotonic()


def _trigger(name: str, policy: Policy) -> Trigger:
    try:
        return trigger_of(policy)
    except InputError as error:  # 0.1.0 stored lines that are refused now
        log.error("%s is refreshed every %g s instead: %s", name, policy.every_seconds, error)
        return every(policy.every_seconds)
