"""Conflicts to settle, and the runs of one specimen."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.events import Settlement
from adaptms_services.web.access import Submitter, TheHub, Viewer
from adaptms_services.web.console.rendering import go_to, page

router = APIRouter(prefix="/samples")

_PAGE = 25

After = Annotated[int | None, Query(ge=1, lt=2**63)]
Text = Annotated[str, Form(max_length=500)]


@router.get("/conflicts")
def conflicts(
    _: Viewer, request: Request, hub: TheHub, after: After = None, all: bool = False
) -> Response:
    found = hub.identity.conflicts(after, _PAGE, everything=all)
    return page(request, "conflicts", found=found, everything=all)


@router.post("/conflicts")
def settle(
    actor: Submitter,
    hub: TheHub,
    conflict: Annotated[int, Form()],
    decision: Annotated[Settlement, Form()],
    new_id: Text = "",
    reason: Text = "",
) -> Response:
    why = reason.strip() or "no reason given"
    hub.identity.settle(conflict, decision, new_id.strip() or None, why, actor)
    return go_to("/samples/conflicts")


@router.get("/twins")
def twins(
    _: Viewer, request: Request, hub: TheHub, after: After = None, mix_ups: bool = False
) -> Response:
    found = hub.identity.specimens(after, _PAGE, mix_ups=mix_ups)
    return page(request, "twins", found=found, mix_ups=mix_ups)


@router.post("/twins")
def separate(actor: Submitter, hub: TheHub, sample: Text, reason: Text = "") -> Response:
    hub.identity.separate(sample, reason.strip() or "no reason given", actor)
    return go_to("/samples/twins")
