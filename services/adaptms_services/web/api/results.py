"""Results in their present state, and scores that are looked at but not issued."""

from bisect import bisect_right
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from adaptms.domain.errors import InputError
from adaptms.domain.result import Result
from adaptms.domain.types import Json
from adaptms_services.answers.courses import SubjectHistory
from adaptms_services.answers.paging import Page
from adaptms_services.answers.results import Cohort, Preview
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.api.answers import LINES, Cursor, Limit, as_json, as_lines, described
from adaptms_services.web.api.bodies import Body

router = APIRouter(prefix="/api", tags=["results"])

Names = Annotated[tuple[str, ...], Query()]


def samples_named(hub: TheHub, sample: Names = (), subject: Names = ()) -> list[str] | None:
    """These samples and those subjects' samples; None, for all, if none is named."""
    return hub.samples.named(sample, subject) or None


Samples = Annotated[list[str] | None, Depends(samples_named)]


def _selected(
    hub: TheHub,
    samples: Samples,
    task: str | None = None,
    all: Annotated[bool, Query(description="Superseded results too.")] = False,
    as_of: str | None = None,
) -> list[int]:
    return hub.results.choose(samples, task, superseded=all, as_of=as_of)


Selected = Annotated[list[int], Depends(_selected)]


@router.get("/results", response_model=Page[Result])
def list_results(
    _: Viewer,
    hub: TheHub,
    seqs: Selected,
    as_of: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """The result that stands for each sample and task, in order of issue."""
    later = seqs[bisect_right(seqs, cursor or 0) :]
    items = [orjson.Fragment(found.json) for found in hub.results.present(later[:limit], as_of)]
    return as_json({"items": items, "next": later[limit - 1] if len(later) > limit else None})


@router.get("/results.jsonl", response_class=Response, responses=described(Result, LINES))
def all_results(
    _: Viewer, hub: TheHub, seqs: Selected, as_of: str | None = None, details: bool = True
) -> Response:
    """The same as JSON Lines. Without `details`, re-scored ones lack proteins, and are quick."""
    return as_lines(found.json for found in hub.results.present(seqs, as_of, details=details))


@router.get("/results/{result_id}", response_model=Result)
def one_result(_: Viewer, hub: TheHub, result_id: str) -> Response:
    """One result."""
    return as_json(orjson.Fragment(hub.results.find(result_id).json))


@router.get("/results/{result_id}/cohort")
def cohort(_: Viewer, hub: TheHub, result_id: str) -> Cohort:
    """The samples that a result was refitted on, and their values of its main proteins."""
    return hub.previews.cohort(hub.results.find(result_id).parsed())


@router.get("/history/subject")
def subject_history(
    _: Viewer,
    hub: TheHub,
    id: str,
    task: str | None = None,
    version: str | None = None,
    as_of: str | None = None,
    day_column: str | None = None,
) -> SubjectHistory:
    """One subject across visits, each task under one model; by date, or by `day_column`."""
    return hub.courses.subject(id, task, version, as_of, day_column)


class WhatIf(Body):
    """A sample, a task, and other ways to match its cohort."""

    sample: str
    task: str
    matching: Json = Field({}, description="A task's `match`, `exact`, `cohort_size`, and so on.")


@router.post("/what-if")
def what_if(_: Viewer, hub: TheHub, asked: WhatIf) -> Preview:
    """Score a sample against another reference group. No result is issued."""
    if "self" in asked.matching:  # the rest are checked by name where they are used
        raise InputError('"self" is not a way to match')
    return hub.previews.what_if(asked.sample, asked.task, asked.matching)
