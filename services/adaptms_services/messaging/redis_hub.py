"""The hub's side of the Redis wiring: samples in, jobs to workers, results and events out."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from typing import Self

import redis

from adaptms.domain.errors import AdaptmsError, StoreError
from adaptms.domain.types import Json
from adaptms.store.entries import Entry, Kind
from adaptms_services.hub import Hub
from adaptms_services.messaging.streams import dead_letters, keys
from adaptms_services.messaging.streams.broker import Broker
from adaptms_services.messaging.streams.erasure import Rewriter, clear_erased
from adaptms_services.messaging.streams.intake import ACTOR, Intake
from adaptms_services.messaging.streams.lease import claim
from adaptms_services.messaging.streams.outbox import Outbox
from adaptms_services.messaging.streams.remote import RemoteScorers
from adaptms_services.messaging.streams.server import RETRY_SECONDS, Outage, Server

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25
_DRAIN_SECONDS = 10  # for batches that are out at shutdown; later ones are scored at the next start


class RedisLink:
    """Runs in the background while it is entered, and outlasts any outage of Redis.

    Any failure ends the session, and the next starts from the store. Entering raises if the URL or
    password is wrong, or if the database is another store's.
    """

    def __init__(
        self, hub: Hub, url: str, on_watcher_report: Callable[[bytes], None] = lambda _: None
    ) -> None:
        self._on_watcher_report = on_watcher_report
        self._store, self._dispatcher, self._server = hub.store, hub.dispatcher, Server(url)
        self._stop, self._tried = threading.Event(), threading.Event()
        self._no_more, self._over = threading.Event(), threading.Event()  # new work; the session
        self._broker, self._outage = Broker(self._server), Outage(self._server)
        self._intake = Intake(self._broker, hub.store, self._no_more)
        self._scorers = RemoteScorers(self._broker, hub.store, hub.dispatcher)
        self._warning: str | None = None

    def __enter__(self) -> Self:
        try:
            self._server.await_start(self._stop)
            with suppress(redis.RedisError):  # an outage so soon is an outage like any other
                claim(self._server, self._store, wait=True)
                if warning := self._server.durability_warning():
                    log.warning("%s", warning)
                self._warning = warning
        except BaseException:
            self._server.close()
            raise
        self._thread = threading.Thread(target=self._broker.run, args=[self._run()], daemon=True)
        self._thread.start()
        self._tried.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        if not self._outage.problem:
            with suppress(redis.RedisError):
                clear_erased(self._server, self._store)  # one made in the last moment
                Rewriter(self._server).step()
                self._server.client.delete(keys.LEASE)
        self._server.close()

    def status(self) -> Json:
        """Whether Redis is there, who is working, what waits, and what is wrong, if anything."""
        unread = dead = None
        if not self._outage.problem:
            with suppress(redis.RedisError):
                lengths = self._server.client.pipeline(False).xlen(keys.SAMPLES).xlen(keys.DEAD)
                unread, dead = lengths.execute()
        return {
            "address": self._server.address,
            "connected": unread is not None,
            "workers": [worker.model_dump() for worker in self._scorers.workers],
            "refused_workers": [worker.name for worker in self._scorers.refused],
            "unread": unread or 0,
            "dead": dead or 0,
            "problem": self._outage.problem or self._intake.problem or self._scorers.problem,
            "warning": self._warning,
        }

    def dead(self, limit: int = 50) -> list[Json]:
        """The latest dead letters, newest first."""
        with self._explained():
            return dead_letters.latest(self._server, limit)

    def retry_dead(self, ids: Sequence[str] | None = None, actor: str = ACTOR) -> int:
        """Try these dead letters again, or all that can be. Says how many were."""
        with self._explained():
            return dead_letters.retry(self._server, self._store, ids, actor)

    async def _run(self) -> None:
        while not self._stop.is_set():
            try:
                await self._session()
            except Exception as error:
                self._outage.note(error)
                self._tried.set()
                await asyncio.sleep(RETRY_SECONDS)

    async def _session(self) -> None:
        """Until `stop`, then drain. An erasure ends it too: the next session begins with that."""
        server, store, scorers, over = self._server, self._store, self._scorers, self._over
        self._no_more.clear()
        over.clear()
        # Things end in the reverse order: new work, then work under way, then publishing.
        async with AsyncExitStack() as running:
            running.enter_context(self._listening(self._notice))
            claim(server, store)
            server.create_group(keys.SAMPLES, keys.HUB_GROUP)
            clear_erased(server, store)
            scorers.open()
            outbox, start = Outbox(server, store), running.enter_async_context
            running.enter_context(self._listening(outbox.notice))
            self._outage.end()
            self._tried.set()
            await start(self._task(asyncio.to_thread(outbox.run), outbox.close))
            running.callback(scorers.close)
            await start(self._task(asyncio.to_thread(self._watch, outbox), over.set))
            await start(self._task(scorers.answers.run(over), over.set))
            running.push_async_callback(self._drain)
            await start(self._task(scorers.send(self._no_more), self._no_more.set))
            await start(self._task(self._intake.run(), self._no_more.set))
            while not over.is_set() and not self._stop.is_set():
                await asyncio.sleep(_WATCH_SECONDS / 5)

    @asynccontextmanager
    async def _task(self, work: Awaitable[None], end: Callable[[], None]) -> AsyncIterator[None]:
        """Asked to end, and never cancelled: its thread would run on into the next session."""
        task = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: self._over.set() if task.exception() else None)
        try:
            yield
        finally:
            end()
            await task

    @contextmanager
    def _listening(self, listener: Callable[[Sequence[Entry]], None]) -> Iterator[None]:
        with self._store.lock:
            self._store.listeners.append(listener)
        try:
            yield
        finally:
            with self._store.lock:
                self._store.listeners.remove(listener)

    def _notice(self, entries: Sequence[Entry]) -> None:
        if entries[-1].kind == Kind.ERASED:
            self._over.set()

    def _watch(self, outbox: Outbox) -> None:
        rewriter = Rewriter(self._server)
        while not self._over.is_set():
            claim(self._server, self._store)
            self._scorers.watch()
            outbox.trim()
            rewriter.step()
            for watcher, report in self._server.client.hgetall(keys.WATCHERS).items():
                self._server.client.hdel(keys.WATCHERS, watcher)
                with suppress(ValueError, AdaptmsError):  # a stranger's, or of another version
                    self._on_watcher_report(report)
            # While samples are queueing, a first model would be built from only some of them.
            queueing = self._server.client.xlen(keys.SAMPLES)
            with self._store.loading() if queueing else nullcontext():
                self._over.wait(_WATCH_SECONDS)

    async def _drain(self) -> None:
        """A closing hub's own scorers are waited for too, so that their results are published."""
        dispatcher, deadline = self._dispatcher, time.monotonic() + _DRAIN_SECONDS
        while self._scorers.out or (dispatcher.closed and dispatcher.backlog()["out"]):
            if self._over.is_set() or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreError(self._server.explain(error)) from None
