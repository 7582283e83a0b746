"""`adaptms task`."""

import re
from typing import Annotated, Any

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.task import Policy, Task
from adaptms_services.answers.service import Removed
from adaptms_services.answers.tasks import Defined, TaskStanding
from adaptms_services.cli.context import connect, task_path
from adaptms_services.cli.definitions import policy_options, task_options, with_classes
from adaptms_services.cli.entries import decided
from adaptms_services.cli.options import AsJson, Reason, TaskName, expands, group, option
from adaptms_services.cli.output import emit, fields, say, table, when
from adaptms_services.cli.proposals import print_differences

AT_CHANCE = "is at chance, and makes no call"

Name = Annotated[str, typer.Argument(metavar="NAME")]

task = group("Define, edit, list, show and remove diagnostic questions.", "list")


@task.command()
@expands(definition=task_options, policy=policy_options)
def add(
    ctx: typer.Context,
    name: Name,
    definition: dict[str, Any],
    policy: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Define a task, or define one anew. Approval and release stay unless they are named."""
    if "label" not in definition or (
        "numeric" not in definition and len(definition.get("classes", ())) < 2
    ):
        raise InputError(
            "a task needs --label COLUMN, and --class CONTROL --class CASE or --numeric"
        )
    with connect(ctx, writes=True) as client:
        body = {"task": {"name": name, **definition}, "policy": policy}
        found = client.post("/api/tasks", body, Defined)
    if not (as_json or found.lacks):
        with connect(ctx) as client:  # without a serving hub, its model has been built by now
            now = client.get(task_path(client, name), TaskStanding)
        found = found.model_copy(update={"model_id": now.model_id, "at_chance": now.at_chance})
    return emit([found]) if as_json else _print_defined(found)


@task.command()
@expands(definition=task_options, policy=policy_options)
def edit(
    ctx: typer.Context,
    name: Name,
    definition: dict[str, Any],
    policy: dict[str, Any],
    unset: Annotated[
        list[str] | None, option("FIELD", "Give a field, as `task show` names it, its default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change what is named, and nothing else. A list that is named is replaced as a whole."""
    for field in (re.sub("[ -]", "_", text) for text in unset or ()):
        if field not in Task.model_fields | Policy.model_fields:
            raise InputError(f'--unset: a task has no "{field}"; see `adaptms task show {name}`')
        (policy if field in Policy.model_fields else definition)[field] = None
    if not (definition or policy):
        raise InputError("name what to change, such as --approval manual")
    with connect(ctx, writes=True) as client:
        if definition.get("classes"):
            stored = client.get(task_path(client, name), TaskStanding).task
            definition = with_classes(definition, stored.label)
        body = {"task": definition, "policy": policy}
        found = client.post(f"{task_path(client, name)}/edit", body, Defined)
    return emit([found]) if as_json else _print_defined(found)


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


def _fitness(found: TaskStanding) -> str:
    if found.model_id is None:
        return "That is enough for a model: `adaptms models` will show how good it is."
    return f"Its model {AT_CHANCE}." if found.at_chance else "It is ready."


def _print_defined(found: Defined) -> None:
    if found.changes:
        say(f'Task "{found.name}" is changed:')
        print_differences(found.changes)
    elif found.existed:
        say(f'Task "{found.name}" was so defined already.')
    counts = ", ".join(f"{count} {label}" for label, count in found.reference.items())
    state = f"It {found.lacks}." if found.lacks else _fitness(found)
    say(f'Task "{found.name}" has a reference of {counts}. {state}')
    if found.task.numeric and found.stray_labels:
        strays = ", ".join(f'"{label}" ({count})' for label, count in found.stray_labels.items())
        say(f"Labels that are no number, or out of bounds, are not learnt from: {strays}.")
    if found.policy.approval == "manual":
        say("Approval is manual: no model is used until it is approved (`adaptms proposals`).")
    if found.policy.release != "automatic":
        say("Its results are preliminary until they are released (`adaptms release`).")


def task_row(found: TaskStanding) -> dict[str, object]:
    """A task as a row of a table."""
    version = found.model_version
    return {
        "task": found.name,
        "label": found.task.label,
        "reference": found.reference,
        "method": found.task.method,
        "model": version and f"v{version}{' (held)' if found.held else ''}",
        "warning": f"its model {AT_CHANCE}" if found.at_chance else None,
        "to approve": found.proposals or None,
        "labels that are no number"
        if found.task.numeric
        else "labels of no class": found.stray_labels,
        "lacks": found.lacks,
    }
