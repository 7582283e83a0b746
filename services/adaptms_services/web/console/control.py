"""Where people sign: changed calls, results to release, and proposals."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.change import CHANGES, Change
from adaptms.domain.errors import ConflictError, InputError
from adaptms_services.web.access import Admin, Releaser, Submitter, TheHub, Viewer
from adaptms_services.web.api.control import Entry
from adaptms_services.web.console.rendering import go_to, page
from adaptms_services.web.console.tasks import Reason, stated
from adaptms_services.web.console.wording import words

router = APIRouter()

_CHANGES, _RESULTS = 50, 500  # on a page; a day's runs are released at once

Cursor = Annotated[int | None, Query(ge=1, lt=2**62)]
Note = Annotated[str, Form(max_length=2000)]


@router.get("/audit")
def changes(
    _: Viewer,
    request: Request,
    hub: TheHub,
    task: str = "",
    change: Change | Literal[""] = "",
    before: Cursor = None,
) -> Response:
    """Changed calls that nobody has acknowledged."""
    return page(
        request,
        "changes",
        found=hub.reviews.page(before, _CHANGES, task=task, change=change or None),
        promotions=hub.reviews.promotions(task, 5),
        before=before,
        query={"task": task, "change": change},
        tasks=[record.name for record in hub.tasks.records()],
        kinds=[(kind, words(kind)) for kind in CHANGES],
    )


@router.post("/audit/acknowledge")
def acknowledge(
    actor: Submitter,
    hub: TheHub,
    seq: Annotated[list[int] | None, Form(max_length=_CHANGES)] = None,
    note: Note = "",
) -> Response:
    if not seq:
        raise InputError("tick the changed calls that you have reviewed")
    hub.reviews.acknowledge(seq, note.strip(), actor)
    return go_to("/audit")


@router.get("/audit/release")
def waiting(
    actor: Viewer, request: Request, hub: TheHub, task: str = "", after: Cursor = None
) -> Response:
    found = hub.releases.waiting(actor, task, None, after, _RESULTS)
    tasks = [record.name for record in hub.tasks.records()]
    return page(request, "release", found=found, task=task, tasks=tasks)


@router.post("/audit/release")
def release(
    actor: Releaser,
    hub: TheHub,
    result: Annotated[list[str] | None, Form(max_length=_RESULTS)] = None,
    note: Note = "",
    back: Annotated[Literal["", "sample"], Form()] = "",
) -> Response:
    if not result:
        raise InputError("tick the results that you release")
    done = hub.releases.release(result, note.strip(), actor)
    if refused := [f'"{one.sample_id}": {one.refused}' for one in done if one.refused]:
        released = len(done) - len(refused)
        raise ConflictError(f"released {released}, and not these: {'; '.join(refused)}")
    if back:
        return go_to("/sample", id=done[0].sample_id, task=done[0].task)
    return go_to("/audit/release")


@router.post("/audit/amend")
def amend(actor: Releaser, hub: TheHub, result: Annotated[str, Form()], reason: Reason) -> Response:
    done = hub.releases.amend(result, stated(reason), actor)
    return go_to("/sample", id=done.sample_id, task=done.task)


@router.get("/audit/proposals")
def proposals(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "proposals", proposals=hub.proposals.open())


@router.get("/audit/proposals/{number}")
def proposal(_: Viewer, request: Request, hub: TheHub, number: Entry) -> Response:
    found = hub.proposals.preview(number)
    return page(request, "impact", found=found, proposal=found.proposal)


@router.get("/tasks/{name}/impact")
def version_impact(_: Viewer, request: Request, hub: TheHub, name: str, version: str) -> Response:
    found = hub.proposals.preview_version(name, version)
    return page(request, "impact", found=found, proposal=None, version=version)


@router.post("/audit/proposals/{number}/approve")
def approve(
    actor: Admin, hub: TheHub, number: Entry, view: Annotated[int, Form()], reason: Reason
) -> Response:
    done = hub.proposals.approve(number, view, stated(reason), actor)
    return go_to(f"/tasks/{done.proposal.task}")


@router.post("/audit/proposals/{number}/reject")
def reject(actor: Admin, hub: TheHub, number: Entry, reason: Reason) -> Response:
    done = hub.proposals.reject(number, stated(reason), actor)
    return go_to(f"/tasks/{done.proposal.task}")
