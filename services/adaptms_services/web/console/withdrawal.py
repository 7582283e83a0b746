"""Withdraw a subject or a sample, and erase their values."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from adaptms_services.answers.browsing import SampleRow
from adaptms_services.app.audit import OUT_OF_REACH
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, TheHub
from adaptms_services.web.console.deciding import Deciding, Reason
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.wording import counted

router = APIRouter(prefix="/samples/withdraw")

Whom = Literal["sample", "subject"]


@router.get("")
def preview(_: Admin, request: Request, hub: TheHub, of: Whom, id: str) -> Response:
    rows = hub.browsing.rows(hub.samples.named(*_named(of, id)))
    return page(
        request, "withdraw", of=of, id=id, rows=rows, shown=_shown(rows), out_of_reach=OUT_OF_REACH,
        rebuilt=hub.browsing.learnt_by([row.sample_id for row in rows]),
        tasks=[record.name for record in hub.tasks.records()],
    )  # fmt: skip


@router.post("")
def withdraw(
    actor: Admin,
    hub: TheHub,
    decision: Deciding,
    of: Annotated[Whom, Form()],
    id: Annotated[str, Form()],
    reason: Reason,
    erase: Annotated[bool, Form()] = False,
) -> Response:
    """What it says names no subject, as it outlasts the erasure."""
    with decision.on("withdrawal", lambda: _now(hub, of, id)):
        done = hub.audit.withdraw(*_named(of, id), reason, actor, erase=erase)
        said = (
            f"{'Erased' if erase else 'Withdrew'} {counted(len(done.samples), 'sample')}. "
            f"{counted(done.result_count, 'result')} had been scored with their help."
        )
        return decision.done("/samples", said)


def _named(of: Whom, name: str) -> tuple[list[str], list[str]]:
    return ([name], []) if of == "sample" else ([], [name])


def _now(hub: Hub, of: Whom, name: str) -> list[tuple[str, bool]]:
    return _shown(hub.browsing.rows(hub.samples.named(*_named(of, name))))


def _shown(rows: list[SampleRow]) -> list[tuple[str, bool]]:
    return [(row.sample_id, row.withdrawn) for row in rows]
