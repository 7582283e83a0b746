"""The list of tasks, a task, and what an admin decides about it."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from adaptms.domain.errors import ConflictError
from adaptms.domain.events import Activation
from adaptms.domain.records import TaskRecord
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding, Reason
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.task_view import task_page
from adaptms_services.web.console.wording import sentence, words

router = APIRouter(prefix="/tasks")

Version = Annotated[str, Form()]


def scored_tasks(hub: Hub) -> list[tuple[TaskRecord, int]]:
    """Each task, and how many samples have a result for it."""
    return [(record, hub.results.counts(record.name).total()) for record in hub.tasks.records()]


@router.get("")
def tasks(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "tasks", tasks=scored_tasks(hub))


@router.get("/{name}")
def task(_: Viewer, request: Request, hub: TheHub, name: str, all: bool = False) -> Response:
    return task_page(request, hub, name, all)


@router.post("/{name}/refresh")
def refresh(actor: Admin, hub: TheHub, decision: Deciding, name: str) -> Response:
    with decision.on():
        done = hub.models.refresh(name, actor)
        tone = "good" if done.outcome in ("promoted", "unchanged") else "warn"
        return decision.done(
            f"/tasks/{name}", f"{words(done.outcome)}. {sentence(done.reason)}", tone
        )


@router.get("/{name}/impact")
def version_impact(_: Viewer, request: Request, hub: TheHub, name: str, version: str) -> Response:
    """A version's state, and what using it would change: the way to promote and to roll back."""
    record, about = hub.tasks.record(name), hub.models.version(name, version)
    try:
        found = hub.proposals.preview_version(name, version)
    except ConflictError:  # it holds a withdrawn sample, and is rebuilt when it is chosen
        found = None
    was_used = any(isinstance(made, Activation) for made in about.decisions)
    is_earlier = was_used and record.model is not None and about.version < record.model.version
    proposals = [one for one in hub.proposals.open(name) if one.model_version == about.version]
    return page(
        request, "version", record=record, about=about, found=found, is_earlier=is_earlier,
        proposals=proposals,
    )  # fmt: skip


@router.post("/{name}/promote")
def promote(
    actor: Admin, hub: TheHub, decision: Deciding, name: str, version: Version, reason: Reason
) -> Response:
    with decision.on("tasks", lambda: hub.tasks.record(name)):
        done = hub.models.promote(name, version, reason, actor)
        return decision.done(f"/tasks/{name}", f"Version {done.model_version} is now in use.")


@router.post("/{name}/rollback")
def rollback(
    actor: Admin, hub: TheHub, decision: Deciding, name: str, version: Version, reason: Reason
) -> Response:
    with decision.on("tasks", lambda: hub.tasks.record(name)):
        done = hub.models.rollback(name, version, reason, actor)
        return decision.done(f"/tasks/{name}", f"Rolled back to version {done.model_version}.")


@router.post("/{name}/lift-hold")
def lift_hold(actor: Admin, hub: TheHub, decision: Deciding, name: str, reason: Reason) -> Response:
    with decision.on("tasks", lambda: hub.tasks.record(name)):
        hub.models.lift_hold(name, reason, actor)
        return decision.done(f"/tasks/{name}", "The hold is lifted: refreshes may promote again.")


@router.get("/{name}/remove")
def removal(_: Admin, request: Request, hub: TheHub, name: str) -> Response:
    return page(
        request, "remove", record=hub.tasks.record(name), scored=hub.results.counts(name).total(),
        unreleased=hub.releases.waiting("", name, limit=1).total,
    )  # fmt: skip


@router.post("/{name}/remove")
def remove(actor: Admin, hub: TheHub, decision: Deciding, name: str, reason: Reason) -> Response:
    with decision.on("tasks", lambda: hub.tasks.record(name)):
        hub.tasks.remove(name, reason, actor)
        return decision.done("/tasks", f'Removed "{name}". Its models and results stay on record.')
