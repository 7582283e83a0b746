"""The hub itself: health, status, metrics and the descriptions of its interfaces."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from adaptms import __version__
from adaptms.domain.types import Json
from adaptms_services.address import proof
from adaptms_services.answers.service import Health, Readiness, Status
from adaptms_services.web.access import TheHub, Viewer, identify
from adaptms_services.web.api.answers import as_json

router = APIRouter(tags=["service"])


@router.get("/health")
async def health(
    request: Request, hub: TheHub, challenge: Annotated[str, Query(max_length=100)] = ""
) -> Health:
    """The process answers. With a `challenge`, it proves that it holds its home's token."""
    token = request.app.state.access.home_token
    return Health(proof=proof(hub.home, token, challenge) if challenge else None)


@router.get("/health/ready", responses={503: {"model": Readiness}})
@router.get("/ready", include_in_schema=False)
def ready(request: Request, response: Response, hub: TheHub) -> Readiness:
    """200 if the hub can take samples and record results; otherwise 503. Either has `checks`."""
    state = request.app.state
    checks = {"running": not state.stopping.is_set(), "store": hub.problem is None}
    if state.redis:
        checks["redis"] = state.redis.status().connected
    response.status_code = 200 if all(checks.values()) else 503
    return Readiness(ready=all(checks.values()), checks=checks, problem=hub.problem)


@router.get("/api/status")
def status(_: Viewer, request: Request, hub: TheHub) -> Status:
    """The store's size, the backlog, workers, tasks, and the latest things that were refused."""
    link = request.app.state.redis
    return Status(
        **vars(hub.overview.contents()),
        version=__version__,
        home=str(hub.home),
        serving=hub.serving,
        you=identify(request),
        # Until a scorer has looked at them, all samples count as waiting.
        backlog=hub.dispatcher.backlog() if hub.serving else None,
        scorers=hub.scorers.count if hub.scorers else None,
        problem=hub.problem,
        redis=link and link.status(),
        watchers=hub.watchers.all(),
    )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: Viewer, request: Request) -> Response:
    """Prometheus metrics."""
    if request.app.state.metrics is None:
        raise HTTPException(404, "only a serving hub keeps metrics")
    response: Response = request.app.state.metrics.response()
    return response


@router.get("/openapi.json", response_model=Json)
def openapi(_: Viewer, request: Request) -> Response:
    """This API, as OpenAPI."""
    return as_json(_document(request))


@router.get("/docs", response_class=HTMLResponse)
def docs(_: Viewer, request: Request) -> str:
    """This API, as a page."""
    from adaptms_services.web.reference import render

    return render(_document(request))


@router.get("/asyncapi.json", response_model=Json)
def asyncapi(_: Viewer) -> Response:
    """The Redis streams, as AsyncAPI."""
    from adaptms_services.messaging.asyncapi import document

    return as_json(document())


def _document(request: Request) -> Json:
    from adaptms_services.web.reference import document

    return document(request.app)
