"""Answers about whose run is whose."""

from pydantic import Field

from adaptms.domain.events import ConflictSettled, HoldCause
from adaptms.domain.outcome import IfNumeric, Status
from adaptms.domain.types import Value


class RunBrief(Value):
    source: str
    at: str
    depth: int
    quantity: str
    metadata: dict[str, str]


class ConflictShown(Value):
    """A run that came under an id in use, beside the run that has the id."""

    id: int
    sample_id: str
    cause: HoldCause
    reason: str
    waits: bool = Field(description="For a person. A failed run does not.")
    distance: float | None = Field(description="Between the two, in log10.")
    strangers: float | None = Field(description="How near other people's runs come.")
    held: RunBrief
    stored: RunBrief
    settled: ConflictSettled | None


class RunCall(Value):
    sample_id: str
    status: Status
    call: str | None
    probabilities: dict[str, float] | None
    estimate: IfNumeric = None


class Agreement(Value):
    """One task's results for the runs of a specimen."""

    task: str
    stands: str | None = Field(description="The first run that has a call; null in a mix-up.")
    agree: bool | None = Field(description="Null unless two runs have calls.")
    spread: float | None = Field(
        description="The widest gap between their probabilities or estimates."
    )
    results: list[RunCall]


class SpecimenRun(RunBrief):
    sample_id: str
    distance: float | None = Field(description="From the first run, in log10.")
    evident: bool = Field(description="Its values show that it belongs here.")


class Specimen(Value):
    """The runs of one specimen, in order of arrival."""

    runs: list[SpecimenRun]
    strangers: float | None = Field(description="How near other people's runs come.")
    mix_up: list[str] = Field(description="The subject or labels that they disagree on.")
    tasks: list[Agreement]
