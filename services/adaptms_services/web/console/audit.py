"""Audit: the ledger, verification, exports, and who has access."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.events import Kind, Role
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding
from adaptms_services.web.console.rendering import page

router = APIRouter(prefix="/audit")

_PAGE = 50

Before = Annotated[int | None, Query(ge=1, lt=2**63)]
AnyKind = Kind | Literal[""]
Name = Annotated[str, Form()]


@router.get("/ledger")
def ledger(
    _: Viewer, request: Request, hub: TheHub, q: str = "", kind: AnyKind = "", before: Before = None
) -> Response:
    """A number also finds the entry that has it, which then comes first."""
    found = hub.audit.search(text := q.strip(), [kind] if kind else [], before, _PAGE)
    entries = found.items
    if not before and text.isdecimal() and len(text) < 19:
        own = [
            e for e in hub.audit.search(cursor=int(text) + 1, limit=1).items if e.seq == int(text)
        ]
        entries = [*own, *(entry for entry in entries if entry not in own)]
    return page(
        request, "ledger", entries=entries, before=before, older=found.next,
        query={"q": q, "kind": kind}, kinds=sorted(Kind), state_of=hub.results.state,
    )  # fmt: skip


@router.get("/export")
def export(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "export", tasks=hub.browsing.tasks_ever(), head=hub.audit.head())


@router.post("/verify")
def verify(_: Viewer, hub: TheHub, decision: Deciding) -> Response:
    with decision.on():
        return decision.done("/audit/export", hub.audit.verify())


@router.get("/bundle")
def bundle(
    _: Admin, request: Request, hub: TheHub, of: Literal["sample", "subject", "task"], name: str
) -> Response:
    """What a bundle would hold: it carries other people's values out of the hub."""
    name = name.strip()
    samples = hub.samples.named([name] * (of == "sample"), [name] * (of == "subject"))
    seqs = hub.audit.choose((), samples, name if of == "task" else None)
    return page(request, "bundle", of=of, name=name, results=len(seqs or ()))


@router.get("/access")
def access(_: Admin, request: Request, hub: TheHub) -> Response:
    return page(request, "access", tokens=hub.tokens.in_force(), roles=get_args(Role))


@router.post("/access/add")
def add_token(
    actor: Admin, hub: TheHub, decision: Deciding, name: Name, role: Annotated[Role, Form()]
) -> Response:
    with decision.on():
        new = hub.tokens.add(name.strip(), role, actor)
        said = f"{new.name} can now sign in as {new.role}. The token is shown only once."
        return decision.done("/audit/access", said, secret=new.token)


@router.post("/access/revoke")
def revoke_token(actor: Admin, hub: TheHub, decision: Deciding, name: Name) -> Response:
    with decision.on("access", lambda: [t for t in hub.tokens.in_force() if t.name == name]):
        hub.tokens.revoke(name, actor)
        return decision.done("/audit/access", f"{name} is signed out, and cannot sign in again.")
