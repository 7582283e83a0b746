"""Send sample events to a hub through Redis, from a machine that has no store."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import redis

from adaptms.domain.errors import InputError
from adaptms.domain.sample import SampleEvent
from adaptms_services.ingest.events import MAX_EVENT_BYTES, format_event
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import Server

MAX_UNREAD = 1000  # about 150 MB at 5,000 proteins

_WAIT_SECONDS = 0.05


def send(url: str, events: Iterable[SampleEvent]) -> None:
    """Return once Redis has them all, in order. Waits while the hub is far behind.

    After a ConnectionError, send them all again: the store ignores what it has.
    """
    with _connected(url) as server:
        for event in events:
            if len(raw := format_event(event)) > MAX_EVENT_BYTES:
                raise InputError(
                    f'"{event.sample_id}" takes {len(raw):,} bytes as an event; the limit is '
                    f"{MAX_EVENT_BYTES:,}. Add its file on the hub with `adaptms add`."
                )
            while not _offer(server, raw):
                time.sleep(_WAIT_SECONDS)


def report(url: str, watcher: str, raw: bytes) -> None:
    """Leave a watcher's state for the hub, in place of any that it has not taken yet."""
    with _connected(url) as server:
        server.client.hset(keys.WATCHERS, watcher, raw)


@contextmanager
def _connected(url: str) -> Iterator[Server]:
    with closing(Server(url)) as server:
        try:
            yield server
        except redis.RedisError as error:
            raise ConnectionError(server.explain(error)) from None


def _offer(server: Server, raw: bytes) -> bool:
    if server.client.xlen(keys.SAMPLES) >= MAX_UNREAD:
        return False
    try:
        server.client.xadd(keys.SAMPLES, {keys.FIELD: raw})
    except redis.OutOfMemoryError:
        if server.client.xlen(keys.SAMPLES):  # the hub will make room
            return False
        raise
    return True
