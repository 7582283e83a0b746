"""Release, approval, and the review of changed calls."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from adaptms.domain.change import Change
from adaptms_services.answers.control import (
    Decided,
    Impact,
    Promotion,
    Proposal,
    ProposalImpact,
    Reviews,
    Signature,
    WaitingPage,
)
from adaptms_services.answers.results import Acknowledged
from adaptms_services.web.access import Admin, Releaser, Submitter, TheHub, Viewer
from adaptms_services.web.api.answers import Cursor, Limit
from adaptms_services.web.api.bodies import Body, Reason
from adaptms_services.web.api.results import Samples

router = APIRouter(prefix="/api", tags=["control"])

Entry = Annotated[int, Path(ge=0, lt=2**62)]


class Seen(Body):
    """What a reviewer has to say."""

    note: str = Field("", max_length=2000)


class Checked(Seen):
    """Results that a person has looked at."""

    results: tuple[str, ...] = Field(min_length=1, max_length=1000, description="Their ids.")


class Explained(Body):
    """A decision that needs its reason."""

    reason: Reason


class Approval(Explained):
    view: int = Field(description="As in the preview that the approver saw.")


@router.get("/releases")
def waiting_results(
    actor: Viewer,
    hub: TheHub,
    samples: Samples,
    task: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> WaitingPage:
    """The results that wait for a release or an amendment, oldest first."""
    return hub.releases.waiting(actor, task, samples and set(samples), cursor, limit)


@router.post("/releases")
def release(actor: Releaser, hub: TheHub, checked: Checked) -> list[Signature]:
    """Release results. Each that cannot be is `refused`; if none can, the answer is 409."""
    return hub.releases.release(checked.results, checked.note.strip(), actor)


@router.post("/results/{result_id}/amend")
def amend(actor: Releaser, hub: TheHub, result_id: str, why: Explained) -> Signature:
    """Put this result, its sample's latest, in the place of the released one."""
    return hub.releases.amend(result_id, why.reason, actor)


@router.get("/proposals")
def list_proposals(_: Viewer, hub: TheHub, task: str | None = None) -> list[Proposal]:
    """The models, definitions and calibrations that wait for approval."""
    return hub.proposals.open(task)


@router.get("/proposals/{id}")
def preview_proposal(_: Viewer, hub: TheHub, id: Entry) -> ProposalImpact:
    """Which calls approving would change."""
    return hub.proposals.preview(id)


@router.get("/tasks/{name}/models/{version}/impact")
def preview_version(_: Viewer, hub: TheHub, name: str, version: str) -> Impact:
    """Which calls putting any version to use would change."""
    return hub.proposals.preview_version(name, version)


@router.post("/proposals/{id}/approve")
def approve(actor: Admin, hub: TheHub, id: Entry, approval: Approval) -> Decided:
    """Put a change into effect. 409 if it is decided or overtaken, or the view is out of date."""
    return hub.proposals.approve(id, approval.view, approval.reason, actor)


@router.post("/proposals/{id}/reject")
def reject(actor: Admin, hub: TheHub, id: Entry, why: Explained) -> Decided:
    """Close a proposal. Rejecting a definition brings back that of the model in use."""
    return hub.proposals.reject(id, why.reason, actor)


@router.get("/changes")
def changed_calls(
    _: Viewer,
    hub: TheHub,
    samples: Samples,
    acknowledged: bool = False,
    task: str | None = None,
    change: Change | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Reviews:
    """Changed calls that wait for review, or that have had it: reversals first, then newest."""
    return hub.reviews.page(
        cursor, limit, acknowledged=acknowledged, task=task, sample_ids=samples, change=change
    )


@router.post("/changes/{seq}/acknowledge")
def acknowledge_change(
    actor: Submitter, hub: TheHub, seq: Entry, seen: Seen | None = None
) -> Acknowledged:
    """Record that a person has seen a changed call."""
    hub.reviews.acknowledge([seq], seen.note if seen else "", actor)
    return Acknowledged(acknowledged=seq)


@router.get("/promotions")
def promotions(
    _: Viewer, hub: TheHub, task: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 10
) -> list[Promotion]:
    """What each change of the model in use has changed, newest first."""
    return hub.reviews.promotions(task, limit)
