"""A public stream that follows the ledger: each entry once, in order, and within a bound.

FastStream's publisher cannot name an entry's field or id, so these are written without it.
"""

import logging
from collections.abc import Sequence

import orjson

from adaptms_services.app.streams import Position, Streams, Topic
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import Command, Server

log = logging.getLogger(__name__)

KEPT = 10_000  # the latest entries of a stream, whoever has read them
KEPT_UNREAD = 100_000  # for a consumer group that has not acknowledged them
_PAGE = 256  # entries per write


class Feed:
    """Finds where its stream and the ledger last agree, and goes on from there.

    Its cursor is written with the entries, and outlives their trimming.
    """

    def __init__(self, server: Server, streams: Streams, topic: Topic) -> None:
        self.topic, self._server, self._streams = topic, server, streams
        self._stream = stream = keys.PUBLISHED[topic]
        self._numbered = stream != keys.DEAD  # ids are `epoch-seq`; that one has another writer
        self._epoch, self._at = self._resume()
        # An empty stream, so that its absence later means that Redis has lost it.
        server.write(
            ("XGROUP", "CREATE", stream, "adaptms:new", "$", "MKSTREAM"),
            ("XGROUP", "DESTROY", stream, "adaptms:new"),
            ("SET", keys.cursor(stream), self._cursor(self._at)),
        )

    def owed(self, until: int) -> list[int]:
        """The ledger entries that have not been published."""
        return self._streams.seqs(self.topic, self._at.seq, until)

    def publish(self, seqs: Sequence[int]) -> None:
        """Add these entries, which are the next."""
        key = keys.cursor(self._stream)
        for start in range(0, len(seqs), _PAGE):
            page = seqs[start : start + _PAGE]
            adds: list[Command] = [
                ("XADD", self._stream, "NOMKSTREAM", entry_id, keys.FIELD, message)
                for seq, message in self._streams.messages(self.topic, page)
                for entry_id in [f"{self._epoch}-{seq}" if self._numbered else "*"]
            ]
            moved = self._streams.position(page[-1])
            # A Redis that came back with less than it had would otherwise be left with a gap.
            expecting = (key, self._cursor(self._at))
            self._server.write(*adds, ("SET", key, self._cursor(moved)), expecting=expecting)
            self._at = moved

    def trim(self) -> None:
        """Drop old entries. MAXLEN would also drop those that a consumer group still needs."""
        client, stream = self._server.client, self._stream
        if (spare := client.xlen(stream) - KEPT) <= 0:
            return
        if not self._numbered:
            client.xtrim(stream, KEPT, approximate=False)
            return
        needed = [f"{self._epoch}-{self._at.seq}".encode()]
        for group in client.xinfo_groups(stream):
            oldest = client.xpending(stream, group["name"])["min"]
            needed.append(oldest or group["last-delivered-id"])
        client.xtrim(stream, minid=min(needed, key=_numbers), limit=spare)
        if spare > KEPT_UNREAD - KEPT and (lost := client.xtrim(stream, KEPT_UNREAD, False)):
            log.warning("%s: dropped %d entries that a consumer group has not read", stream, lost)

    def _cursor(self, at: Position) -> bytes:
        return orjson.dumps((self._epoch, *at))

    def _resume(self) -> tuple[int, Position]:
        """The epoch goes up when the ledger has taken another course than the stream."""
        client, streams, stream = self._server.client, self._streams, self._stream
        epoch = known = streams.epoch(stream)
        raw, exists = client.get(keys.cursor(stream)), client.exists(stream)
        if raw and exists:
            epoch, seq, digest, time = orjson.loads(raw)
            if streams.position(seq) != (seq, digest, time):
                log.warning("%s is ahead of the store, which must have been restored", stream)
                # If the stream was trimmed past the backup, what is older was on it once.
                epoch, seq = epoch + 1, self._last_agreed() or min(seq, streams.seq_as_of(time))
        else:
            seq = self._last_agreed() or streams.seq_before_last(self.topic, KEPT)
        if exists and self._numbered:
            top = _numbers(client.xinfo_stream(stream)["last-generated-id"])
            epoch = top[0] + 1 if top > (epoch, seq) else epoch
        if epoch != known:
            streams.set_epoch(stream, epoch)  # so that ids go on rising in an emptied Redis
        return epoch, streams.position(seq)

    def _last_agreed(self) -> int:
        for _, content in self._server.walk(self._stream, 16):
            if isinstance(seq := content.get("seq"), int) and 0 < seq < 2**63:
                ours = self._streams.seqs(self.topic, seq - 1, seq)
                for _, message in self._streams.messages(self.topic, ours):
                    if content.items() <= orjson.loads(message).items():
                        return seq
        return 0


def _numbers(entry_id: bytes) -> tuple[int, ...]:
    return tuple(map(int, entry_id.split(b"-")))
