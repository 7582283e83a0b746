"""The list of samples, a sample with its what-if and its verification, and a subject."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.errors import AdaptmsError
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.listing import Listed, filter_form
from adaptms_services.web.console.rendering import page, url
from adaptms_services.web.console.sample_view import WhatIf, sample_view
from adaptms_services.web.console.subject_view import subject_view

router = APIRouter()

_PAGE = 50
_NO_LIMITS: dict[str, object] = {"calipers": {}, "cohort_floor": None}

SampleId = Annotated[str, Query(alias="id")]


@router.get("/samples")
def samples(
    _: Viewer,
    request: Request,
    hub: TheHub,
    filters: Listed,
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    found = hub.browsing.search(filters, number, _PAGE)
    return page(request, "samples", found=found, **filter_form(hub, filters))


@router.get("/sample")
def sample(
    actor: Viewer, request: Request, hub: TheHub, name: SampleId, task: str = ""
) -> Response:
    return page(request, "sample", view=sample_view(hub, name, task, actor))


@router.get("/sample/what-if")
def try_another_cohort(
    actor: Viewer,
    request: Request,
    hub: TheHub,
    name: SampleId,
    task: str,
    match: Annotated[list[str] | None, Query()] = None,
    exact: Annotated[list[str] | None, Query()] = None,
    size: Annotated[int | Literal[""], Query()] = "",
) -> Response:
    """The form is all that the what-if matches by, so the task's own limits are left behind."""
    asked, trial, problem = WhatIf(match or [], exact or [], size or None), None, None
    try:
        trial = hub.previews.what_if(name, task, asked._asdict() | _NO_LIMITS)
    except AdaptmsError as error:
        problem = str(error)
    view = sample_view(hub, name, task, actor)._replace(what_if=asked)
    return page(request, "sample", view=view, trial=trial, problem=problem)


@router.post("/sample/verify")
def verify_sample(
    _: Viewer,
    hub: TheHub,
    decision: Deciding,
    id: Annotated[str, Form()],
    task: Annotated[str, Form()] = "",
) -> Response:
    """Check the sample's results against the ledger, and compute each again."""
    with decision.on():
        findings = hub.audit.verify(hub.results.choose(hub.samples.named([id]), superseded=True))
        return decision.done(url("/sample", id=id, task=task), findings)


@router.get("/subject")
def subject(
    _: Viewer, request: Request, hub: TheHub, name: SampleId, day_column: str = ""
) -> Response:
    return page(request, "subject", view=subject_view(hub, name, day_column=day_column))
