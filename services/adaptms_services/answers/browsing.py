"""Answers for someone who looks through the store."""

from adaptms.domain.events import Measured, ResultIssued
from adaptms.domain.types import Metadata, Value


class SampleRow(Value):
    """A sample in a list, with its latest result by task."""

    sample_id: str
    metadata: Metadata
    measurement: Measured | None
    withdrawn: bool
    results: dict[str, ResultIssued]


class Found(Value):
    rows: list[SampleRow]  # one page of them
    matching: int
    stored: int
