"""What did not arrive cleanly: conflicts, twins, rows without a run, and refusals."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from adaptms.domain.errors import InputError
from adaptms.domain.events import Settlement
from adaptms_services.answers.identity import ConflictShown
from adaptms_services.web.access import Admin, Submitter, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding, Note
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.wording import counted

router = APIRouter(prefix="/samples")

_PAGE, _ROWS = 25, 500
_UNEXPLAINED = "no reason given"

After = Annotated[int | None, Query(ge=1, lt=2**63)]
Id = Annotated[str, Form(max_length=500)]
Entry = Annotated[int, Form(ge=1, lt=2**62)]


@router.get("/conflicts")
def conflicts(
    _: Viewer, request: Request, hub: TheHub, after: After = None, all: bool = False
) -> Response:
    found = hub.identity.conflicts(after, _PAGE, everything=all)
    return page(request, "conflicts", found=found, everything=all)


@router.post("/conflicts")
def settle(
    actor: Submitter,
    hub: TheHub,
    decision: Deciding,
    conflict: Entry,
    settlement: Annotated[Settlement, Form()],
    new_id: Id = "",
    reason: Note = "",
) -> Response:
    def shown() -> list[ConflictShown]:
        return hub.identity.conflicts(conflict - 1, 1, everything=True).items

    with decision.on("identity", shown):
        name = new_id.strip() if settlement == "another" else ""
        done = hub.identity.settle(
            conflict, settlement, name or None, reason or _UNEXPLAINED, actor
        )
        said = {
            "another": f'is now the sample "{done.settled and done.settled.became}"',
            "replace": f'is now the measurement of "{done.sample_id}"',
            "discard": "is set aside",
        }
        return decision.done("/samples/conflicts", f"The held run {said[settlement]}.")


@router.get("/twins")
def twins(
    _: Viewer, request: Request, hub: TheHub, after: After = None, mix_ups: bool = False
) -> Response:
    found = hub.identity.specimens(after, _PAGE, mix_ups=mix_ups)
    return page(request, "twins", found=found, mix_ups=mix_ups)


@router.post("/twins")
def separate(
    actor: Submitter, hub: TheHub, decision: Deciding, sample: Id, reason: Note = ""
) -> Response:
    with decision.on(
        "identity", lambda: [s.runs for s in hub.identity.specimens(sample=sample).items]
    ):
        hub.identity.separate(sample, reason or _UNEXPLAINED, actor)
        return decision.done("/samples/twins", f'"{sample}" now counts as a specimen of its own.')


@router.get("/awaiting")
def awaiting(_: Viewer, request: Request, hub: TheHub, after: After = None) -> Response:
    return page(request, "awaiting", found=hub.samples.awaiting(after, _ROWS), after=after)


@router.post("/awaiting")
def drop(
    actor: Admin,
    hub: TheHub,
    decision: Deciding,
    after: After = None,
    row: Annotated[list[str] | None, Form(max_length=_ROWS)] = None,
) -> Response:
    if not row:
        raise InputError("tick the rows to drop")
    with decision.on("awaiting", lambda: hub.samples.awaiting(after, _ROWS).items):
        dropped = hub.samples.drop_awaiting(row, None, False, actor)
        return decision.done("/samples/awaiting", f"Dropped {counted(len(dropped), 'row')}.")


@router.get("/refused")
def refused(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "refused", refusals=hub.worklist.refusals())


@router.post("/refused")
def dismiss(_: Submitter, hub: TheHub, decision: Deciding, last: Entry) -> Response:
    """The form names the last refusal that it showed, so a later one stays on the list."""
    with decision.on("refusals"):
        hub.worklist.dismiss_refusals(last)
        return decision.done(
            "/samples/refused", "They are off the worklist. The ledger keeps them."
        )
