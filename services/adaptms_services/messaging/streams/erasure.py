"""Remove erased samples from Redis's keys, memory and files, and keep them out after a restore."""

import hashlib
from collections.abc import Callable

import redis

from adaptms_services.app.streams import Retraction, Streams
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import Server
from adaptms_services.messaging.streams.wire import build

# XDEL only flags an entry that shares a node with others: its bytes stay, in snapshots too.
# So the stream is copied without those entries, and with its groups and what they have pending.
_WITHOUT = """#!lua flags=allow-oom
local stream, copy, gone, from = KEYS[1], KEYS[2], {}, '-'
local function named(list)
    local found = {}
    for i = 1, #list, 2 do found[list[i]] = list[i + 1] end
    return found
end
for _, id in ipairs(ARGV) do gone[id] = true end
redis.call('DEL', copy)
redis.call('XGROUP', 'CREATE', copy, 'new', 0, 'MKSTREAM')
redis.call('XGROUP', 'DESTROY', copy, 'new')
repeat
    local page = redis.call('XRANGE', stream, from, '+', 'COUNT', 64)
    for _, entry in ipairs(page) do
        if not gone[entry[1]] then redis.call('XADD', copy, entry[1], unpack(entry[2])) end
        from = '(' .. entry[1]
    end
until #page == 0
redis.call('XSETID', copy, named(redis.call('XINFO', 'STREAM', stream))['last-generated-id'])
for _, listed in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local group = named(listed)
    redis.call('XGROUP', 'CREATE', copy, group.name, group['last-delivered-id'])
    for _, held in ipairs(redis.call('XPENDING', stream, group.name, '-', '+', group.pending)) do
        redis.call('XCLAIM', copy, group.name, held[2], 0, held[1],
            'IDLE', held[3], 'RETRYCOUNT', held[4], 'FORCE', 'JUSTID')
    end
end
return redis.call('RENAME', copy, stream)
"""


def catch_up(server: Server, streams: Streams, warn: Callable[[str], None]) -> None:
    """Give the store and Redis each other's retractions. The hub must not be publishing."""
    known = set(map(Retraction.model_validate_json, server.client.smembers(keys.RETRACTIONS)))
    if done := streams.replay(known):
        warn(f"The store was restored from before these, now done again: {'; '.join(done)}.")
    own = streams.retractions()
    if new := own - known:
        server.write(*(("SADD", keys.RETRACTIONS, r.model_dump_json()) for r in new))
    erasures = sorted(r.model_dump_json() for r in own if r.kind == "erasure")
    mark = hashlib.sha256("".join(erasures).encode()).hexdigest()[:16]
    if erasures and server.client.get(keys.ERASURES) != mark.encode():
        _clear(server, streams, mark)


def _clear(server: Server, streams: Streams, mark: str) -> None:
    # Copied even if nothing is found: a letter that was retried or trimmed has left its bytes.
    for stream in filter(server.client.exists, keys.PUBLISHED.values()):
        found = server.walk(stream, 16 if stream == keys.DEAD else 256)
        ids = [i for i, c in found if streams.is_erased(c.get("sample_id"), c.get("event"))]
        server.client.eval(_WITHOUT, 2, stream, f"{stream}:copy", *ids)
    # Workers drop their caches when the mark changes, and cannot answer a job sent before.
    server.write(
        ("DEL", keys.ARTIFACTS),
        *(("XTRIM", name, "MAXLEN", 0) for name in (keys.jobs(build()), keys.ROSTER, keys.ANSWERS)),
        ("SET", keys.ERASURES, mark),
        ("INCR", keys.REWRITE),
    )


class Rewriter:
    """Has Redis write its files anew when they hold something erased, and sees it through."""

    def __init__(self, server: Server, warn: Callable[[str], None]) -> None:
        self._server, self._warn = server, warn
        self._asked_for: bytes | None = None

    def step(self) -> None:
        """Look, and do the next thing. It never waits."""
        if (due := self._server.client.get(keys.REWRITE)) is None:
            return
        try:
            if not self._is_done(due):
                return
        except redis.ResponseError as error:
            self._warn(
                f"Redis's files may still hold erased samples ({error}). "
                "Have its operator run BGREWRITEAOF and BGSAVE."
            )
        self._server.write(("DEL", keys.REWRITE), expecting=(keys.REWRITE, due))
        self._asked_for = None

    def _is_done(self, due: bytes) -> bool:
        client = self._server.client
        info = client.info("persistence")
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
        if any(map(info.get, busy)):
            return False
        written = info.get("aof_last_bgrewrite_status") == "ok" or not info.get("aof_enabled")
        if due == self._asked_for and written:
            return True
        self._asked_for = due
        client.bgsave(schedule=False)  # an old snapshot may lie there, whatever the settings say
        if info.get("aof_enabled"):
            client.bgrewriteaof()
        return False
