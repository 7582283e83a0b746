"""Runs that came under an id in use, and runs of one specimen."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, StringConstraints

from adaptms.domain.events import Settlement, TwinsSeparated
from adaptms_services.answers.identity import ConflictShown, Specimen
from adaptms_services.answers.paging import Page
from adaptms_services.web.access import Submitter, TheHub, Viewer
from adaptms_services.web.api.answers import Cursor, Limit
from adaptms_services.web.api.bodies import Reasoned

router = APIRouter(prefix="/api", tags=["samples"])

_Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Settling(Reasoned):
    decision: Settlement
    new_id: _Id | None = Field(default=None, description="For `another`. Unset: ID~HASH.")


class Separating(Reasoned):
    sample_id: _Id


@router.get("/conflicts")
def list_conflicts(
    _: Viewer,
    hub: TheHub,
    everything: Annotated[bool, Query(alias="all")] = False,
    sample: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[ConflictShown]:
    """Held runs that wait for a person; with `all`, the settled and the failed too."""
    return hub.identity.conflicts(cursor, limit, everything=everything, sample=sample)


@router.post("/conflicts/{conflict}")
def settle_conflict(actor: Submitter, hub: TheHub, conflict: int, body: Settling) -> ConflictShown:
    """Say whether a held run replaces the stored one, is another sample, or is not wanted."""
    return hub.identity.settle(conflict, body.decision, body.new_id, body.reason, actor)


@router.get("/twins")
def list_twins(
    _: Viewer,
    hub: TheHub,
    mix_ups: bool = False,
    sample: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Specimen]:
    """Specimens that were run more than once: whose result stands, and how well they agree."""
    return hub.identity.specimens(cursor, limit, mix_ups=mix_ups, sample=sample)


@router.post("/twins/separate")
def separate_twins(actor: Submitter, hub: TheHub, body: Separating) -> TwinsSeparated:
    """Record that a run is of another specimen than its twins, whatever its values suggest."""
    return hub.identity.separate(body.sample_id, body.reason, actor)
