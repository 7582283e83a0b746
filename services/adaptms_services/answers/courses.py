"""Answers about a subject's course."""

from typing import Literal

from pydantic import Field

from adaptms.domain.change_over_time import ChangeFromBaseline, RepeatSpread
from adaptms.domain.result import Result
from adaptms.domain.types import Value
from adaptms_services.answers.results import Preview


class VisitRun(Value):
    """One measurement of a visit's specimen."""

    sample_id: str
    compared: Result | Preview | None = Field(description="Under the course's model.")
    reported: Result | None = Field(description="The result on record, if it is another.")
    score: float | None
    left_out: str | None = Field(description="Why it does not count towards the visit's score.")


class Visit(Value):
    """One specimen. Beside these fields are those of its first usable run's result."""

    collected_at: str | None
    label: str | None
    time: str | None = Field(description="The value that it is placed by.")
    day: float | None = Field(description="Its study day, or the days since the first date.")
    runs: list[VisitRun]
    score: float | None = Field(description="The mean of its runs', in the course's `scale`.")
    is_baseline: bool = False
    change: ChangeFromBaseline | None = None


class IssuedVisit(Result, Visit):
    issued: Literal[True] = True


class PreviewedVisit(Preview, Visit):
    """A visit that the model never scored."""


class Course(Value):
    """A subject's visits under one model, in order of time; then those without a time."""

    task: str
    classes: tuple[str, ...]
    model_id: str
    model_version: int
    scale: str = Field(description="What a score is: log-odds, or a numeric task's label.")
    first_date: str | None = Field(description="Day 0, where visits are placed by date.")
    visits: list[IssuedVisit | PreviewedVisit]
    repeats: RepeatSpread | None = Field(description="On the baseline's instrument.")
    notes: list[str]


class SubjectHistory(Value):
    subject: str
    samples: list[str]
    tasks: list[Course]
    day_column: str | None = Field(default=None, exclude_if=lambda column: column is None)
