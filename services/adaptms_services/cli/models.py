"""`refresh`, `models`, `promote`, `rollback` and `rescore`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from adaptms.domain.errors import AdaptmsError, ConflictError, InputError, NotFoundError
from adaptms.domain.events import Kind
from adaptms_services.answers.control import Impact
from adaptms_services.answers.results import Rescored
from adaptms_services.answers.tasks import (
    Comparison,
    ModelVersion,
    Overridden,
    Refreshed,
    TaskStanding,
)
from adaptms_services.cli.context import connect, segment, task_path, task_paths
from adaptms_services.cli.entries import decided
from adaptms_services.cli.options import AsJson, OfTask, Reason, Samples, TaskName, group
from adaptms_services.cli.output import emit, fields, say, table, when
from adaptms_services.cli.proposals import print_impact
from adaptms_services.cli.tasks import AT_CHANCE
from adaptms_services.client import Client

Version = Annotated[
    str | None, typer.Argument(metavar="VERSION", help="A number, or the start of a model's id.")
]

models = group("List, show and compare a task's versions.", "list")

_OUTCOMES = {
    "not_ready": "is not ready",
    "unchanged": "needs no new version",
    "refresh_failed": "could not be refreshed",
}


def refresh(ctx: typer.Context, task: TaskName = None, as_json: AsJson = False) -> None:
    """Build and gate a new model for each task whose reference has changed, and wait."""
    with connect(ctx, writes=True) as client:
        reports = [client.post(f"{p}/refresh", None, Refreshed) for p in task_paths(client, task)]
        in_use = (f"{task_path(client, r.task)}/models/{r.model_id}" for r in reports if r.model_id)
        useless = {m.task for path in in_use if (m := client.get(path, ModelVersion)).at_chance}
    if as_json:
        emit(reports)
    elif not reports:
        say("No tasks yet: define one with `adaptms task add`.")
    for report in [] if as_json else reports:
        new = f"has a new version {report.candidate_version}, {report.outcome}"
        fate = _OUTCOMES.get(report.outcome, new)
        chance = f": it {AT_CHANCE}" * (report.task in useless)
        used = f" Version {report.model_version} is in use{chance}." * bool(report.model_version)
        say(f'"{report.task}" {fate}: {report.reason.rstrip(".")}.{used}')
        if report.outcome == "proposed":
            say("See what it would change with `adaptms proposals`.")
        if report.suspects and report.outcome != "unchanged":
            say("These samples look mislabelled:")
            table(
                {"sample": s.sample_id, "label": s.label, "looks like": s.looks_like}
                | {"probability": s.probability, "batch": s.batch}
                for s in report.suspects
            )
    if failed := [report for report in reports if report.outcome == "refresh_failed"]:
        raise AdaptmsError("; ".join(f'"{r.task}": {r.reason}' for r in failed))


@models.command("list")
def list_models(ctx: typer.Context, task: TaskName = None, as_json: AsJson = False) -> None:
    """List every version, with its size, its cross-validated accuracy, and its fate."""
    with connect(ctx) as client:
        found = [m for path in task_paths(client, task) for m in _versions(client, path)]
    rows = (model.model_dump(mode="json", exclude={"features"}) for model in found)
    return emit(rows) if as_json else table(map(_model_row, found), "No models yet.")


@models.command()
def show(
    ctx: typer.Context, task: TaskName = None, version: Version = None, as_json: AsJson = False
) -> None:
    """Show a version (by default the one in use): recipe, metrics, decisions and features."""
    with connect(ctx) as client:
        path = task_path(client, task)
        if not (version := version or client.get(path, TaskStanding).model_id):
            raise NotFoundError("the task has no model in use: see `adaptms task list`")
        found = client.get(f"{path}/models/{segment(version, 'model')}", ModelVersion)
    if as_json:
        return emit([found])
    fields(
        dict(found) | {"decisions": None, "features": None, "sites": [s.words for s in found.sites]}
    )
    say()
    table({"at": when(made.at), "decision": decided(made)} for made in found.decisions)
    say()
    return table(found.features)


@models.command()
def compare(
    ctx: typer.Context,
    task: TaskName = None,
    before: Annotated[str | None, typer.Argument(metavar="BEFORE")] = None,
    after: Annotated[str | None, typer.Argument(metavar="AFTER")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two versions (by default the last two): features in and out, stability, metrics."""
    with connect(ctx) as client:
        path = task_path(client, task)
        last = 0 if after else len(_versions(client, path))
        if not before and last < 2:
            raise InputError(f"there is nothing to compare: the task has {last} of 2 versions")
        pair = {"before": before or last - 1, "after": after or last}
        found = client.get(f"{path}/compare", Comparison, **pair)
    if as_json:
        return emit([found])
    features = found.features
    say(f'"{found.task}", from version {found.before} to version {found.after}')
    changes = {"samples": found.samples}, found.per_class, found.metrics, found.recipe
    table(
        {"of": name, **dict(change)}
        for part in changes
        for name, change in part.items()
        if any(v is not None for _, v in change)
    )
    say()
    overlaps = {"overlap": features.overlap, "stable overlap": features.stable_overlap}
    fields({"features kept": len(features.kept), **overlaps})
    say()
    ways = {"added": features.added, "removed": features.removed}
    moved = [{"change": way, **dict(feature)} for way in ways for feature in ways[way]]
    return table(moved, "No feature came or went.")


