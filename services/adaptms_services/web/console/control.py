"""Where people sign: changed calls, results to release, and proposals."""

import math
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.change import CHANGES, Change
from adaptms.domain.errors import InputError
from adaptms.domain.records import TaskRecord
from adaptms.domain.result import rank_of
from adaptms_services.answers.browsing import Filters
from adaptms_services.answers.control import Waiting
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, Releaser, Submitter, TheHub, Viewer
from adaptms_services.web.api.control import Entry
from adaptms_services.web.console.deciding import Deciding, Note, Reason, stale
from adaptms_services.web.console.listing import Listed, filter_form
from adaptms_services.web.console.rendering import page, url
from adaptms_services.web.console.wording import counted, words

router = APIRouter(prefix="/audit")

_CHANGES, _RESULTS = 50, 500  # on a page; a day's runs are released at once

Cursor = Annotated[int | None, Query(ge=1, lt=2**62)]


@router.get("")
def changes(
    _: Viewer,
    request: Request,
    hub: TheHub,
    filters: Listed,
    change: Change | Literal[""] = "",
    before: Cursor = None,
) -> Response:
    """Changed calls that nobody has acknowledged."""
    task, samples = filters.task, _of_column(hub, filters)
    return page(
        request,
        "changes",
        found=hub.reviews.page(
            before, _CHANGES, task=task, sample_ids=samples, change=change or None
        ),
        promotions=hub.reviews.promotions(task, 5),
        before=before,
        change=change,
        kinds=[(kind, words(kind)) for kind in CHANGES],
        **filter_form(hub, filters),
    )


@router.post("/acknowledge")
def acknowledge(
    actor: Submitter,
    hub: TheHub,
    decision: Deciding,
    seq: Annotated[list[int] | None, Form(max_length=_CHANGES)] = None,
    note: Note = "",
) -> Response:
    if not seq:
        raise InputError("tick the changed calls that you have reviewed")
    with decision.on("review"):
        if not hub.reviews.are_open(seq):
            raise stale()
        hub.reviews.acknowledge(seq, note, actor)
        return decision.done("/audit", f"Acknowledged {counted(len(seq), 'changed call')}.")


@router.get("/release")
def waiting(
    actor: Viewer, request: Request, hub: TheHub, filters: Listed, after: Cursor = None
) -> Response:
    """The oldest come first onto a page, which is then sorted as asked."""
    found = hub.releases.waiting(actor, filters.task, _of_column(hub, filters), after, _RESULTS)

    def place(one: Waiting) -> float:
        if (rank := rank_of(one.probabilities, one.estimate)) is None:
            return math.inf
        return -rank if filters.sort == "highest" else rank

    items = sorted(found.items, key=lambda w: (w.task, place(w))) if filters.sort else found.items
    return page(request, "release", found=found, items=items, **filter_form(hub, filters))


@router.post("/release")
def release(
    actor: Releaser,
    hub: TheHub,
    decision: Deciding,
    result: Annotated[list[str] | None, Form(max_length=_RESULTS)] = None,
    note: Note = "",
    back: Annotated[Literal["", "sample"], Form()] = "",
) -> Response:
    """Results are named by id, and one that has been released, held or re-scored is refused."""
    if not result:
        raise InputError("tick the results that you release")
    with decision.on():
        done = hub.releases.release(result, note, actor)
        refused = [f'"{one.sample_id}": {one.refused}' for one in done if one.refused]
        said = f"Released {counted(len(done) - len(refused), 'result')}."
        if refused:
            return decision.done("/audit/release", f"{said} Not {'; '.join(refused)}.", "warn")
        own = url("/sample", id=done[0].sample_id, task=done[0].task)
        return decision.done(own if back else "/audit/release", said)


@router.post("/amend")
def amend(
    actor: Releaser, hub: TheHub, decision: Deciding, result: Annotated[str, Form()], reason: Reason
) -> Response:
    with decision.on():
        done = hub.releases.amend(result, reason, actor)
        own = url("/sample", id=done.sample_id, task=done.task)
        return decision.done(own, "Amended: the newer result now stands.")


@router.get("/proposals")
def proposals(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "proposals", proposals=hub.proposals.open())


@router.get("/proposals/{number}")
def proposal(_: Viewer, request: Request, hub: TheHub, number: Entry) -> Response:
    record, found = _task_of(hub, number), hub.proposals.preview(number)
    return page(request, "proposal", record=record, found=found, proposal=found.proposal)


@router.post("/proposals/{number}/approve")
def approve(
    actor: Admin,
    hub: TheHub,
    decision: Deciding,
    number: Entry,
    view: Annotated[int, Form()],
    reason: Reason,
) -> Response:
    with decision.on("tasks", lambda: _task_of(hub, number)):
        done = hub.proposals.approve(number, view, reason, actor).proposal
        return decision.done(f"/tasks/{done.task}", f"Approved the proposal to {done.what}.")


@router.post("/proposals/{number}/reject")
def reject(
    actor: Admin, hub: TheHub, decision: Deciding, number: Entry, reason: Reason
) -> Response:
    with decision.on("tasks", lambda: _task_of(hub, number)):
        done = hub.proposals.reject(number, reason, actor).proposal
        return decision.done(f"/tasks/{done.task}", f"Rejected the proposal to {done.what}.")


def _task_of(hub: Hub, proposal: int) -> TaskRecord | None:
    own = (hub.tasks.record(one.task) for one in hub.proposals.open() if one.id == proposal)
    return next(own, None)


def _of_column(hub: Hub, filters: Filters) -> set[str] | None:
    if not filters.column:
        return None
    return set(hub.browsing.matching(Filters(column=filters.column, value=filters.value)))
