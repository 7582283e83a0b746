"""Put the routes, the guards and a hub together."""

import shutil
import threading
from collections.abc import Collection
from importlib import import_module

from fastapi import Depends, FastAPI
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from adaptms import NOTICE, __version__
from adaptms_services.hub import Hub
from adaptms_services.web import errors
from adaptms_services.web.access import Access
from adaptms_services.web.api.bodies import strict_json
from adaptms_services.web.api.feed import Feeds
from adaptms_services.web.guards import Guard
from adaptms_services.web.uploads import MAX_UPLOAD_BYTES, SCRATCH

# The modules with routes; first, those that commands need most.
_TOPICS = (
    "api.samples", "api.results", "api.service", "api.tasks", "api.events", "api.identity",
    "api.control", "api.feed", "api.sites", "api.qc", "api.audit", "api.admin", "api.watchers",
    "console.downloads",
)  # fmt: skip


def create_app(
    hub: Hub,
    *,
    console: bool | None = None,
    on_demand: bool = False,
    home_token: str | None = None,
    allowed_hosts: Collection[str] = (),
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
) -> FastAPI:
    """The API and, by default if the hub is serving, the console.

    `on_demand` is for a single command, which need not wait for routes that it does not call.
    It brings the `home_token`, which a read-only home cannot keep.
    """
    # FastAPI's own docs pages are open to all, and load scripts from an outside host.
    app = FastAPI(
        title="adaptms",
        version=__version__,
        description=NOTICE,
        openapi_url=None,
        dependencies=[Depends(strict_json)],
    )
    app.state.hub = hub
    app.state.access = Access(hub, home_token)
    app.state.redis = None  # the RedisLink, if there is one
    app.state.stopping = threading.Event()  # a response that never ends must look at this
    app.state.max_upload_bytes = max_upload_bytes
    app.state.feeds = Feeds()
    app.state.metrics = None
    hub.on_close.enter_context(hub.listening(app.state.feeds))
    shutil.rmtree(hub.home / SCRATCH, ignore_errors=True)
    errors.install(app)
    app.add_middleware(Guard, hosts=allowed_hosts)
    if hub.serving:
        from adaptms_services.web.metrics import Metrics, Observer

        app.state.metrics = Metrics(app)
        app.add_middleware(Observer, metrics=app.state.metrics)
    topics = list(_TOPICS)
    if on_demand:
        app.add_middleware(_OnDemand, routed=app, topics=topics)
    while topics and not on_demand:
        _include_next(app, topics)
    if hub.serving if console is None else console:
        from adaptms_services.web.console import install

        install(app)
    return app


def _include_next(app: FastAPI, topics: list[str]) -> None:
    app.include_router(import_module(f"{__package__}.{topics.pop(0)}").router)


class _OnDemand:
    """Adds topics in their usual order, until one has the request's route."""

    def __init__(self, app: ASGIApp, routed: FastAPI, topics: list[str]) -> None:
        self._app, self._routed, self._topics = app, routed, topics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        while self._topics and not any(
            route.matches(dict(scope))[0] is Match.FULL for route in self._routed.routes
        ):
            _include_next(self._routed, self._topics)
        await self._app(scope, receive, send)
