"""Answers about results, and scores that are looked at but not issued."""

from typing import Literal

from pydantic import Field

from adaptms.domain.outcome import Outcome, ProteinInCohort
from adaptms.domain.result import Result
from adaptms.domain.types import Value
from adaptms_services.answers.samples import Added


class Skipped(Value):
    """Samples for which a task gives no result."""

    task: str
    cause: Literal["not_ready", "not_applicable"]
    reason: str
    samples: list[str]


class ScoredFiles(Added):
    """What became of a delivery of files, and its results."""

    skipped: list[Skipped]
    pending: list[str] = Field(description="Samples left without a scorer.")
    results: list[Result]


class Preview(Outcome):
    """A score that is not issued."""

    sample_id: str
    task: str
    model_id: str
    model_version: int
    issued: Literal[False] = False


class Cohort(Value):
    """The samples that a result was refitted on, and their values of its main proteins."""

    samples: list[str]
    values: dict[str, ProteinInCohort]


class Rescored(Value):
    """Both are null unless the request waited."""

    issued: int | None = None
    pending: int | None = None


class Acknowledged(Value):
    acknowledged: int
