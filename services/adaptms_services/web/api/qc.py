"""Quality control: the charts, the holds, and what a person decides about them."""

from typing import Annotated

from fastapi import APIRouter, Query

from adaptms.domain.events import QcHoldCleared, QcRestarted
from adaptms_services.answers.qc import OpenHold, QcReport
from adaptms_services.web.access import Admin, Releaser, TheHub, Viewer
from adaptms_services.web.api.bodies import Body, Reason

router = APIRouter(prefix="/api/qc", tags=["quality"])


class Clearing(Body):
    """Why the results may go, and which runs must be measured again instead."""

    reason: Reason
    reject: tuple[str, ...] = ()


class Restarting(Body):
    """Which instrument, if there are several, and what has changed."""

    reason: Reason
    instrument: str | None = None
    site: str | None = None


@router.get("")
def qc_report(
    _: Viewer, hub: TheHub, last: Annotated[int, Query(ge=1, le=10_000)] = 60
) -> QcReport:
    """Each instrument's `last` pools and blanks, the holds, and the runs not learnt from."""
    return hub.qc.report(last)


@router.get("/holds")
def list_holds(_: Viewer, hub: TheHub) -> list[OpenHold]:
    """The holds that nobody has cleared, with the runs that they cover."""
    return hub.qc.holds()


@router.post("/holds/{hold_id}/clear")
def clear_hold(actor: Releaser, hub: TheHub, hold_id: int, asked: Clearing) -> QcHoldCleared:
    """Let a hold's results go. It is refused until a good pool has followed."""
    return hub.qc.clear(hold_id, asked.reason, actor, asked.reject)


@router.post("/restart")
def restart_baseline(actor: Admin, hub: TheHub, asked: Restarting) -> QcRestarted:
    """Judge an instrument's next pools by a new baseline. It clears no hold."""
    return hub.qc.restart(asked.instrument, asked.site, asked.reason, actor)
