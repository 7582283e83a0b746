"""Tasks, their models, and the decisions about them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Json
from adaptms.evaluation.summary import Evaluation, Plan
from adaptms_services.answers.questions import Question, Trial
from adaptms_services.answers.results import Rescored
from adaptms_services.answers.service import Removed
from adaptms_services.answers.tasks import (
    Comparison,
    Defined,
    ModelVersion,
    Monitored,
    Overridden,
    Refreshed,
    TaskStanding,
)
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.api.bodies import Body, Reason, Reasoned
from adaptms_services.web.api.waiting import await_results

router = APIRouter(prefix="/api", tags=["tasks"])


class Definition(Body):
    """A task, and when it is refreshed."""

    task: Task
    policy: Policy = Policy.model_validate({})


class Edit(Body):
    """The fields to change. Null gives one its default."""

    task: Json = Field(default_factory=dict)
    policy: Json = Field(default_factory=dict)


class Choice(Body):
    """A model to use."""

    reason: Reason | None = Field(default=None, description="Needed under manual approval.")
    version: int | str | None = Field(
        default=None, description="Its number, or the start of its id."
    )

    @property
    def name(self) -> str | None:
        """The version, as the store looks it up."""
        return None if self.version is None else str(self.version)


class Rescore(Body):
    """What to score again; by default everything."""

    task: str | None = None
    samples: tuple[str, ...] = ()
    wait: bool = False


# What a request without a body means.
_USUAL, _UNEXPLAINED, _EVERYTHING = Choice(), Reasoned(), Rescore()


@router.get("/tasks")
def list_tasks(_: Viewer, hub: TheHub) -> list[TaskStanding]:
    """Every task: its definition, its reference, what it lacks, and the model in use."""
    return hub.tasks.standings()


@router.post("/tasks")
def add_task(actor: Admin, hub: TheHub, definition: Definition) -> Defined:
    """Define a task, or define one anew. Approval and release stay unless they are named."""
    return hub.tasks.define(definition.task, definition.policy, actor)


@router.post("/trial")
def try_question(_: Admin, hub: TheHub, question: Question) -> Trial:
    """Try a question on the stored cohort, and record nothing. Its `task` can then be added."""
    return hub.questions.ask(question)


@router.post("/tasks/{name}/edit")
def edit_task(actor: Admin, hub: TheHub, name: str, edit: Edit) -> Defined:
    """Change the fields that are named, and no others."""
    return hub.tasks.edit(name, edit.task, edit.policy, actor)


@router.get("/tasks/{name}")
def one_task(_: Viewer, hub: TheHub, name: str) -> TaskStanding:
    """One task."""
    return hub.tasks.standing(name)


@router.delete("/tasks/{name}")
def delete_task(
    actor: Admin, hub: TheHub, name: str, reason: Annotated[Reason, Query()] = _UNEXPLAINED.reason
) -> Removed:
    """Stop scoring a task. Its models and results stay."""
    hub.tasks.remove(name, reason, actor)
    return Removed(removed=name)


@router.post("/tasks/{name}/studied")
def studied(_: Admin, hub: TheHub, name: str, subjects: list[str]) -> list[str]:
    """Those of these subjects whose labels chose the task's panel. Nothing is changed."""
    return hub.tasks.studied(name, subjects)


@router.post("/tasks/{name}/refresh")
def refresh(actor: Admin, hub: TheHub, name: str) -> Refreshed:
    """Build a candidate if the reference has changed, gate it, and say what was decided."""
    return hub.models.refresh(name, actor)


@router.get("/tasks/{name}/models", response_model_exclude={"__all__": {"features"}})
def list_models(_: Viewer, hub: TheHub, name: str) -> list[ModelVersion]:
    """Every version, with the number of its features in place of their list."""
    return hub.models.versions(name)


@router.get("/tasks/{name}/models/{version}")
def one_model(_: Viewer, hub: TheHub, name: str, version: str) -> ModelVersion:
    """One version: its features, recipe, metrics, and the decisions about it."""
    return hub.models.version(name, version)


@router.get("/tasks/{name}/compare")
def compare_models(_: Viewer, hub: TheHub, name: str, before: str, after: str) -> Comparison:
    """What changed from one version to another."""
    return hub.models.compare(name, before, after)


@router.post("/tasks/{name}/promote")
def promote(actor: Admin, hub: TheHub, name: str, choice: Choice = _USUAL) -> Overridden:
    """Put a version to use (by default the last candidate), whatever the gate said."""
    return hub.models.promote(name, choice.name, choice.reason, actor)


@router.post("/tasks/{name}/rollback")
def rollback(actor: Admin, hub: TheHub, name: str, choice: Choice = _USUAL) -> Overridden:
    """Go back (by default to the version in use before), and hold there."""
    return hub.models.rollback(name, choice.name, choice.reason, actor)


@router.post("/tasks/{name}/lift-hold")
def lift_hold(actor: Admin, hub: TheHub, name: str, why: Reasoned = _UNEXPLAINED) -> Overridden:
    """Let refreshes promote again after a rollback."""
    return hub.models.lift_hold(name, why.reason, actor)


@router.get("/tasks/{name}/monitor")
def monitor(_: Viewer, hub: TheHub, name: str) -> Monitored:
    """Live accuracy, drift by site and instrument, and what confounds the label."""
    return hub.tasks.monitor(name)


@router.get("/tasks/{name}/validation")
def validation(
    _: Admin,
    hub: TheHub,
    name: str,
    at_prevalence: Annotated[float | None, Query(gt=0, lt=1)] = None,
    site_column: str = "site",
) -> Evaluation:
    """The model in use by its held-out scores and, apart from those, by its live results."""
    plan = Plan(site_column=site_column, at_prevalence=at_prevalence)
    return hub.validation.of_model_in_use(name, plan)


@router.post("/rescore")
async def rescore(
    actor: Admin, request: Request, hub: TheHub, asked: Rescore = _EVERYTHING
) -> Rescored:
    """Bring results up to the models in use. With `wait`, count those `issued` and `pending`."""
    start = hub.audit.head().seq
    await run_in_threadpool(hub.results.rescore, asked.task, asked.samples, actor)
    if not asked.wait:
        return Rescored()
    pending = await await_results(request, hub, hub.samples.named(asked.samples) or None)
    issued = await run_in_threadpool(hub.results.since, start, hub.audit.head().seq)
    return Rescored(issued=len(issued), pending=len(pending))
