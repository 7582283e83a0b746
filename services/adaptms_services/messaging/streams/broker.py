"""FastStream's broker, with typed subscribers and publishers, and the way round each of its traps.

The traps were measured on FastStream 0.7.8.
"""

import asyncio
import logging
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

import redis
from faststream import AckPolicy, StreamMessage
from faststream.redis import RedisBroker, StreamGroupNotFoundError, StreamSub
from faststream.redis.parser import MessageFormat

from adaptms_services.messaging.streams.bounded import BoundedLoop, ReplyTooLargeError
from adaptms_services.messaging.streams.server import TIMEOUT_SECONDS, Command, Fields, Server, step

_BLOCK_MS = 1000  # a read returns as soon as there is an entry
_STOP_SECONDS = 0.05

# Where the running subscriber's first failure goes.
_failure: ContextVar[asyncio.Future[BaseException]] = ContextVar("failure")


class Encodable(Protocol):
    """A message that knows its own form as bytes."""

    def encode(self) -> bytes: ...


In = TypeVar("In")
Out = TypeVar("Out", bound=Encodable)


class _OwnFormat(MessageFormat):
    """FastStream's would turn intensities into JSON, and copy them into an envelope."""

    @classmethod
    async def encode(cls, *, message: Any, **_: Any) -> bytes:
        return bytes(message.encode())

    @classmethod
    def parse(cls, data: bytes) -> tuple[bytes, dict[str, Any]]:
        return data, {}


class Broker(RedisBroker):
    """One for the life of a hub or worker. Its subscribers stop and start with each outage."""

    def __init__(self, server: Server) -> None:
        logger = logging.Logger("faststream", logging.ERROR)
        logger.addFilter(_report)
        self.server = server
        super().__init__(
            server.url,
            socket_timeout=TIMEOUT_SECONDS,
            message_format=_OwnFormat,
            ack_policy=AckPolicy.MANUAL,  # in one step with what an entry led to: see `step`
            apply_types=False,  # the decoders have validated
            graceful_timeout=math.inf,
            logger=logger,
        )

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        """Connect, and run `main` on this thread until it returns."""
        with asyncio.Runner(loop_factory=BoundedLoop) as runner:
            runner.run(self.connect())
            try:
                runner.run(main)
            finally:
                runner.run(self.stop())


class Publisher(Generic[Out]):
    """Sends one type of message on an internal stream."""

    def __init__(self, broker: Broker, stream: str, schema: type[Out]) -> None:
        self._broker, self._publisher = broker, broker.publisher(stream=stream, schema=schema)

    async def publish(
        self, message: Out, *then: Command, expecting: tuple[str, bytes] | None = None
    ) -> None:
        """Through `step`: a plain XADD is refused at `maxmemory`, which would stop scoring."""
        client: Any = await self._broker.connect()
        pipeline, body = client.pipeline(), cast(Any, message)
        await self._publisher.publish(body, pipeline=pipeline)
        [(add, _)] = pipeline.command_stack
        await client.execute_command(*step(add, *then, expecting=expecting))


class Subscriber(Generic[In]):
    """One consumer of a group. `handle` gets decoded entries by id, and acknowledges them."""

    def __init__(
        self,
        broker: Broker,
        source: tuple[str, str, str],  # stream, group, consumer
        max_records: int,
        decode: Callable[[Fields], In],
        handle: Callable[[dict[bytes, In]], Awaitable[None]],
    ) -> None:
        self._server, self._decode, self._handle = broker.server, decode, handle
        self._stream, self._reader = source[0], source[1:]
        stream = StreamSub(self._stream, _BLOCK_MS, *self._reader, True, max_records=max_records)
        self._subscriber = broker.subscriber(stream=stream)
        self._subscriber(handle, parser=_as_delivered, decoder=self._decode_each)

    async def run(
        self, stop: threading.Event, catch_up: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """Until `stop`, or the first failure, which is raised."""
        while not stop.is_set():
            # FastStream never reads again what was delivered and not acknowledged.
            await (catch_up or self.read)()
            try:
                with suppress(ReplyTooLargeError):  # its entries are pending now
                    await self._listen(stop)
            except redis.OutOfMemoryError:
                # It starts by creating the group again, which a Redis at `maxmemory` refuses.
                await self.read(">", 1)

    async def read(self, after: str = "0", count: int | None = None) -> None:
        """Without FastStream. By default, the entries that this consumer has pending."""
        read = partial(self._server.client.xreadgroup, *self._reader, {self._stream: after})
        for _, entries in await asyncio.to_thread(read, count, block=50):
            if entries:
                await self._handle({i: self._decode(fields) for i, fields in entries})

    async def _listen(self, stop: threading.Event) -> None:
        _failure.set(failure := asyncio.get_running_loop().create_future())
        try:
            await self._subscriber.start()
            while not stop.is_set() and not failure.done():
                await asyncio.wait([failure], timeout=_STOP_SECONDS)
        finally:
            await self._subscriber.stop()
        if failure.done():
            raise failure.result()

    async def _decode_each(self, message: StreamMessage[Any]) -> Any:
        raw = message.raw_message
        return dict(zip(raw["message_ids"], map(self._decode, raw["data"]), strict=True))


async def _as_delivered(message: Any) -> StreamMessage[Any]:
    """FastStream's parser makes one JSON text of a batch, and fails it for one bad entry."""
    return StreamMessage(message, b"")


def _report(record: logging.LogRecord) -> bool:
    """FastStream tells of a failed read or a lost group only in its log, then waits 5 s or ends."""
    if (failure := _failure.get(None)) and not failure.done():
        error = record.exc_info and record.exc_info[1]
        if not error or isinstance(error, StreamGroupNotFoundError):
            error = redis.ConnectionError("a stream was deleted, or the connection lost")
        failure.set_result(error)
    return False
