"""Publish what the ledger records, as soon as it is recorded and never under the store's lock."""

import threading
from collections.abc import Sequence

from adaptms.store.entries import Entry
from adaptms.store.store import Store
from adaptms_services.messaging.streams.feeds import TOPICS, Feed
from adaptms_services.messaging.streams.server import Server

_PAGE = 256  # entries per write
_MAX_HELD = 4096  # entries kept in memory for a slow Redis; past it, they are read back from disk


class Outbox:
    """One connection's worth of publishing. `notice` must be listening before `run` starts."""

    def __init__(self, server: Server, store: Store) -> None:
        self._store = store
        self._feeds = [Feed(server, store, topic) for topic in TOPICS]
        self._changed = threading.Condition()
        self._held: list[Entry] = []
        self._behind = True  # entries are owed that are not among those held
        self._closed = False

    def notice(self, entries: Sequence[Entry]) -> None:
        """The store's listener."""
        if public := [e for e in entries if any(topic.includes(e) for topic in TOPICS)]:
            with self._changed:
                self._held += public
                if len(self._held) > _MAX_HELD:
                    self._held, self._behind = [], True
                self._changed.notify()

    def run(self) -> None:
        """Until it is closed and what was owed then is out, or until Redis fails."""
        closed = False
        while not closed:
            with self._changed:
                self._changed.wait_for(lambda: self._held or self._behind or self._closed)
                held, behind, closed = self._held, self._behind, self._closed
                self._held, self._behind = [], False
            for feed in self._feeds:
                owed = feed.owed() if behind else []
                for start in range(0, len(owed), _PAGE):
                    feed.publish(list(self._store.ledger.fetch(owed[start : start + _PAGE])))
                for start in range(0, len(held), _PAGE):
                    feed.publish(held[start : start + _PAGE])

    def trim(self) -> None:
        """Keep the streams within their bounds."""
        for feed in self._feeds:
            feed.trim()

    def close(self) -> None:
        """Let `run` end."""
        with self._changed:
            self._closed = True
            self._changed.notify()
