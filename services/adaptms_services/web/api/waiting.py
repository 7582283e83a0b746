"""Wait for results while there is reason to expect them."""

import time
from collections.abc import Sequence

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from adaptms_services.hub import Hub

NO_SCORER_SECONDS = 10.0  # for a Redis worker that is just starting, or being replaced


async def await_results(request: Request, hub: Hub, sample_ids: Sequence[str] | None) -> list[str]:
    """Returns those of the samples (None: all) that still lack a result when waiting is no use."""
    state, hopeful_at = request.app.state, time.monotonic()
    awaited = hub.samples.ids() if sample_ids is None else sample_ids

    def settled() -> bool:
        if hub.wait(sample_ids, 0.25):
            return True
        # While new samples keep coming, the backlog as a whole is never empty.
        drained = sample_ids is None and not hub.dispatcher.backlog().rescoring
        return drained and not hub.results.pending(awaited)

    while not await run_in_threadpool(settled):
        if state.stopping.is_set() or await request.is_disconnected():
            break
        if await run_in_threadpool(_has_scorer, request, hub):
            hopeful_at = time.monotonic()
        elif (
            state.redis is None
            or time.monotonic() - hopeful_at > NO_SCORER_SECONDS
            or not await run_in_threadpool(hub.results.pending, awaited)
        ):
            break
    else:
        return []
    return await run_in_threadpool(hub.results.pending, awaited)


def _has_scorer(request: Request, hub: Hub) -> bool:
    if hub.start_scoring().count:
        return True
    status = request.app.state.redis and request.app.state.redis.status()
    return bool(status and status.connected and status.workers)
