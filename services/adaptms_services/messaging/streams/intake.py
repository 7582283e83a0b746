"""From the samples stream into the store: in order, and acknowledged only once on disk."""

import asyncio
import logging
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import redis

from adaptms.domain.errors import InputError, StoreError
from adaptms.domain.sample import SampleEvent
from adaptms_services.answers.redis import DeadLetter
from adaptms_services.hub import Hub
from adaptms_services.ingest.backlog import BacklogReader, Read, read_events
from adaptms_services.ingest.events import MAX_EVENT_BYTES
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.broker import Broker, Subscriber
from adaptms_services.messaging.streams.dead_letters import DeadLetters
from adaptms_services.messaging.streams.server import Fields, settle

log = logging.getLogger(__name__)

ACTOR = "redis"
MAX_TRIES = 5  # of one event on its own, each ending in an exception or in the hub's death

_BATCH = 128  # entries: enough to pay for a commit
_PAUSE_SECONDS = 1.0  # before trying again, when the store cannot be written

# An entry's `json` field and its length. What is too long to store never leaves Redis.
_PEEK = """#!lua flags=no-writes
local entry = redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1])[1]
if not entry then return false end
for i = 1, #entry[2], 2 do
    local value = entry[2][i + 1]
    if entry[2][i] == ARGV[2] then return {#value > tonumber(ARGV[3]) and '' or value, #value} end
end
return {false, 0}
"""


@dataclass(slots=True)
class _Item:
    """One entry of the stream, on its way to the store or to the dead letters."""

    id: bytes
    raw: bytes | None
    size: int
    event: SampleEvent | None = None
    refusal: str | None = None

    def __post_init__(self) -> None:
        if self.raw is None:
            self.refusal = f'the entry has no field "json". Send: XADD {keys.SAMPLES} * json EVENT'
        elif self.size > MAX_EVENT_BYTES:
            self.refusal = f"the event has {self.size:,} bytes; the limit is {MAX_EVENT_BYTES:,}"

    @property
    def place(self) -> str:
        """As the ledger notes it. The checksum is for an emptied Redis, which may reuse an id."""
        return f"{self.id.decode()}/{zlib.crc32(self.raw or b''):08x}"


