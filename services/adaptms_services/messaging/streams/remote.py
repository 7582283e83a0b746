"""Scorers on other hosts, as the hub sees them: jobs out, answers in, and who is still alive."""

import asyncio
import logging
import threading
from contextlib import suppress

from adaptms.domain.errors import NotFoundError, StoreError
from adaptms_services.answers.redis import Heartbeat
from adaptms_services.hub import Hub
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.broker import Broker, Publisher, Subscriber
from adaptms_services.messaging.streams.server import settle
from adaptms_services.messaging.streams.wire import Answer, Job, build

log = logging.getLogger(__name__)

# One in hand and one waiting. The rest stay with the dispatcher, where new samples overtake.
_BATCHES_PER_WORKER = 2
_IDLE_SECONDS = 0.1  # between looks at `stop`; work wakes the sender at once
_PAUSE_SECONDS = 1.0  # before trying again, when the store cannot be written


class RemoteScorers:
    """`send`, `receive` and `watch` run side by side, between `open` and `close`."""

    def __init__(self, broker: Broker, hub: Hub) -> None:
        self.workers: list[Heartbeat] = []
        self.refused: list[Heartbeat] = []  # of another build
        self.problem: str | None = None  # why results are not being recorded
        self.out: dict[str, set[str]] = {}  # batch -> the models and calibrations that it needs
        self._server, self._streams, self._dispatcher = broker.server, hub.streams, hub.dispatcher
        self._room = threading.Condition()
        self._sent: set[str] = set()  # batches that are out, and have reached Redis
        self._answered: list[bytes] = []  # acknowledged later: each write waits for Redis's disk
        self._stream = keys.jobs(build())
        self._jobs = Publisher(broker, self._stream, Job)
        source = (keys.ANSWERS, keys.HUB_GROUP, keys.HUB_GROUP)
        self.answers = Subscriber(broker, source, 16, Answer.decode, self._on_answers)

    def open(self) -> None:
        """Drop what an earlier connection or build left: the dispatcher has taken it back."""
        server, client = self._server, self._server.client
        if (before := client.get(keys.BUILD)) and before.decode() != build():
            client.delete(keys.jobs(before.decode()))
        server.create_group(keys.ANSWERS, keys.HUB_GROUP)
        server.create_group(keys.ROSTER, keys.WORKER_GROUP)
        server.create_group(self._stream, keys.WORKER_GROUP)
        server.write(
            *(("XTRIM", name, "MAXLEN", 0) for name in (keys.ROSTER, self._stream, keys.ANSWERS)),
            ("XGROUP", "DELCONSUMER", keys.ANSWERS, keys.HUB_GROUP, keys.HUB_GROUP),
            ("SET", keys.BUILD, build()),
        )
        self._erasures = (client.get(keys.ERASURES) or b"").decode()
        self._uploaded = set(map(bytes.decode, client.hkeys(keys.ARTIFACTS)))

    def close(self) -> None:
        """Give every unanswered batch back."""
        self.workers = []
        for batch_id in list(self.out):
            self._release(batch_id)

    async def send(self, stop: threading.Event) -> None:
        """Hand out batches while workers have room."""
        while not stop.is_set() and not self._dispatcher.closed:
            try:
                if job := await asyncio.to_thread(self._next_job):
                    await self._jobs.publish(job)
                    self._sent.add(job.batch.id)
            except StoreError as error:
                await self._pause(error)

    def watch(self) -> None:
        """Count the living, and take back what the dead were holding."""
        client = self._server.client
        with self._room:
            self._sent.intersection_update(self.out)
            sent, answered, self._answered = set(self._sent), self._answered, []
        names = [c["name"].decode() for c in client.xinfo_consumers(keys.ROSTER, keys.WORKER_GROUP)]
        beats = client.mget(map(keys.heartbeat, names)) if names else []
        self._enrol([Heartbeat.model_validate_json(beat) for beat in beats if beat])
        if answered:
            self._server.write(*settle(keys.ANSWERS, keys.HUB_GROUP, answered))
        for name in (name for name, beat in zip(names, beats, strict=True) if not beat):
            self._remove_dead_worker(name)
        if sent and not self.workers:
            client.xtrim(self._stream, 0, approximate=False)  # the hub's own scorers may want them
        # A batch is always in one of the two streams, unless it was deleted there.
        if sent and not any(client.pipeline(False).xlen(self._stream).xlen(keys.ANSWERS).execute()):
            for batch_id in sent:
                self._release(batch_id)

    def _enrol(self, living: list[Heartbeat]) -> None:
        refused = [worker for worker in living if worker.build != build()]
        for name in {w.name for w in refused} - {w.name for w in self.refused}:
            log.warning("worker %s gets no work: it runs another version than this hub", name)
        with self._room:
            self.workers, self.refused = [w for w in living if w.build == build()], refused
            self._room.notify()

    def _next_job(self) -> Job | None:
        with self._room:
            if not self._room.wait_for(self._has_room, _IDLE_SECONDS):
                return None
        if (batch := self._dispatcher.take(_IDLE_SECONDS)) is None:
            self._upload()
            return None
        needed = {b for r in batch.requests for b in (r.model_id, r.calibration_id) if b}
        self.out[batch.id] = needed
        try:
            if not needed <= self._uploaded:
                self._upload()
        except StoreError:
            self._release(batch.id)
            raise
        return Job(batch, self._erasures)

    def _has_room(self) -> bool:
        return len(self.out) < _BATCHES_PER_WORKER * len(self.workers)

    def _upload(self) -> None:
        """Leave in Redis only the models that are in use, and those of batches that are out."""
        wanted = self._streams.artifacts_in_use().union(*list(self.out.values()))
        uploaded = self._uploaded
        for name in uploaded - wanted:
            self._server.client.hdel(keys.ARTIFACTS, name)
            uploaded.discard(name)
        for name in wanted - uploaded:
            with suppress(NotFoundError):  # erased just now: the worker will find it missing
                self._server.write(("HSET", keys.ARTIFACTS, name, self._streams.artifact(name)))
                uploaded.add(name)

    async def _on_answers(self, entries: dict[bytes, Answer | None]) -> None:
        answers = list(filter(None, entries.values()))
        try:
            await asyncio.to_thread(self._record, answers)
            self.problem = None
        except StoreError as error:
            await self._pause(error)  # with no room given back, so that workers rest too
        with self._room:
            self._answered += entries
            for answer in answers:
                self._forget(answer.batch_id)

    def _record(self, answers: list[Answer]) -> None:
        for answer in answers:
            if answer.failure:
                self._dispatcher.lost(answer.batch_id, answer.failure)
            elif not answer.scored:
                self._uploaded = set(map(bytes.decode, self._server.client.hkeys(keys.ARTIFACTS)))
                self._dispatcher.release(answer.batch_id)
        self._dispatcher.finish([answer.scored for answer in answers if answer.scored])

    def _remove_dead_worker(self, name: str) -> None:
        """By its heartbeat: FastStream's claiming by idle time also takes from the slow."""
        client, stream, group = self._server.client, self._stream, keys.WORKER_GROUP
        held = [e["message_id"] for e in client.xpending_range(stream, group, "-", "+", 99, name)]
        for job in (Job.decode(fields) for i in held for _, fields in client.xrange(stream, i, i)):
            assert job
            log.warning("worker %s has died; its batch goes to another", name)
            try:
                self._dispatcher.lost(job.batch.id, "the worker died")
            except StoreError as error:
                self.problem = str(error)
            self._forget(job.batch.id)
        remove = [("XGROUP", "DELCONSUMER", key, group, name) for key in (stream, keys.ROSTER)]
        self._server.write(*settle(stream, group, held), *remove)

    def _release(self, batch_id: str) -> None:
        self._dispatcher.release(batch_id)
        self._forget(batch_id)

    def _forget(self, batch_id: str) -> None:
        with self._room:
            self.out.pop(batch_id, None)
            self._room.notify()

    async def _pause(self, error: StoreError) -> None:
        if str(error) != self.problem:
            log.error("results cannot be recorded: %s", error)
        self.problem = str(error)
        await asyncio.sleep(_PAUSE_SECONDS)
