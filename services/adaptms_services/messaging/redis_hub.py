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
from adaptms.domain.events import AccessChanged, Erased, Event, Withdrawn
from adaptms_services.answers.redis import ListedLetter, RedisStatus
from adaptms_services.hub import Hub
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.broker import Broker
from adaptms_services.messaging.streams.erasure import Rewriter, catch_up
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
        self._hub, self._server = hub, Server(url)
        self._stop, self._tried = threading.Event(), threading.Event()
        self._no_more, self._over = threading.Event(), threading.Event()  # new work; the session
        self._broker, self._outage = Broker(self._server), Outage(self._server)
        self._intake = Intake(self._broker, hub, self._no_more)
        self._scorers = RemoteScorers(self._broker, hub)
        self._warnings: list[str] = []

    def __enter__(self) -> Self:
        try:
            self._server.await_start(self._stop)
            with suppress(redis.RedisError):  # an outage so soon is an outage like any other
                claim(self._server, self._hub, wait=True)
                if warning := self._server.durability_warning():
                    self._warn(warning)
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
        self._intake.close()
        if not self._outage.problem:
            with suppress(redis.RedisError, StoreError):
                catch_up(self._server, self._hub.streams, self._warn)  # one made in the last moment
                Rewriter(self._server, self._warn).step()
                self._server.client.delete(keys.LEASE)
        self._server.close()

    def status(self) -> RedisStatus:
        """Whether Redis is there, who is working, what waits, and what is wrong, if anything."""
        unread = dead = None
        if not self._outage.problem:
            with suppress(redis.RedisError):
                lengths = self._server.client.pipeline(False).xlen(keys.SAMPLES).xlen(keys.DEAD)
                unread, dead = lengths.execute()
        return RedisStatus(
            address=self._server.address,
            connected=unread is not None,
            workers=self._scorers.workers,
            refused_workers=[worker.name for worker in self._scorers.refused],
            unread=unread or 0,
            dead=dead or 0,
            problem=self._outage.problem or self._intake.problem or self._scorers.problem,
            warnings=self._warnings,
        )

    def dead(self, limit: int = 50) -> list[ListedLetter]:
        """The latest dead letters, newest first."""
        with self._explained():
            return self._intake.dead.latest(limit)

    def retry_dead(self, ids: Sequence[str] | None = None, actor: str = ACTOR) -> int:
        """Try these dead letters again, or all that can be. Says how many were."""
        with self._explained():
            return self._intake.dead.retry(ids, actor)

    async def _run(self) -> None:
        while not self._stop.is_set():
            try:
                await self._session()
            except Exception as error:
                self._outage.note(error)
                self._tried.set()
                await asyncio.sleep(RETRY_SECONDS)

    async def _session(self) -> None:
        """Until `stop`, then drain. A retraction ends it too: the next session begins with that."""
        server, hub, scorers, over = self._server, self._hub, self._scorers, self._over
        self._no_more.clear()
        over.clear()
        # Things end in the reverse order: new work, then work under way, then publishing.
        async with AsyncExitStack() as running:
            running.enter_context(hub.listening(self._notice))
            claim(server, hub)
            server.create_group(keys.SAMPLES, keys.HUB_GROUP)
            catch_up(server, hub.streams, self._warn)
            scorers.open()
            outbox, start = Outbox(server, hub.streams), running.enter_async_context
            running.enter_context(hub.listening(outbox.notice))
            self._outage.end()
            self._tried.set()
            publishing = asyncio.to_thread(outbox.run, lambda: hub.audit.head().seq)
            await start(self._task(publishing, outbox.close))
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

    def _notice(self, recorded: Sequence[Event]) -> None:
        last = recorded[-1]
        revoked = isinstance(last, AccessChanged) and last.change == "revoked"
        if revoked or isinstance(last, Withdrawn | Erased):
            self._over.set()

    def _warn(self, warning: str) -> None:
        log.warning("%s", warning)
        self._warnings = list(dict.fromkeys([*self._warnings, warning]))

    def _watch(self, outbox: Outbox) -> None:
        rewriter = Rewriter(self._server, self._warn)
        while not self._over.is_set():
            claim(self._server, self._hub)
            self._scorers.watch()
            for feed in outbox.feeds:
                feed.trim()
            rewriter.step()
            for watcher, report in self._server.client.hgetall(keys.WATCHERS).items():
                self._server.client.hdel(keys.WATCHERS, watcher)
                with suppress(ValueError, AdaptmsError):  # a stranger's, or of another version
                    self._on_watcher_report(report)
            # While samples are queueing, a first model would be built from only some of them.
            queueing = self._server.client.xlen(keys.SAMPLES)
            with self._hub.samples.loading() if queueing else nullcontext():
                self._over.wait(_WATCH_SECONDS)

    async def _drain(self) -> None:
        """A closing hub's own scorers are waited for too, so that their results are published."""
        dispatcher, deadline = self._hub.dispatcher, time.monotonic() + _DRAIN_SECONDS
        while self._scorers.out or (dispatcher.closed and dispatcher.backlog().out):
            if self._over.is_set() or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreError(self._server.explain(error)) from None
