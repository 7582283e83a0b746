"""How each site and instrument stands, and calibrating one by hand."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from adaptms.domain.standing import Basis
from adaptms.method.site_effects import NEEDED
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.rendering import page

router = APIRouter(prefix="/sites")

Text = Annotated[str, Form()]


@router.get("")
def sites(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "sites", sites=hub.sites.states(), needed=NEEDED)


@router.get("/calibration")
def calibration(
    _: Admin, request: Request, hub: TheHub, task: str, site: str, instrument: str = ""
) -> Response:
    record, states = hub.tasks.record(task), hub.sites.states(task)
    own = [state for state in states if (state.site, state.instrument) == (site, instrument)]
    return page(request, "calibration", record=record, site=site, states=own)


@router.post("/calibration")
def calibrate(
    actor: Admin,
    hub: TheHub,
    decision: Deciding,
    task: Text,
    site: Text,
    basis: Annotated[Basis | Literal["none"], Form()],
    instrument: Text = "",
) -> Response:
    with decision.on("tasks", lambda: hub.tasks.record(task)):
        if basis == "none":
            done = hub.sites.lift(task, site, actor, instrument)
        else:
            done = hub.sites.calibrate(task, site, basis, actor, instrument=instrument or None)
        if done.proposal:
            return decision.done(
                f"/audit/proposals/{done.proposal}", "It waits for approval.", "warn"
            )
        verb = "Lifted the calibration of" if basis == "none" else "Calibrated"
        return decision.done("/sites", f'{verb} site "{site}".')
