"""Signed webhooks for the ledger's events: in order, at least once, and resumed after a restart."""

import asyncio
import hashlib
import hmac
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import httpx

from adaptms.domain.errors import StoreError
from adaptms.domain.events import ANNOUNCED, Event
from adaptms_services.hub import Hub

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 10  # for a whole request: a limit on each read would let a receiver drip
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 300
_PAGE = 100


def signature(secret: str, timestamp: str, body: bytes) -> str:
    """What a receiver recomputes. The time is signed too, so that a replay can be told."""
    signed = timestamp.encode() + b"." + body
    return "sha256=" + hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()


@contextmanager
def delivering(hub: Hub) -> Iterator[None]:
    """Each address has a task of its own, so that none waits for another."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log whole addresses
    news = asyncio.Event()

    def notice(recorded: Sequence[Event]) -> None:
        if any(event.kind in ANNOUNCED for event in recorded) and not loop.is_closed():
            loop.call_soon_threadsafe(news.set)

    with closing(asyncio.new_event_loop()) as loop, hub.listening(notice):
        main = loop.create_task(_deliver_all(hub, news))
        thread = threading.Thread(
            target=loop.run_until_complete, args=[asyncio.wait([main])], daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(main.cancel)
            thread.join()


async def _deliver_all(hub: Hub, news: asyncio.Event) -> None:
    running: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            news.clear()
            try:
                for url in hub.webhooks.subscriptions():
                    if url not in running or running[url].done():
                        running[url] = tasks.create_task(_deliver(hub, url))
            except StoreError as error:
                log.error("webhooks: %s", error)
            await news.wait()


async def _deliver(hub: Hub, url: str) -> None:
    """Until the address has every event, or is removed. A failing one is tried ever less often."""
    pause = _FIRST_RETRY_SECONDS
    while True:
        try:
            hook = hub.webhooks.subscriptions().get(url)
            if not (hook and (owed := hub.streams.seqs("events", hook.delivered_seq, limit=_PAGE))):
                return
            error = await _post_each(hub, url, hook.secret, hook.delivered_seq, owed)
        except Exception as failure:  # it must not end the other addresses' tasks
            error = str(failure)
        if error:
            log.warning("webhook to %s: %s", httpx.URL(url).host, error)
            await asyncio.sleep(pause)
        pause = min(2 * pause, _LAST_RETRY_SECONDS) if error else _FIRST_RETRY_SECONDS


async def _post_each(hub: Hub, url: str, secret: str, done: int, owed: list[int]) -> str | None:
    """Stops at the first event that is not accepted, and says why it was not."""
    async with httpx.AsyncClient(timeout=None) as client:
        for seq, body in hub.streams.messages("events", owed):
            error = await _post(client, url, secret, body)
            hub.webhooks.note(url, done := done if error else seq, error)
            if error:
                return error
    hub.webhooks.note(url, owed[-1], None)  # past any that were erased
    return None


async def _post(client: httpx.AsyncClient, url: str, secret: str, body: bytes) -> str | None:
    timestamp = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "Adaptms-Timestamp": timestamp,
        "Adaptms-Signature": signature(secret, timestamp, body),
    }
    try:
        request = client.stream("POST", url, content=body, headers=headers)
        async with asyncio.timeout(DEADLINE_SECONDS), request as response:
            return None if response.is_success else f"answered {response.status_code}"
    except TimeoutError:
        return f"no answer within {DEADLINE_SECONDS} s"
    except Exception as error:  # also what httpx lets through, such as for a port out of range
        return type(error).__name__
