"""Edit a task: a form of every setting, what the edit would change, and then saving it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, get_args

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from adaptms.domain.conditions import Condition
from adaptms.domain.errors import AdaptmsError, InputError, explain
from adaptms.domain.expressions import read_classes
from adaptms.domain.records import TaskRecord
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Json
from adaptms_services.web.access import Admin, TheHub
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.start import lines

router = APIRouter(prefix="/tasks/{name}/edit")

_SIGNS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}


class Setting(NamedTuple):
    name: str
    help: str
    shape: Literal["word", "lines", "pairs"] = "word"  # pairs: a KEY=VALUE on each line

    @property
    def choices(self) -> list[str]:
        """Empty if any text will do."""
        about = (Task.model_fields | Policy.model_fields)[self.name]
        if about.annotation is bool:
            return ["false", "true"]
        return [choice for choice in get_args(about.annotation) if isinstance(choice, str)]


SETTINGS = {
    "The question": (
        Setting("label", "The column that holds the answer."),
        Setting("classes", "One on each line, the control first.", "lines"),
        Setting("where", "Filters, one on each line, such as age>60.", "lines"),
        Setting("numeric", "In place of classes: unit=, minimum= and maximum=.", "pairs"),
    ),
    "Control": (
        Setting("approval", "Manual: a new model, definition or calibration waits for an admin."),
        Setting("release", "Manual: results wait for a releaser; second person: not the sender."),
        Setting("rescore", "Which samples a new model scores again."),
        Setting("every_seconds", "Between refreshes."),
        Setting("cron", "In place of that: five fields, in UTC."),
        Setting("min_new_labels", "For a scheduled refresh. Empty: 2% of the reference."),
    ),
    "Calls": (
        Setting("alpha", "The error rate aimed for in each class."),
        Setting("prevalence", "CLASS=SHARE on each line. Empty: all equally likely.", "pairs"),
        Setting("min_per_class", "Subjects that each class needs."),
        Setting("after", "Only where another task makes a call: task= and call=.", "pairs"),
        Setting("horizon", "For a prognosis: column= and time=.", "pairs"),
    ),
    "Matching": (
        Setting("match", "Columns to be nearest in, one on each line.", "lines"),
        Setting("exact", "Columns to be the same in.", "lines"),
        Setting("calipers", "COLUMN=WIDTH on each line.", "pairs"),
        Setting("cohort_size", "Matched samples per class."),
        Setting("cohort_floor", "Matching widens below this many per class."),
        Setting("reselect", "Choose the features again in each cohort."),
    ),
    "Method": (
        Setting("method", "Paper: as published."),
        Setting("top", "Proteins chosen per subset."),
        Setting("selector", "How they are ranked."),
        Setting("classifier", "Linear, logistic, forest, xgboost, or a registered name."),
        Setting("panel", "Given proteins, one on each line, in place of choosing.", "lines"),
        Setting("covariates", "Clinical columns to use as features.", "lines"),
        Setting("max_reference", "The most samples that a model learns from."),
    ),
}
_ALL = [setting for group in SETTINGS.values() for setting in group]


@router.get("")
def edit_form(_: Admin, request: Request, hub: TheHub, name: str) -> Response:
    """With fields in its query, it also shows what they would change."""
    record, sent = hub.tasks.record(name), request.query_params
    # Only what was typed over counts, so that an old form sets nothing back.
    typed = {
        s.name: sent[s.name]
        for s in _ALL
        if s.name in sent and (was := sent.get(f"was_{s.name}")) != sent[s.name]
        if was is None or lines(was) != lines(sent[s.name])
    }
    foreseen, problem = None, None
    try:
        foreseen = hub.tasks.foresee(name, *_edits(record, typed)) if sent else None
    except (AdaptmsError, ValidationError) as error:
        problem = explain(error) if isinstance(error, ValidationError) else str(error)
    return page(
        request, "edit", 400 if problem else 200, record=record, settings=SETTINGS,
        texts=_texts(record), typed=typed, foreseen=foreseen, problem=problem,
    )  # fmt: skip


@router.post("")
async def save(
    actor: Admin, request: Request, hub: TheHub, decision: Deciding, name: str
) -> Response:
    typed = {field: str(text) for field, text in (await request.form()).items()}

    def act() -> Response:
        with decision.on("tasks", lambda: hub.tasks.record(name)):
            before = hub.tasks.record(name)
            after = hub.tasks.edit(name, *_edits(before, typed), actor)
            note = " A model is built for it as soon as its samples allow." * (
                after.task != before.task
            )
            return decision.done(f"/tasks/{name}", f"Saved.{note}")

    return await run_in_threadpool(act)


def _edits(record: TaskRecord, typed: Mapping[str, str]) -> tuple[Json, Json]:
    """Of the task, and of its policy."""
    values = {s.name: _value(s, typed[s.name]) for s in _ALL if s.name in typed}
    if "classes" in values:
        label = values.get("label") or record.task.label
        values["classes"], values["class_values"] = read_classes(label, values["classes"] or ())
    policy = {name: values.pop(name) for name in list(values) if name in Policy.model_fields}
    return values, policy


def _value(setting: Setting, text: str) -> Any:
    """None, for an empty field, is the default."""
    if setting.shape != "pairs":
        return (text.strip() if setting.shape == "word" else list(lines(text))) or None
    if bare := [line for line in lines(text) if "=" not in line]:
        raise InputError(f'{setting.name}: write "{bare[0]}" as KEY=VALUE')
    pairs = (line.rpartition("=") for line in lines(text))
    return {key.strip(): value.strip() for key, _, value in pairs} or None


def _texts(record: TaskRecord) -> dict[str, str]:
    """Each setting, as it would be typed."""
    task = record.task
    values = task.model_dump(mode="json") | record.policy.model_dump(mode="json")
    values["where"] = [text for pair in task.where.items() for text in _expressions(*pair)]
    values["classes"] = [
        f"{name}: {next(_expressions(task.label, own))}"
        if (own := task.class_values.get(name))
        else name
        for name in task.classes
    ]
    return {setting.name: _text(values[setting.name]) for setting in _ALL}


def _text(value: object) -> str:
    match value:
        case dict():
            return "\n".join(f"{key}={_text(own)}" for key, own in value.items() if own is not None)
        case list():
            return "\n".join(value)
        case bool() | float():
            return str(value).lower().removesuffix(".0")
    return "" if value is None else str(value)


def _expressions(column: str, wanted: str | Condition) -> Iterator[str]:
    condition = Condition.of(wanted)
    bounds = [f"{_SIGNS[name]}{_text(bound)}" for name, bound in condition.bounds.items()]
    if len(bounds) == 2:
        (sign, low), _ = condition.bounds.items()
        yield f"{_text(low)}{_SIGNS[sign].replace('>', '<')}{column}{bounds[1]}"
    elif bounds:
        yield column + bounds[0]
    for word, values in (("in", condition.one_of), ("not in", condition.none_of)):
        if values:
            yield f"{column} {word} " + ",".join(v if v.isalnum() else f'"{v}"' for v in values)
