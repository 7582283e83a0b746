"""The worklist, which is the front page; and Live: what is arriving, and from where."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from adaptms.domain import events
from adaptms_services.answers.redis import RedisStatus
from adaptms_services.answers.worklist import Item
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.tasks import scored_tasks

router = APIRouter()

_RUNS, _RESULTS, _NOTES = 10, 6, 4


def worklist(_: Viewer, request: Request, hub: TheHub) -> Response:
    """Everything that waits for a person."""
    faults = [Item(work="fault", reason=fault) for fault in _faults(hub, _redis(request))]
    items = [*faults, *hub.worklist.items()]
    return page(
        request, "worklist", items=items, samples=hub.samples.count(), tasks=hub.tasks.records()
    )


@router.get("/live")
def live(_: Viewer, request: Request, hub: TheHub) -> Response:
    def latest(limit: int, *classes: type[events.Event]) -> list[events.Event]:
        entries = hub.audit.search(kinds=events.kinds_of(*classes), limit=limit).items
        return [event for entry in entries if (event := entry.event())]

    return page(
        request,
        "live",
        samples=hub.samples.count(),
        runs=hub.browsing.rows(hub.browsing.arriving(_RUNS)),
        tasks=scored_tasks(hub),
        watchers=hub.watchers.all(),
        backlog=hub.dispatcher.backlog(),
        local=hub.scorers.count if hub.scorers else 0,
        redis=(redis := _redis(request)),
        faults=[*_faults(hub, redis), *hub.overview.warnings()],
        state_of=hub.results.state,
        results=latest(_RESULTS, events.ResultIssued),
        news=latest(_NOTES, events.Decision, events.AlertRaised),
    )


@router.post("/live/forget")
def forget_watcher(
    _: Admin,
    hub: TheHub,
    decision: Deciding,
    folder: Annotated[str, Form()],
    computer: Annotated[str, Form()],
) -> Response:
    def conditions() -> list[str]:
        found = hub.watchers.all()
        return [own.condition for own in found if (own.folder, own.computer) == (folder, computer)]

    with decision.on("watchers", conditions):
        hub.watchers.forget(folder, computer)
        return decision.done("/live", f"Nothing more is expected from {folder} on {computer}.")


def _redis(request: Request) -> RedisStatus | None:
    link = request.app.state.redis
    return link.status() if link else None


def _faults(hub: Hub, redis: RedisStatus | None) -> Iterator[str]:
    """What keeps samples from their results."""
    if hub.problem:
        yield hub.problem
    if redis and (redis.problem or not redis.connected):
        yield redis.problem or "Redis cannot be reached"
    if not ((hub.scorers and hub.scorers.count) or (redis and redis.workers)):
        yield "no worker is running. Samples are stored, and wait to be scored"