def promote(
    ctx: typer.Context,
    task: TaskName = None,
    version: Version = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Put a version to use (by default the last candidate), whatever the gate said."""
    with connect(ctx) as client:
        path = task_path(client, task)
        if client.get(path, TaskStanding).policy.approval == "manual":
            version = _shown_first(client, path, version, quietly=as_json)
    _decide(ctx, task, "promote", as_json, version=version, reason=reason)


def rollback(
    ctx: typer.Context,
    task: TaskName = None,
    version: Version = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let refreshes promote again.")] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Go back (by default to the version in use before), and hold there until it is lifted."""
    if lift and version:
        raise InputError("--lift takes no version; to choose one and lift, use `adaptms promote`")
    _decide(ctx, task, "lift-hold" if lift else "rollback", as_json, version=version, reason=reason)


def rescore(
    ctx: typer.Context,
    name: TaskName = None,
    task: OfTask = None,
    sample: Samples = None,
    as_json: AsJson = False,
) -> None:
    """Bring results up to the models in use, whatever the policy, and retry those that failed."""
    with connect(ctx, writes=True) as client:
        body = {"task": name or task, "samples": sample, "wait": True}
        found = client.post("/api/rescore", body, Rescored)
    if as_json:
        emit([found])
    else:
        say(f"New results: {found.issued:,}.{' All are up to date.' * (not found.pending)}")
    if found.pending:
        raise AdaptmsError(f"{found.pending:,} samples wait for a scorer: the hub has none")


def _shown_first(client: Client, path: str, version: str | None, *, quietly: bool) -> str | None:
    """Under manual approval: print which calls a version changes, and return the one meant."""
    waiting = [str(one.version) for one in _versions(client, path) if one.status == "proposed"]
    version = version or (waiting[-1] if waiting else None)
    if version and not quietly:
        with suppress(ConflictError):  # it has yet to be rebuilt without a withdrawn sample
            print_impact(client.get(f"{path}/models/{segment(version, 'model')}/impact", Impact))
    return version


def _versions(client: Client, path: str) -> list[ModelVersion]:
    return client.get(f"{path}/models", list[ModelVersion])


def _model_row(model: ModelVersion) -> dict[str, object]:
    return {
        "task": model.task,
        "version": model.version,
        "rebuilt from": model.rebuilt_from,
        "id": model.model_id[:12],
        "built": when(model.built_at),
        "status": model.status,
        "samples": model.samples,
        "features": model.feature_count,
        "auc": model.metrics.auc,
        **{name: getattr(model.metrics, name) for name in ("spearman", "mean_error", "coverage")},
        "at chance": model.at_chance or None,
        "brier": model.metrics.brier,
        "last decision": [decided(made) for made in model.decisions[-1:]],
    }


def _decide(ctx: typer.Context, task: str | None, action: str, as_json: bool, **body: Any) -> None:
    with connect(ctx, writes=True) as client:
        found = client.post(f"{task_path(client, task)}/{action}", body, Overridden)
    if as_json:
        return emit([found])
    if found.outcome is Kind.HOLD_LIFTED:
        return say(f'The hold on "{found.task}" is lifted: a refresh may promote again.')
    origin = found.rebuilt_from
    rebuilt = f", rebuilt from version {origin} without withdrawn samples" if origin else ""
    held = f" It is held there until `adaptms rollback {found.task} --lift`." * found.held
    return say(f'"{found.task}" now uses version {found.model_version}{rebuilt}.{held}')
