"""Watched folders. `/api/status` lists them."""

from fastapi import APIRouter

from adaptms_services.answers.watchers import WatcherState, WatcherStatus
from adaptms_services.web.access import Admin, Submitter, TheHub

router = APIRouter(prefix="/api", tags=["service"])


@router.post("/watchers")
def report_watcher(_: Submitter, hub: TheHub, body: WatcherState) -> WatcherStatus:
    """A watcher's report on itself. One that sends none for a minute is shown as silent."""
    return hub.watchers.report(body)


@router.delete("/watchers")
def forget_watcher(
    _: Admin, hub: TheHub, folder: str, computer: str | None = None
) -> list[WatcherStatus]:
    """Forget a folder that is watched no more."""
    return hub.watchers.forget(folder, computer)
