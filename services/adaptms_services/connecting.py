"""How commands and the watcher reach a hub: through its API, running or not."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import httpx

from adaptms.domain.errors import AdaptmsError, StoreBusyError, StoreError
from adaptms_services import tls
from adaptms_services.address import last_announced, proof
from adaptms_services.client import Client, HubUnreachableError

if TYPE_CHECKING:
    from adaptms_services.hub import Hub

log = logging.getLogger(__name__)

T = TypeVar("T")

_BUSY_SECONDS = 600  # how long another command's hold on the store is waited for
_PROBE_SECONDS = 2


@contextmanager
def connect(
    home: Path | None,
    url: str | None = None,
    token: str | None = None,
    *,
    ca_file: Path | None = None,
    writes: bool = False,
    in_process: bool = True,
) -> Iterator[Client]:
    """The hub at `url`; or the one that serves `home`; or, failing that, one in this process.

    That one does what is due before it closes, if the command `writes`. Connect anew for each
    piece of work: a hub may have stopped or started since the last.
    """
    if url or home is None:
        trust = tls.trusting(ca_file) if ca_file else None
        found: Client | Hub | None = Client(url or "", token, trust=trust)
    elif in_process:
        found = open_home(home, lambda: _idle_hub(home), token)
    else:
        found = _running(home, token)
    if found is None:
        raise HubUnreachableError(f"no hub serves {home}: start `adaptms serve`, or give --url")
    with ExitStack() as stack:
        if isinstance(found, Client):
            yield stack.enter_context(found)
            return
        stack.enter_context(found)
        from adaptms_services.own_hub import OwnHub

        yield stack.enter_context(OwnHub(found, token))
        if writes:
            found.settle()


def open_home(home: Path, take: Callable[[], T], token: str | None = None) -> Client | T:
    """The hub that serves a home or else `take()`, as soon as no other command holds the store."""
    started, told = time.monotonic(), False
    while not (running := _running(home, token)):
        try:
            return take()
        except StoreBusyError as error:
            waited = time.monotonic() - started
            # DuckDB's own lock is the cause if another program has the file, and that may last.
            if error.__cause__ or waited > _BUSY_SECONDS:
                raise
            if waited > 2 and not told:
                log.warning("waiting for another adaptms to finish with %s", home)
                told = True
        time.sleep(0.1)
    return running


def _idle_hub(home: Path) -> Hub:
    from adaptms_services.hub import Hub

    return Hub(home)


def _running(home: Path, token: str | None) -> Client | None:
    """No token is sent before the other end has proved that it is this home's hub."""
    try:
        announced = last_announced(home)
    except OSError as error:
        raise StoreError(f"{home}: {error.strerror}. Only its owner can use a home.") from None
    if announced is None:
        return None
    (url, own_token, certificate), challenge = announced, secrets.token_hex(16)
    trust = tls.pinned(certificate) if certificate and url.startswith("https") else None
    query, expected = {"challenge": challenge}, proof(home, own_token, challenge).encode()
    with (
        suppress(AdaptmsError, httpx.HTTPError, httpx.InvalidURL),
        Client(url, None, trust=trust) as stranger,
        stranger.stream("GET", "/health", query, timeout=_PROBE_SECONDS) as response,
    ):
        if expected in next(response.iter_bytes(4096), b""):
            return Client(url, token or own_token, trust=trust)
    return None
