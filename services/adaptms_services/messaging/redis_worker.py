"""A scoring worker that needs Redis and nothing else."""

import logging
import os
import secrets
import socket
import threading
from contextlib import suppress

import redis
import scipy.linalg  # noqa: F401 (a limit on threads reaches only the libraries that are loaded)
from threadpoolctl import threadpool_limits

from adaptms.domain.errors import NotFoundError
from adaptms_services.answers.redis import Heartbeat
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.broker import Broker, Publisher, Subscriber
from adaptms_services.messaging.streams.server import (
    RETRY_SECONDS,
    SILENCE_SECONDS,
    Outage,
    Server,
    settle,
)
from adaptms_services.messaging.streams.wire import Answer, Job, build
from adaptms_services.scoring.messages import Batch
from adaptms_services.scoring.worker import Scorer, software
from adaptms_services.signals import signals_setting

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0


def run_worker(url: str) -> None:
    """Score until SIGTERM or Ctrl-C, then finish the batch in hand. A second signal ends it."""
    stop = threading.Event()
    # One core a worker: the matrices are too small to share out, and the next core has its own.
    with signals_setting(stop), threadpool_limits(1):
        Worker(url).run(stop)


class Worker:
    """Takes one batch at a time, from a hub that runs the same code."""

    def __init__(self, url: str) -> None:
        host, pid = socket.gethostname(), os.getpid()
        self.name = name = f"{host}-{pid}-{secrets.token_hex(2)}"
        self.scorer = Scorer(self._fetch)
        self._about = Heartbeat(name=name, host=host, pid=pid, software=software(), build=build())
        self._scored = 0
        self._seen: list[bytes | None] = [None, None]  # the mark of erasures; the hub's build
        self._server, self._stream = Server(url), keys.jobs(build())
        self._broker = broker = Broker(self._server)
        self._answers = Publisher(broker, keys.ANSWERS, Answer)
        source = (self._stream, keys.WORKER_GROUP, name)
        self._jobs = Subscriber(broker, source, 1, Job.decode, self._on_jobs)

    def run(self, stop: threading.Event) -> None:
        """Until `stop`, through any outage of Redis."""
        server, done = self._server, threading.Event()
        server.await_start(stop)
        log.info("worker %s takes jobs from Redis at %s", self.name, server.address)
        # From a thread, so that a long refit is not taken for death.
        beating = threading.Thread(target=self._keep_beating, args=[done], daemon=True)
        beating.start()
        self._broker.run(self._work(stop))
        done.set()
        beating.join()
        with suppress(redis.RedisError):
            server.client.delete(keys.heartbeat(self.name))
        server.close()

    async def _work(self, stop: threading.Event) -> None:
        outage = Outage(self._server)
        while not stop.is_set():
            try:
                for stream in (keys.ROSTER, self._stream):
                    self._server.create_group(stream, keys.WORKER_GROUP)
                self._beat()
                outage.end()
                await self._jobs.run(stop)
                await self._jobs.read()  # one delivered as the worker was told to stop
            except (redis.RedisError, OSError) as error:
                outage.note(error)
                stop.wait(RETRY_SECONDS)

    async def _on_jobs(self, jobs: dict[bytes, Job | None]) -> None:
        """It may block: the event loop has nothing else to do."""
        for entry_id, job in jobs.items():
            done = settle(self._stream, keys.WORKER_GROUP, [entry_id])
            if job:
                unchanged = (keys.ERASURES, job.erasures.encode())
                try:
                    await self._answers.publish(self._answer(job.batch), *done, expecting=unchanged)
                    continue
                except redis.ResponseError as error:
                    if "CHANGED" not in str(error):
                        raise
            self._server.write(*done)

    def _answer(self, batch: Batch) -> Answer:
        try:
            scored = self.scorer.run(batch)
        except NotFoundError:
            return Answer(batch_id=batch.id)
        except redis.RedisError:
            raise
        except Exception as error:
            log.exception("a batch failed")
            return Answer(batch_id=batch.id, failure=f"{type(error).__name__}: {error}")
        self._scored += len(scored.outcomes)
        return Answer(batch_id=batch.id, scored=scored)

    def _fetch(self, artifact_id: str) -> bytes:
        artifact: bytes | None = self._server.client.hget(keys.ARTIFACTS, artifact_id)
        if artifact is None:
            raise NotFoundError(f"model {artifact_id} is not in Redis")
        return artifact

    def _keep_beating(self, done: threading.Event) -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(redis.RedisError):  # the main thread reports it
                self._beat()

    def _beat(self) -> None:
        about = self._about.model_copy(update={"scored": self._scored}).model_dump_json()
        erasures, hub = seen = self._server.write(
            ("SET", keys.heartbeat(self.name), about, "EX", SILENCE_SECONDS),
            ("XGROUP", "CREATECONSUMER", keys.ROSTER, keys.WORKER_GROUP, self.name),
            ("MGET", keys.ERASURES, keys.BUILD),
        )
        if erasures != self._seen[0]:
            self.scorer.forget()
        if hub not in (None, self._seen[1], build().encode()):
            log.warning("the hub runs another version, and gives no work: install the same here")
        self._seen = seen
