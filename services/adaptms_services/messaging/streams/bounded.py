"""A bound on the size of a reply. Redis limits a read by its entries, and each may be 512 MB."""

import asyncio
from typing import Any

MAX_REPLY_BYTES = 32 * 2**20


class ReplyTooLargeError(Exception):
    """A read was broken off for its size."""


class BoundedLoop(asyncio.SelectorEventLoop):
    """Neither FastStream nor redis-py has such a setting, so it is kept beneath them."""

    async def create_connection(self, *args: Any, **kwargs: Any) -> Any:
        return _bounded(*await super().create_connection(*args, **kwargs))

    async def create_unix_connection(self, *args: Any, **kwargs: Any) -> Any:
        return _bounded(*await super().create_unix_connection(*args, **kwargs))


def _bounded(transport: Any, protocol: Any) -> tuple[Any, Any]:
    send, receive, left = transport.writelines, protocol.data_received, MAX_REPLY_BYTES

    def request(lines: list[bytes]) -> None:
        nonlocal left
        left = MAX_REPLY_BYTES
        send(lines)

    def reply(data: bytes) -> None:
        nonlocal left
        if (left := left - len(data)) >= 0:
            receive(data)
        elif not transport.is_closing():
            transport.abort()
            protocol.connection_lost(ReplyTooLargeError())

    transport.writelines, protocol.data_received = request, reply
    return transport, protocol
