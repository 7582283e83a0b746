"""A connection to Redis: opening it, writing through it, and saying why it failed."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import orjson
import redis
from redis.connection import parse_url

from adaptms.domain.errors import AdaptmsError, InputError
from adaptms.domain.types import Json
from adaptms_services.messaging.streams import keys

log = logging.getLogger(__name__)

Command = tuple[str | bytes | int, ...]
Fields = dict[bytes, bytes]

TIMEOUT_SECONDS = 15  # without a reply, before a connection is given up
RETRY_SECONDS = 0.25
SILENCE_SECONDS = 5  # without a heartbeat, before a hub or worker is taken for dead
_START_SECONDS = 10  # Redis may be starting too; after this, the address is probably wrong
_PAGE = 1000  # a script can pass a command about 8,000 arguments

# Unlike MULTI, a script stops at the first error, and may write when Redis is at `maxmemory`:
# a flood is then refused to its senders, while the hub and workers go on draining it.
_WRITE = """#!lua flags=allow-oom
if KEYS[1] and (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then
    return redis.error_reply('CHANGED ' .. KEYS[1] .. ' was changed or lost')
end
local at, reply = 2, false
while at <= #ARGV do
    local size = tonumber(ARGV[at])
    reply = redis.call(unpack(ARGV, at + 1, at + size))
    if not reply then return redis.error_reply('CHANGED ' .. ARGV[at + 2] .. ' was lost') end
    at = at + size + 1
end
return reply
"""


class Server:
    """Safe to share between threads. Nothing is retried behind the caller's back."""

    def __init__(self, url: str) -> None:
        self.address = _address(url)  # for messages: the URL may hold a password
        self.url = f"{url}{'&' if '?' in url else '?'}protocol=2"
        self.client: Any = redis.Redis.from_url(
            self.url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=3
        )

    def close(self) -> None:
        """Close every connection. The next command opens a new one."""
        self.client.connection_pool.disconnect()

    def write(self, *commands: Command, expecting: tuple[str, bytes] | None = None) -> Any:
        """Run commands as one `step`."""
        return self.client.execute_command(*step(*commands, expecting=expecting))

    def walk(
        self, stream: str, page: int = 256, newest: str = "+", oldest: str = "-"
    ) -> Iterator[tuple[str, Json]]:
        """The ids and content of a public stream, newest first. Strangers' entries are skipped."""
        while entries := self.client.xrevrange(stream, newest, oldest, page):
            for entry_id, fields in entries:
                with suppress(KeyError, orjson.JSONDecodeError):
                    if isinstance(content := orjson.loads(fields[keys.FIELD]), dict):
                        yield entry_id.decode(), content
            newest = f"({entries[-1][0].decode()}"

    def create_group(self, stream: str, group: str) -> None:
        """At 0: FastStream would start it at the end, and skip what was sent before."""
        try:
            self.write(("XGROUP", "CREATE", stream, group, 0, "MKSTREAM"))
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def await_start(self, stop: threading.Event) -> None:
        """Return once Redis answers, or raise InputError if the URL cannot be right."""
        deadline = time.monotonic() + _START_SECONDS
        while not stop.is_set():
            try:
                hello = self.client.execute_command("HELLO")  # unlike INFO, it cannot be barred
            except (redis.RedisError, OSError) as error:
                passing = isinstance(error, redis.ConnectionError | redis.TimeoutError)
                final = isinstance(error, redis.AuthenticationError) or "CERTIFICATE" in str(error)
                if final or not passing or time.monotonic() > deadline:
                    raise InputError(self.explain(error)) from None
                stop.wait(RETRY_SECONDS)
            else:
                version = hello[hello.index(b"version") + 1].decode()
                if int(version.split(".")[0]) < 7:
                    raise InputError(f"Redis at {self.address} is {version}; 7.0 is needed")
                return

    def durability_warning(self) -> str | None:
        """How this Redis could lose a sample that it has acknowledged, if it could."""
        wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        try:
            found, risk = self.client.config_get(*wanted), "can"
        except redis.ResponseError:
            found, risk = {}, "bars CONFIG GET, so it cannot be checked that it will not"
        lacking = ", ".join(f"{k} {v}" for k, v in wanted.items() if found.get(k) != v)
        warning = f"Redis at {self.address} {risk} lose samples that the hub has not yet read."
        return f"{warning} It needs: {lacking}." if lacking else None

    def explain(self, error: BaseException) -> str:
        """A failure, with the address and without the password."""
        if isinstance(error, redis.AuthenticationError):
            return (
                f"Redis at {self.address} wants a password, or another one. "
                "Give it as redis://:PASSWORD@HOST:PORT."
            )
        advice = ""
        if "CERTIFICATE" in str(error):
            advice = " Name the authority that signed it: rediss://HOST:PORT?ssl_ca_certs=FILE."
        return f"Redis at {self.address}: {str(error) or type(error).__name__}{advice}"


class Outage:
    """Logs a failure when it begins or changes, and then once a minute: not at every try."""

    def __init__(self, server: Server) -> None:
        self.problem: str | None = None
        self._server = server
        self._logged: tuple[str, int] | None = None  # what, and in which minute
        self._announced = False

    def note(self, error: Exception) -> None:
        """A try has failed."""
        self.problem = self._server.explain(error)
        if (news := (self.problem, int(time.monotonic() // 60))) != self._logged:
            self._logged, self._announced = news, True
            foreseen = isinstance(error, redis.RedisError | OSError | AdaptmsError)
            log.warning("%s (trying again)", self.problem, exc_info=None if foreseen else error)

    def end(self) -> None:
        """A try has succeeded."""
        if self._announced:
            log.info("Redis at %s is back", self._server.address)
        self.problem, self._announced = None, False


def step(*commands: Command, expecting: tuple[str, bytes] | None = None) -> Command:
    """One command that runs them all, if a key has the value expected, and gives the last reply."""
    guard = (0, b"") if expecting is None else (1, *expecting)
    return ("EVAL", _WRITE, *guard, *(part for c in commands for part in (len(c), *c)))


def settle(stream: str, group: str, ids: Sequence[bytes]) -> list[Command]:
    """The commands that acknowledge entries and delete them."""
    commands: list[Command] = []
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        commands += [("XACK", stream, group, *page), ("XDEL", stream, *page)]
    return commands


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        # A "/", "?" or "#" in a password ends the host early, and a piece of it would be shown.
        if "@" not in parts.path + parts.query + parts.fragment:
            found = parse_url(url)  # type: ignore[no-untyped-call]
            redis.ConnectionPool(**found).make_connection()  # refuses unknown options
            host = f"{found.get('host', 'localhost')}:{found.get('port', 6379)}"
            return f"{found.get('path', host)}/{found.get('db', 0)}"
    except (ValueError, TypeError, redis.RedisError):
        pass
    raise InputError(
        "the Redis URL cannot be read. Give redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// "
        "for TLS, with any of / ? # @ in the password percent-encoded."
    )
