"""Remove erased samples from Redis: from its keys, its memory and its files."""

import hashlib
import logging

import orjson
import redis

from adaptms.domain.names import category, unqualified
from adaptms.domain.types import Json
from adaptms.store.store import Store
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import Server
from adaptms_services.messaging.streams.wire import build

log = logging.getLogger(__name__)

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


def clear_erased(server: Server, store: Store) -> None:
    """Catch up with the store's erasures. Nothing else of the hub may be writing to Redis."""
    with store.lock:
        samples, subjects = set(store.state.erased), set(store.state.erased_subjects)
    mark = hashlib.sha256(orjson.dumps((sorted(samples), sorted(subjects)))).hexdigest()[:16]
    if not samples or server.client.get(keys.ERASURES) == mark.encode():
        return
    quoted = [orjson.dumps(unqualified(sample_id)).decode() for sample_id in samples]

    def is_theirs(content: Json) -> bool:
        if content.get("sample_id") is None:  # an event that could not be read may still be theirs
            return any(name in str(content.get("event")) for name in quoted)
        subject = store.state.pseudonym(category(str(content.get("subject") or "")))
        return content["sample_id"] in samples or ("event" in content and subject in subjects)

    for stream, page in ((keys.RESULTS, 256), (keys.EVENTS, 256), (keys.DEAD, 16)):
        if ids := [i for i, content in server.walk(stream, page) if is_theirs(content)]:
            server.client.eval(_WITHOUT, 2, stream, f"{stream}:copy", *ids)
    # Workers drop their caches when the mark changes, and cannot answer a job sent before.
    server.write(
        ("DEL", keys.BUNDLES),
        ("XTRIM", keys.jobs(build()), "MAXLEN", 0),
        ("XTRIM", keys.ANSWERS, "MAXLEN", 0),
        ("SET", keys.ERASURES, mark),
        ("INCR", keys.REWRITE),
    )


class Rewriter:
    """Has Redis write its files anew when they hold something erased, and sees it through."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._asked_for: bytes | None = None

    def step(self) -> None:
        """Look, and do the next thing. It never waits."""
        client = self._server.client
        if (due := client.get(keys.REWRITE)) is None:
            return
        info = client.info("persistence")
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
        if any(info.get(name) for name in busy):
            return
        done = info.get("aof_last_bgrewrite_status") == "ok" or not info.get("aof_enabled")
        if due != self._asked_for or not done:
            self._asked_for = due
            if self._ask(info):
                return
        self._server.write(("DEL", keys.REWRITE), expecting=(keys.REWRITE, due))
        self._asked_for = None

    def _ask(self, info: Json) -> bool:
        client = self._server.client
        try:
            # A snapshot may lie there from a schedule, a shutdown or an operator's SAVE.
            if info.get("rdb_saves") or not info.get("aof_enabled") or self._saves_on_schedule():
                client.bgsave(schedule=False)
            if info.get("aof_enabled"):
                client.bgrewriteaof()
        except redis.ResponseError as error:
            log.warning(
                "Redis's files may still hold erased samples (%s). "
                "Have its operator run BGREWRITEAOF and BGSAVE.",
                error,
            )
            return False
        return True

    def _saves_on_schedule(self) -> bool:
        try:
            return bool(self._server.client.config_get("save").get("save"))
        except redis.ResponseError:  # CONFIG is often barred
            return True
