"""One database serves one store, through one hub."""

import socket
import time

from adaptms.domain.errors import InputError, StoreBusyError
from adaptms_services.hub import Hub
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import RETRY_SECONDS, SILENCE_SECONDS, Server

# Both are set only if neither is another's. Gives what they hold.
_CLAIM = """#!lua flags=allow-oom
local store, hub = redis.call('GET', KEYS[1]) or ARGV[1], redis.call('GET', KEYS[2]) or ARGV[2]
if store == ARGV[1] and hub == ARGV[2] then
    redis.call('SET', KEYS[1], store, 'NX')
    redis.call('SET', KEYS[2], hub, 'EX', ARGV[3])
end
return {store, hub}
"""


def claim(server: Server, hub: Hub, *, wait: bool = False) -> None:
    """For the next few seconds. `wait` outlasts the lease of a hub that was killed elsewhere."""
    store_id, here = hub.audit.head().store, f"{socket.gethostname()}:{hub.home.resolve()}"
    arguments = (keys.STORE, keys.LEASE, store_id, here, SILENCE_SECONDS)
    deadline = time.monotonic() + (SILENCE_SECONDS + 1 if wait else 0)
    while True:
        owner, holder = map(bytes.decode, server.client.eval(_CLAIM, 2, *arguments))
        if owner != store_id:
            raise InputError(
                f"Redis at {server.address} belongs to another store ({owner}) than {hub.home}. "
                "Give that store's --home, or another database number at the end of the URL; or, "
                "if that store is gone for good, delete the keys that match adaptms:* there."
            )
        if holder == here:
            return
        if time.monotonic() >= deadline:
            raise StoreBusyError(
                f"Redis at {server.address} is in use by a copy of this store, at {holder}. "
                "Stop that hub first."
            )
        time.sleep(RETRY_SECONDS)