class Intake:
    """The subscriber of the samples stream."""

    def __init__(self, broker: Broker, hub: Hub, stop: threading.Event) -> None:
        self.problem: str | None = None  # why samples are not being stored
        self._server, self._hub, self._stop = broker.server, hub, stop
        self.dead = DeadLetters(broker.server, hub)
        source = (keys.SAMPLES, keys.HUB_GROUP, keys.HUB_GROUP)
        self._samples = Subscriber(broker, source, _BATCH, _json_field, self._on_samples)
        self._reader = BacklogReader()
        self._in_order = ThreadPoolExecutor(1, "intake")
        self._storing: asyncio.Future[None] | None = None

    async def run(self) -> None:
        """Until `stop`, or until Redis fails."""
        self._storing = None
        if self._hub.serving:
            self._reader.prepare()
        try:
            await self._samples.run(self._stop, lambda: self._in_turn(self._replay))
        finally:
            await self._stored()

    def close(self) -> None:
        self._reader.close()
        self._in_order.shutdown()

    async def _on_samples(self, entries: dict[bytes, bytes | None]) -> None:
        items = [_Item(entry_id, raw, len(raw or b"")) for entry_id, raw in entries.items()]
        read, more = self._reader.start(_readable(items)), len(items) == _BATCH
        await self._in_turn(partial(self._take_in_order, items, read), wait=not more)

    async def _in_turn(self, work: Callable[[], None], *, wait: bool = True) -> None:
        """Unless it is waited for, the next batch is fetched and read meanwhile."""
        await self._stored()
        self._storing = asyncio.wrap_future(self._in_order.submit(work))
        self._storing.add_done_callback(lambda own: self._stop.set() if own.exception() else None)
        if wait:
            await self._stored()

    async def _stored(self) -> None:
        """A failure is raised each time, until `run` has ended with it."""
        if self._storing:
            await self._storing

    def _take_in_order(self, items: list[_Item], read: Callable[[], list[Read]]) -> None:
        try:
            # An earlier one is pending if a delivery was lost on its way, and those come first.
            if self._server.client.xpending(keys.SAMPLES, keys.HUB_GROUP)["min"] == items[0].id:
                return self._take(items, read())
        except redis.RedisError:
            raise
        except Exception as error:
            log.error("a batch of events was not stored: %s", error)
        return self._replay(items[-1].id)

    def _replay(self, until: bytes = b"+") -> None:
        """Take what was delivered and not acknowledged one by one, so that a culprit stands out."""
        found = self._server.client.xpending_range(keys.SAMPLES, keys.HUB_GROUP, "-", until, 2**31)
        ids = [entry["message_id"] for entry in found]
        last_place = self._hub.streams.last_place()
        last_id = last_place.partition("/")[0].encode()
        last = self._peek(last_id) if last_id in ids else None
        seen = ids.index(last_id) + 1 if last and last.place == last_place else 0
        for i, entry_id in enumerate(ids):
            while not self._stop.is_set() and not self._try_alone(entry_id, seen=i < seen):
                pass

    def _try_alone(self, entry_id: bytes, *, seen: bool) -> bool:
        """Whether the entry has been dealt with. Tries are counted first, to outlive a crash."""
        if (item := self._peek(entry_id)) is None:  # its sender has deleted it
            self._server.write(*settle(keys.SAMPLES, keys.HUB_GROUP, [entry_id]))
            return True
        if self._server.write(("HINCRBY", keys.TRIES, entry_id, 1)) > MAX_TRIES:
            item.refusal = f"storing the event failed {MAX_TRIES} times; see the hub's log"
        try:
            self._take([item], read_events(_readable([item])), seen=seen)
        except redis.RedisError:
            raise
        except StoreError as error:
            self._server.write(("HINCRBY", keys.TRIES, entry_id, -1))  # no fault of the event's
            if str(error) != self.problem:
                log.error("samples wait in Redis, as they cannot be stored: %s", error)
            self.problem = str(error)
            self._stop.wait(_PAUSE_SECONDS)
            return False
        except Exception:
            log.exception("entry %s of %s was not stored", entry_id.decode(), keys.SAMPLES)
            if item.refusal:
                raise
            return False
        self.problem = None
        return True

    def _peek(self, entry_id: bytes) -> _Item | None:
        arguments = (keys.SAMPLES, entry_id, keys.FIELD, MAX_EVENT_BYTES)
        found = self._server.client.eval(_PEEK, 1, *arguments)
        return _Item(entry_id, *found) if found else None

    def _take(self, items: list[_Item], read: list[Read], *, seen: bool = False) -> None:
        """Store or refuse each item, then acknowledge.

        `seen` items lie before the last one stored: a second time would undo later corrections.
        """
        streams = self._hub.streams
        for item, found in zip([i for i in items if not i.refusal], read, strict=True):
            if isinstance(found, InputError):
                item.refusal = str(found)
            else:
                item.event = found
        due = [
            (i, i.event) for i in items if i.event and not (seen and streams.was_stored(i.event))
        ]
        places = [streams.last_place() if seen else item.place for item, _ in due]
        receipts = self._hub.samples.add([event for _, event in due], ACTOR, places)
        for (item, _), receipt in zip(due, receipts, strict=True):
            item.refusal = receipt.error
        refused = [self._refuse(item, item.refusal) for item in items if item.refusal]
        self._server.write(
            *(("XADD", keys.DEAD, "*", keys.FIELD, letter) for letter, _ in refused),
            *(("INCR", keys.REWRITE) for _, erased in refused if erased),
            *settle(keys.SAMPLES, keys.HUB_GROUP, [item.id for item in items]),
            ("DEL", keys.TRIES),
        )
        if refused:
            self.dead.bound([letter for letter, _ in refused])

    def _refuse(self, item: _Item, reason: str) -> tuple[bytes, bool]:
        """Gives its dead letter, and whether the event is of someone who has been erased."""
        event, text, raw = item.event, None, item.raw if item.size <= MAX_EVENT_BYTES else None
        sample_id = event.sample_id if event else None
        if erased := self._hub.streams.is_erased(sample_id, (raw or b"").decode(errors="replace")):
            reason, sample_id = "its sample or subject was erased, and is not stored again", None
        elif raw:
            with suppress(UnicodeDecodeError):
                text = raw.decode()
        self._hub.samples.refuse(f"{keys.SAMPLES} {item.id.decode()}", reason, ACTOR)
        letter = DeadLetter(
            kind="event",
            at=datetime.now(UTC).isoformat(timespec="microseconds"),
            reason=reason,
            sample_id=sample_id,
            entry_id=item.id.decode(),
            subject=event.metadata.get("subject") if event and text else None,
            event=text,
        )
        return letter.model_dump_json().encode(), erased


def _json_field(fields: Fields) -> bytes | None:
    """It is read as an event later: off the event loop, and alone if it is to blame for a crash."""
    return fields.get(keys.FIELD)


def _readable(items: list[_Item]) -> list[bytes]:
    return [item.raw or b"" for item in items if not item.refusal]
