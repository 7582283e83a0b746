"""The list of tasks, a task, and what an admin decides about it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from adaptms.domain.errors import InputError
from adaptms.domain.records import TaskRecord
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.console.rendering import go_to, page
from adaptms_services.web.console.task_view import task_page

router = APIRouter(prefix="/tasks")

Reason = Annotated[str, Form(max_length=2000)]
Version = Annotated[str, Form()]


def scored_tasks(hub: Hub) -> list[tuple[TaskRecord, int]]:
    """Each task, and how many samples have a result for it."""
    return [(record, hub.results.counts(record.name).total()) for record in hub.tasks.records()]


@router.get("")
def tasks(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "tasks", tasks=scored_tasks(hub))


@router.get("/{name}")
def task(_: Viewer, request: Request, hub: TheHub, name: str) -> Response:
    return task_page(request, hub, name, None)


@router.post("/{name}/refresh")
def refresh(actor: Admin, request: Request, hub: TheHub, name: str) -> Response:
    return task_page(request, hub, name, hub.models.refresh(name, actor))


@router.post("/{name}/promote")
def promote(actor: Admin, hub: TheHub, name: str, version: Version, reason: Reason) -> Response:
    """The form names the version, so that a candidate built meanwhile is not approved unseen."""
    hub.models.promote(name, version, stated(reason), actor)
    return go_to(f"/tasks/{name}")


@router.post("/{name}/rollback")
def rollback(actor: Admin, hub: TheHub, name: str, version: Version, reason: Reason) -> Response:
    hub.models.rollback(name, version, stated(reason), actor)
    return go_to(f"/tasks/{name}")


@router.post("/{name}/lift-hold")
def lift_hold(actor: Admin, hub: TheHub, name: str, reason: Reason) -> Response:
    hub.models.lift_hold(name, stated(reason), actor)
    return go_to(f"/tasks/{name}")


@router.post("/{name}/control")
def set_control(
    actor: Admin,
    hub: TheHub,
    name: str,
    field: Annotated[Literal["approval", "release"], Form()],
    value: Annotated[str, Form()],
) -> Response:
    """One at a time, so that a page left open cannot set the other back."""
    hub.tasks.edit(name, {}, {field: value}, actor)
    return go_to(f"/tasks/{name}")


def stated(reason: str) -> str:
    """A form's reason, which must not be blank."""
    if not reason.strip():
        raise InputError("give a reason: the ledger records it with the decision")
    return reason.strip()
