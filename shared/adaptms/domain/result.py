"""A result: what was said of one sample for one task, and all that it was made from."""

from typing import Literal, NamedTuple

from pydantic import Field

from adaptms import NOTICE
from adaptms.domain.outcome import Estimate, IfNumeric, Outcome, ReasonCode, Scoring, Status
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.source import Source
from adaptms.domain.standing import SiteStanding
from adaptms.domain.state import Stated
from adaptms.domain.types import Value

Why = Literal[
    "new_sample",
    "first_model",
    "new_measurement",
    "metadata_corrected",
    "twin_found",
    "applicability_changed",
    "promoted",
    "rolled_back",
    "rebuilt",
    "site_calibrated",
    "requested",
]
Missing = Literal["erased", "differs"]


class ScoredMeasurement(Value):
    """Which of a sample's measurements was scored."""

    sha256: str
    revision: int
    quantity: str
    seq: int


class ScoredAs(Value):
    """The pseudonyms and the metadata that the worker was given."""

    id: str
    subject: str
    metadata: dict[str, str]
    relatives: tuple[str, ...]

    def sample(self, measurement: Measurement) -> Sample:
        """The sample as the worker had it."""
        return Sample(self.id, self.subject, measurement, self.metadata, self.relatives)


class Provenance(Scoring):
    """All that is needed to compute a result again."""

    source: Source
    measurement: ScoredMeasurement
    metadata_seq: int
    model_id: str
    model_version: int
    calibration_id: str | None
    cause_seq: int = Field(description="The ledger entry that made the result due.")
    scored_as: ScoredAs
    doubted_proteins: tuple[str, ...] = Field(
        default=(), description="A flagged contaminant's proteins. A call must stand without them."
    )
    software: dict[str, str]
    store: str
    time: str


class ResultBrief(Value):
    """Enough of a result to list it."""

    result_id: str
    model_id: str
    status: Status
    call: str | None = None
    probabilities: dict[str, float] | None = None
    estimate: IfNumeric = None
    reason_code: ReasonCode | None = None
    standing: SiteStanding | None = None
    why: Why
    supersedes: str | None
    call_changed: bool = Field(
        description="A call was reversed or taken back, or is made against the earlier lean; "
        "or an estimate has left the earlier interval."
    )


def rank_of(probabilities: dict[str, float] | None, estimate: Estimate | None) -> float | None:
    """What lists sort by: the probability of any class but the control, or the estimate."""
    if probabilities:
        return 1 - next(iter(probabilities.values()))
    return estimate.value if estimate else None


class Result(Outcome, ResultBrief, Stated):
    """An outcome that was issued."""

    sample_id: str
    subject: str | None
    task: str
    seq: int = Field(description="Its entry in the ledger.")
    issued_at: str
    provenance: Provenance
    notice: str = NOTICE
    details_missing: Missing | None = Field(
        default=None,
        exclude_if=lambda missing: missing is None,
        description="Of a re-scored result whose proteins and contributions cannot be derived.",
    )


class Recorded(NamedTuple):
    """A result's JSON, and its entry."""

    seq: int
    json: bytes

    def parsed(self) -> Result:
        return Result.model_validate_json(self.json)
