"""`adaptms task`."""

from typing import Annotated, Any

import typer

from adaptms.domain.errors import InputError
from adaptms_services.answers.service import Removed
from adaptms_services.answers.tasks import TaskStanding
from adaptms_services.cli.context import connect, task_path
from adaptms_services.cli.definitions import policy_options, task_options
from adaptms_services.cli.entries import decided
from adaptms_services.cli.options import AsJson, Reason, TaskName, expands, group
from adaptms_services.cli.output import emit, fields, say, table, when

Name = Annotated[str, typer.Argument(metavar="NAME")]

task = group("Define, list, show and remove diagnostic questions.", "list")


@task.command()
@expands(definition=task_options, policy=policy_options)
def add(
    ctx: typer.Context,
    name: Name,
    definition: dict[str, Any],
    policy: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Define a task, or define one anew. Its earlier models and results are kept."""
    if "label" not in definition or len(definition.get("classes", ())) < 2:
        raise InputError("a task needs --label COLUMN, and --class CONTROL --class CASE")
    with connect(ctx, writes=True) as client:
        body = {"task": {"name": name, **definition}, "policy": policy}
        found = client.post("/api/tasks", body, TaskStanding)
    if as_json:
        return emit([found])
    counts = ", ".join(f"{count} {label}" for label, count in found.reference.items())
    state = f"It {found.lacks}." if found.lacks else "It is ready."
    return say(f'Task "{found.name}" has a reference of {counts}. {state}')


@task.command("list")
def list_tasks(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the tasks, each with its reference and model, or what it lacks."""
    with connect(ctx) as client:
        found = client.get("/api/tasks", list[TaskStanding])
    return emit(found) if as_json else table(map(task_row, found), "No tasks yet.")


@task.command()
def show(ctx: typer.Context, name: TaskName = None, as_json: AsJson = False) -> None:
    """Show a task's definition, policy and state."""
    with connect(ctx) as client:
        found = client.get(task_path(client, name), TaskStanding)
    if as_json:
        return emit([found])
    study, last = found.task.study, found.last_decision
    shown = dict([*found.task, *found.policy, *found], task=None, policy=None)
    shown["study"] = study and study.get("summary_sha256", "yes")
    return fields(shown | {"last_decision": last and f"{when(last.at)} {decided(last)}"})


@task.command()
def remove(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Stop scoring a task. Its models and results stay in the ledger."""
    with connect(ctx, writes=True) as client:
        found = client.delete(task_path(client, name), Removed, reason=reason)
    return emit([found]) if as_json else say(f'Task "{name}" is removed; its results are kept.')


def task_row(found: TaskStanding) -> dict[str, object]:
    """A task as a row of a table."""
    version = found.model_version
    return {
        "task": found.name,
        "label": found.task.label,
        "reference": found.reference,
        "method": found.task.method,
        "model": version and f"v{version}{' (held)' if found.held else ''}",
        "lacks": found.lacks,
    }
