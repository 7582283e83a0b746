"""Put the routes, the guards and a hub together."""

import shutil
import threading
from collections.abc import Collection

from fastapi import FastAPI

from adaptms import NOTICE, __version__
from adaptms_services.hub import Hub
from adaptms_services.web import errors
from adaptms_services.web.access import Access
from adaptms_services.web.api import (
    admin,
    audit,
    control,
    events,
    feed,
    identity,
    qc,
    results,
    samples,
    service,
    sites,
    tasks,
    watchers,
)
from adaptms_services.web.console import downloads, install
from adaptms_services.web.guards import Guard
from adaptms_services.web.uploads import MAX_UPLOAD_BYTES, SCRATCH


def create_app(
    hub: Hub,
    *,
    console: bool | None = None,
    allowed_hosts: Collection[str] = (),
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
) -> FastAPI:
    """The API and, by default if the hub is serving, the console."""
    # FastAPI's own docs pages are open to all, and load scripts from an outside host.
    app = FastAPI(title="adaptms", version=__version__, description=NOTICE, openapi_url=None)
    app.state.hub = hub
    app.state.access = Access(hub)
    app.state.redis = None  # the RedisLink, if there is one
    app.state.stopping = threading.Event()  # a response that never ends must look at this
    app.state.max_upload_bytes = max_upload_bytes
    app.state.feeds = feed.Feeds()
    app.state.metrics = None
    hub.on_close.enter_context(hub.listening(app.state.feeds))
    shutil.rmtree(hub.home / SCRATCH, ignore_errors=True)
    errors.install(app)
    app.add_middleware(Guard, hosts=allowed_hosts)
    if hub.serving:
        from adaptms_services.web.metrics import Metrics, Observer

        app.state.metrics = Metrics(app)
        app.add_middleware(Observer, metrics=app.state.metrics)
    for topic in (
        service,
        identity,
        samples,
        events,
        results,
        control,
        feed,
        tasks,
        sites,
        qc,
        audit,
        admin,
        downloads,
        watchers,
    ):
        app.include_router(topic.router)
    if hub.serving if console is None else console:
        install(app)
    return app
