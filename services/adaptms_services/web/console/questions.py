"""Try a question on the stored cohort, and make it a task."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel

from adaptms.domain.errors import AdaptmsError, InputError
from adaptms_services.answers.questions import Question, Trial
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, TheHub
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.start import MOST_VALUES, lines, start_task

router = APIRouter(prefix="/start/question")


class QuestionForm(BaseModel):
    label: str = ""
    classes: str = ""  # one a line, as are the filters
    where: str = ""
    numeric: bool = False
    match: list[str] = []
    sample: str = ""
    name: str = ""  # of the task to be

    def question(self) -> Question:
        classes = () if self.numeric else lines(self.classes)
        if not (self.numeric or 2 <= len(classes) <= 50):
            raise InputError("write two or more classes, one on each line, the control first")
        return Question(
            label=self.label,
            classes=classes,
            where=lines(self.where),
            settings={"match": self.match, "numeric": self.numeric},
            sample=self.sample.strip() or None,
        )


@router.get("")
def try_question(
    _: Admin, request: Request, hub: TheHub, form: Annotated[QuestionForm, Query()]
) -> Response:
    """It changes nothing, so it has an address that can be kept and reloaded."""
    try:
        trial = hub.questions.ask(form.question()) if form.label else None
    except AdaptmsError as error:
        return _page(request, hub, form, problem=str(error))
    return _page(request, hub, form, trial)


@router.post("")
def define(
    actor: Admin,
    request: Request,
    hub: TheHub,
    decision: Deciding,
    form: Annotated[QuestionForm, Form()],
) -> Response:
    try:
        return start_task(hub, decision, form.name, form.question().task(), actor)
    except InputError as error:
        return _page(request, hub, form, problem=str(error), naming=True)


def _page(
    request: Request,
    hub: Hub,
    form: QuestionForm,
    trial: Trial | None = None,
    problem: str | None = None,
    naming: bool = False,
) -> Response:
    columns = hub.browsing.columns(MOST_VALUES)
    return page(
        request, "question", 400 if problem else 200, form=form, trial=trial, problem=problem,
        naming=naming, most=MOST_VALUES,
        columns={name: list(values) for name, values in sorted(columns.items()) if len(values) > 1},
    )  # fmt: skip
