"""Answers about tasks and their models."""

from typing import Literal

from pydantic import Field

from adaptms.domain.change import Difference
from adaptms.domain.events import Decision, Kind, LabelDoubted
from adaptms.domain.evidence import Alert
from adaptms.domain.monitoring import Drift, LiveAccuracy, VersionComparison
from adaptms.domain.summary import Feature, ModelSummary
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Value


class TaskStanding(Value):
    """A task's definition, its reference now, what it lacks, and the model in use."""

    name: str
    task: Task
    policy: Policy
    reference: dict[str, int] = Field(
        description="Samples per class; of a numeric task, `labelled`."
    )
    lacks: str | None
    stray_labels: dict[str, int] = Field(
        description="Samples left out, by a label of no class, or no number."
    )
    proposals: int = Field(description="Changes that wait for approval.")
    model_id: str | None
    model_version: int | None
    at_chance: bool = Field(description="That model has shown no skill, and so makes no call.")
    held: bool
    last_decision: Decision | None
    calibrated_sites: list[str]


class Defined(TaskStanding):
    """A task, and what its new definition changed."""

    existed: bool
    changes: list[Difference]


class Foreseen(Value):
    """What an edit would change."""

    task: Task
    changes: list[Difference]
    labelled: int = Field(description="The samples that it could then learn from.")
    lacks: str | None


RefreshOutcome = Literal[
    "not_ready", "unchanged", "refresh_failed", "promoted", "proposed", "blocked"
]


class Refreshed(Value):
    """What a refresh decided. `proposed` waits for a person."""

    task: str
    outcome: RefreshOutcome
    reason: str
    model_id: str | None = Field(description="The model in use.")
    model_version: int | None
    candidate_id: str | None
    candidate_version: int | None
    suspects: list[LabelDoubted]


class ModelVersion(ModelSummary):
    """One version: its summary, and every decision made about it."""

    task: str
    version: int
    model_id: str
    built_at: str
    status: Literal["in_use", "superseded", "blocked", "proposed", "rejected", "built"]
    erased: bool
    rebuilt_from: int | None = Field(description="The version that it is, less withdrawn samples.")
    features: tuple[Feature, ...] = Field(default=(), description="Not in a list of versions.")
    feature_count: int
    decisions: list[Decision]


class Comparison(VersionComparison):
    task: str
    before: int
    after: int


class Overridden(Value):
    """A person's decision about the model in use."""

    task: str
    outcome: Kind
    model_id: str | None
    model_version: int | None
    rebuilt_from: int | None = Field(description="The version asked for, if it had to be rebuilt.")
    held: bool


class Monitored(Value):
    """Of the model in use, judged on its own question."""

    task: str
    live: LiveAccuracy
    drift: Drift
    confounding: list[Alert]
