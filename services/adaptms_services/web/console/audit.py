"""Audit: the ledger, verification and exports."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from adaptms.domain.events import Kind
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.console.rendering import page

router = APIRouter(prefix="/audit")

_PAGE = 50

Before = Annotated[int | None, Query(ge=1, lt=2**63)]
AnyKind = Kind | Literal[""]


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
