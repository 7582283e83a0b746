"""Live: what is arriving, what is waiting, and what was refused."""

from fastapi import APIRouter, Request, Response

from adaptms.domain import events
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.tasks import scored_tasks

router = APIRouter()

_RUNS, _RESULTS, _NOTES = 10, 6, 4


@router.get("/live")
def live(_: Viewer, request: Request, hub: TheHub) -> Response:
    def latest(limit: int, *classes: type[events.Event]) -> list[events.Event]:
        entries = hub.audit.search(kinds=events.kinds_of(*classes), limit=limit).items
        return [event for entry in entries if (event := entry.event())]

    redis = request.app.state.redis
    return page(
        request,
        "live",
        samples=hub.samples.count(),
        runs=hub.browsing.rows(hub.browsing.newest(_RUNS)),
        tasks=scored_tasks(hub),
        watchers=hub.watchers.all(),
        backlog=hub.dispatcher.backlog(),
        local=hub.scorers.count if hub.scorers else 0,
        problem=hub.problem,
        warnings=hub.overview.warnings(),
        redis=redis and redis.status(),
        to_review=hub.reviews.count(),
        to_release=hub.releases.waiting("", limit=1).total,
        to_approve=len(hub.proposals.open()),
        unidentified=hub.identity.waiting(),
        state_of=hub.results.state,
        results=latest(_RESULTS, events.ResultIssued),
        news=latest(_NOTES, events.Decision, events.AlertRaised),
        refused=latest(_NOTES, events.Refused),
    )
