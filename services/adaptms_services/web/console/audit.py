"""Audit: changed calls to review, the ledger, verification and exports."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.errors import InputError
from adaptms.domain.events import CallChanged, Kind
from adaptms.domain.outcome import Outcome
from adaptms_services.web.access import Submitter, TheHub, Viewer
from adaptms_services.web.console.rendering import go_to, page

router = APIRouter(prefix="/audit")

_PAGE = 50

Before = Annotated[int | None, Query(ge=1, lt=2**63)]
AnyKind = Kind | Literal[""]


@router.get("")
def changes(_: Viewer, request: Request, hub: TheHub, before: Before = None) -> Response:
    """Changed calls that nobody has acknowledged."""
    found = hub.results.changes(before, _PAGE, acknowledged=False)
    pairs = [
        (Outcome(status=change.previous_status, call=change.previous_call), change)
        for entry in found.items
        if isinstance(change := entry.event(), CallChanged)
    ]
    return page(request, "changes", changes=pairs, before=before, older=found.next)


@router.post("/acknowledge")
def acknowledge(
    actor: Submitter,
    hub: TheHub,
    seq: Annotated[list[int] | None, Form(max_length=_PAGE)] = None,
    note: Annotated[str, Form(max_length=2000)] = "",
) -> Response:
    if not seq:
        raise InputError("tick the changed calls that you have reviewed")
    for one in dict.fromkeys(seq):
        hub.results.acknowledge(one, note.strip(), actor)
    return go_to("/audit")


@router.get("/ledger")
def ledger(
    _: Viewer, request: Request, hub: TheHub, q: str = "", kind: AnyKind = "", before: Before = None
) -> Response:
    found = hub.audit.search(q.strip(), [kind] if kind else [], before, _PAGE)
    query = {"q": q, "kind": kind}
    return page(request, "ledger", found=found, before=before, query=query, kinds=sorted(Kind))


@router.get("/export")
@router.post("/verify")
def export_or_verify(_: Viewer, request: Request, hub: TheHub) -> Response:
    tasks, head = hub.browsing.tasks_ever(), hub.audit.head()
    findings = hub.audit.verify() if request.method == "POST" else None
    return page(request, "export", tasks=tasks, head=head, findings=findings)
