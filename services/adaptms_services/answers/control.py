"""Answers about release, approval and review."""

from typing import Literal

from pydantic import Field

from adaptms.domain.change import Change, Difference
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.outcome import IfNumeric, Status, said_as
from adaptms.domain.standing import SiteStanding, caution
from adaptms.domain.state import State
from adaptms.domain.summary import Feature
from adaptms.domain.types import Value
from adaptms_services.answers.paging import Page


class Call(Value):
    status: Status
    call: str | None
    probabilities: dict[str, float] | None = None
    estimate: IfNumeric = None
    contaminated: tuple[str, ...] = ()
    standing: SiteStanding | None = None

    @property
    def words(self) -> str:
        said = said_as(self.status, self.call or self.estimate)
        return ", ".join(filter(None, (said, *self.contaminated, caution(self.standing))))


class Waiting(Call):
    """A result that waits for a person."""

    result_id: str
    model_id: str
    seq: int
    sample_id: str
    subject: str | None
    task: str
    state: State
    sent_by: str
    awaits_pool: bool = Field(
        description="Its instrument runs QC pools, and no good one has followed."
    )
    amends: str | None = Field(description="The released result, whose input was corrected.")
    objection: str | None = Field(description="Why the one who asks cannot sign it now.")

    @property
    def caveat(self) -> str | None:
        """Why it is not among those that are released all at once."""
        if self.amends:
            return self.objection or "it corrects a released result, so it needs an amendment"
        return self.objection or (
            "no good QC pool has followed it yet" if self.awaits_pool else None
        )


class WaitingPage(Page[Waiting]):
    total: int


class Signature(Value):
    """What became of one result that was to be released."""

    result_id: str
    sample_id: str
    task: str
    state: State
    refused: str | None = None


class Proposal(Value):
    """A change that waits for approval."""

    id: int = Field(description="Its entry in the ledger.")
    task: str
    kind: Literal["first_model", "model", "definition", "calibration"]
    what: str
    reason: str
    proposed_at: str
    proposed_by: str
    model_version: int | None


class CallChange(Value):
    sample_id: str
    change: Change | Literal["newly_called"]
    before: Call | None
    after: Call
    released: bool = Field(description="It would stand until it is amended.")


class Impact(Value):
    """What a change would do. Nothing is issued."""

    task: str
    view: int = Field(description="What a decision made from this preview must quote.")
    samples: int = Field(description="Those that it bears on.")
    compared: int = Field(description="The newest of them, which were scored.")
    counts: dict[str, int] = Field(description="Of `calls`, by `change`.")
    calls: list[CallChange] = Field(description="Reversals first.")
    definition: list[Difference]
    features: tuple[Feature, ...] = Field(description="Of a new model.")
    features_added: list[str]
    features_removed: list[str]


class ProposalImpact(Impact):
    proposal: Proposal


class Decided(Value):
    proposal: Proposal
    outcome: Literal["approved", "rejected"]


class Review(LedgerEntry):
    """A sample's latest `call_changed` entry, and what has changed in all since it was seen."""

    change: Change
    before: Call
    now: Call
    released: bool = Field(description="Its released result stands until it is amended.")


class Reviews(Page[Review]):
    total: int
    counts: dict[Change, int]
    aside: int = Field(description="Weakened calls that need no action; `change` lists them.")


class Promotion(Value):
    """What putting one model to use has changed so far."""

    seq: int
    task: str
    kind: str
    at: str
    actor: str
    model_version: int | None
    rescored: int
    changes: dict[Change, int]
