"""Results as they are recorded, as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from adaptms.domain.events import Event
from adaptms.domain.result import Result
from adaptms_services.hub import Hub
from adaptms_services.web.access import TheHub, Viewer, identify
from adaptms_services.web.api.answers import described

router = APIRouter(prefix="/api", tags=["results"])

_EVENTS = "text/event-stream"
_PAGE = 256
_LOOK_SECONDS = 0.5  # between looks at whether to go on at all
_ALIVE_SECONDS = 15  # proxies drop a connection that stays silent


class Feeds:
    """A listener that wakes the feeds that are open."""

    def __init__(self) -> None:
        self.open: set[Callable[[], object]] = set()

    def __call__(self, _: Sequence[Event]) -> None:
        for wake in list(self.open):
            with suppress(RuntimeError):  # its event loop has just ended
                wake()


@router.get("/feed", response_class=StreamingResponse, responses=described(Result, _EVENTS))
async def feed(
    _: Viewer,
    request: Request,
    hub: TheHub,
    task: str | None = None,
    after: Annotated[int | None, Query(ge=0, description="A `seq`; unset, from now on.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Each result as a server-sent event whose id is its `seq`. `Last-Event-ID` resumes."""
    if task is not None:
        hub.tasks.record(task)
    head = hub.audit.head().seq
    start = min(next(seq for seq in (last_event_id, after, head) if seq is not None), head)
    events = _events(request, hub, task, start)
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type=_EVENTS)


async def _events(request: Request, hub: Hub, task: str | None, seq: int) -> AsyncIterator[bytes]:
    """The ledger is the queue: a slow reader costs no memory, and misses nothing."""
    state, loop, changed = request.app.state, asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        loop.call_soon_threadsafe(changed.set)

    state.feeds.open.add(wake)
    try:
        yield b"retry: 2000\nid: %d\n\n" % seq
        sent_at = time.monotonic()
        while identify(request) and not (
            state.stopping.is_set() or await request.is_disconnected()
        ):
            changed.clear()
            chunk = b""
            if seq < hub.audit.head().seq:
                chunk, seq = await run_in_threadpool(_read, hub, task, seq)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _LOOK_SECONDS)
            if chunk or time.monotonic() - sent_at > _ALIVE_SECONDS:
                yield chunk or b": alive\n\n"
                sent_at = time.monotonic()
    finally:
        state.feeds.open.discard(wake)


def _read(hub: Hub, task: str | None, after: int) -> tuple[bytes, int]:
    """The events that follow entry `after`, and the last entry that was looked at."""
    head = hub.audit.head().seq
    seqs = hub.results.since(after, head, task, _PAGE)
    chunk = b"".join(b"id: %d\ndata: %b\n\n" % found for found in hub.results.read(seqs))
    return chunk, seqs[-1] if len(seqs) == _PAGE else head
