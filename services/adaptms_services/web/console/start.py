"""Getting started: read files, store them, define a task, and see a first result."""

import re
from collections.abc import Collection
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Request, Response
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from adaptms.domain.errors import InputError, explain
from adaptms.domain.expressions import read_filters
from adaptms.domain.names import category, number
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Json
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, Submitter, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding, Decision
from adaptms_services.web.console.reading import Review, review
from adaptms_services.web.console.rendering import page, url
from adaptms_services.web.uploads import hold_back, receive_files

router = APIRouter(prefix="/start")

_SHOWN = 20  # samples
_WAIT_SECONDS = 5  # for results, before a page is shown without them
MOST_VALUES = 20  # a column with more is a number or a name, not a label
_NOT_LABELS = {"subject", "collected_at", "plex", "channel", "is_reference", "file", "read_from"}
_LABEL = re.compile(r"diagnos|disease|class|group|condition|label|outcome|stat(e|us)")
_WELL = r"(?<![a-z])(controls?|ctrl|healthy|normal|baseline|negative|hc)(?![a-z])"
_DENIED = r"(non?|not|none|0)(?![a-z0-9.])"


class TaskForm(NamedTuple):
    name: str
    control: str
    classes: list[str]
    match: list[str]
    where: str = ""
    problem: str | None = None
    unit: str = ""
    minimum: str = ""
    maximum: str = ""


@router.get("")
def start(_: Submitter, request: Request, hub: TheHub) -> Response:
    return _upload_page(request, hub, Review())


@router.post("")
async def upload(actor: Submitter, request: Request, hub: TheHub) -> Response:
    """Show how files would be read or, if asked, store them.

    The browser sends them again for that, so nothing is kept of files that are never confirmed.
    """
    hold_back(request)
    async with receive_files(request) as form:
        found = await run_in_threadpool(review, hub, form, actor)
    return await run_in_threadpool(_upload_page, request, hub, found)


@router.get("/task")
def task_form(
    _: Admin, request: Request, hub: TheHub, label: str = "", numeric: bool = False
) -> Response:
    return _task_page(request, hub, label, None, numeric)


@router.post("/task")
def define(
    actor: Admin,
    request: Request,
    hub: TheHub,
    decision: Deciding,
    label: Annotated[str, Form()],
    name: Annotated[str, Form()] = "",
    control: Annotated[str, Form()] = "",
    classes: Annotated[list[str] | None, Form()] = None,
    match: Annotated[list[str] | None, Form()] = None,
    numeric: Annotated[bool, Form()] = False,
    unit: Annotated[str, Form()] = "",
    minimum: Annotated[str, Form()] = "",
    maximum: Annotated[str, Form()] = "",
    where: Annotated[str, Form()] = "",
) -> Response:
    """Define a task, build its first model, and go to its first results."""
    name, cases = name.strip(), [case for case in classes or () if case != control]
    try:
        if not (numeric or (control and cases)):
            raise InputError("choose a control, and at least one other class to tell it from")
        fields: Json = {"label": label, "match": match or [], "where": read_filters(lines(where))}
        if numeric:
            fields["numeric"] = {
                "unit": unit,
                "minimum": minimum or None,
                "maximum": maximum or None,
            }
        else:
            fields["classes"] = [control, *cases]
        return start_task(hub, decision, name, Task.model_validate(fields | {"name": "new"}), actor)
    except (InputError, ValidationError) as error:
        problem = explain(error) if isinstance(error, ValidationError) else str(error)
        sent = TaskForm(
            name, control, classes or [], match or [], where, problem, unit, minimum, maximum
        )
        return _task_page(request, hub, label, sent, numeric)


def start_task(hub: Hub, decision: Decision, name: str, task: Task, actor: str) -> Response:
    """Define it under a new name, build its first model, and go to its first results."""
    try:
        task = Task.model_validate(task.model_dump() | {"name": (name := name.strip())})
    except ValidationError:
        problem = f'"{name}" cannot name a task: use letters, digits, dots and hyphens'
        raise InputError(problem) from None
    with decision.on(f"task {name}"):
        if name in (record.name for record in hub.tasks.records()):
            raise InputError(f'there is a task "{name}" already: give this one another name')
        hub.tasks.define(task, Policy.model_validate({}), actor)
        hub.models.refresh(name, actor)
        hub.wait(hub.browsing.newest(_SHOWN, task.label), _WAIT_SECONDS)
        return decision.done(url("/start/result", task=name), f'Defined the task "{name}".')


def lines(text: str) -> tuple[str, ...]:
    """Those of a text area that have anything on them."""
    return tuple(filter(None, map(str.strip, text.splitlines())))


@router.get("/result")
def first_result(_: Viewer, request: Request, hub: TheHub, task: str) -> Response:
    record = hub.tasks.record(task)
    rows = hub.browsing.rows(hub.browsing.newest(_SHOWN, record.task.label))
    about = None if record.model else hub.tasks.standing(task)
    return page(request, "first_result", record=record, about=about, rows=rows)


def _upload_page(request: Request, hub: Hub, found: Review) -> Response:
    if shown := found.stored.samples[:_SHOWN] if found.stored else []:
        hub.wait(shown, _WAIT_SECONDS)
    return page(
        request, "start", 400 if found.problem else 200, review=found, samples=hub.samples.count(),
        rows=hub.browsing.rows(shown), tasks=[record.name for record in hub.tasks.records()],
    )  # fmt: skip


def _looks_like_control(value: str) -> int:
    """By whole words: "abnormal" and "not healthy" do not, and "no pharyngitis" does."""
    is_well, is_denied = re.search(_WELL, category(value)), re.match(_DENIED, category(value))
    return (-1 if is_denied else 2) if is_well else bool(is_denied)


def _are_numbers(values: Collection[str]) -> bool:
    """Mostly: a column of scores may have its "n.d.", and one of two values is two classes."""
    return sum(number(value) is not None for value in values) > max(2, len(values) / 2)


def _task_page(
    request: Request, hub: Hub, label: str, sent: TaskForm | None, numeric: bool
) -> Response:
    """The columns that could be a label, and the form as it was sent or with suggestions."""
    columns = hub.browsing.columns(MOST_VALUES)
    labels = {
        column: values
        for column, values in sorted(columns.items(), key=lambda item: not _LABEL.search(item[0]))
        if 2 <= len(values) <= MOST_VALUES and column not in _NOT_LABELS
    }
    numbers = [c for c, values in columns.items() if c not in _NOT_LABELS and _are_numbers(values)]
    if not (numeric := numeric and label in numbers) and label not in labels:
        label, numeric = next(iter([*labels, *numbers]), ""), not labels
    values, enough = labels.get(label, {}), Task.model_fields["min_per_class"].default
    form = sent or TaskForm(
        name=re.sub(r"\W+", "-", label).strip("-")[:64],
        control=max(values, key=_looks_like_control, default=""),
        classes=[value for value, n in values.items() if n.subjects >= enough],
        match=[],
    )
    return page(
        request, "define", 400 if sent else 200, form=form, labels=labels, label=label,
        numbers=numbers, numeric=numeric,
        covariates=[c for c in columns if c not in {label, *_NOT_LABELS}], enough=enough,
        samples=hub.samples.count(), tasks=hub.tasks.records(),
    )  # fmt: skip
