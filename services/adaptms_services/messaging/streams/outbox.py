"""Publish what the ledger records, as soon as it is recorded and never under the store's lock."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from adaptms.domain.events import Event
from adaptms_services.app.streams import KINDS, Streams
from adaptms_services.messaging.streams.feeds import Feed
from adaptms_services.messaging.streams.server import Server

_MAX_HELD = 4096  # events kept in memory for a slow Redis


class Outbox:
    """One connection's worth of publishing. `notice` must be listening before `run` starts."""

    def __init__(self, server: Server, streams: Streams) -> None:
        self.feeds = [Feed(server, streams, topic) for topic in KINDS]
        self._changed = threading.Condition()
        self._held: deque[Event] = deque(maxlen=_MAX_HELD)
        self._closed = False

    def notice(self, recorded: Sequence[Event]) -> None:
        """The store's listener."""
        with self._changed:
            self._held += recorded
            if any(event.task_name for event in recorded):  # no other is published
                self._changed.notify()

    def run(self, head: Callable[[], int]) -> None:
        """Until it is closed and what was owed then is out, or until Redis fails."""
        self._publish(done := head())
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._held or self._closed)
                if self._closed:
                    break
                held = sorted((e for e in self._held if e.seq > done), key=lambda e: e.seq)
                self._held.clear()
            if held:
                # Listeners can overtake each other. Where one is missing, the ledger is asked.
                whole, done = held[-1].seq == done + len(held), held[-1].seq
                self._publish(done, held if whole else ())
        self._publish(head())

    def close(self) -> None:
        """Let `run` end."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _publish(self, until: int, events: Sequence[Event] = ()) -> None:
        for feed in self.feeds:
            ours = [e.seq for e in events if e.kind in KINDS[feed.topic] and e.task_name]
            feed.publish(ours if events else feed.owed(until))
