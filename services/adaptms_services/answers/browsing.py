"""Answers for someone who looks through the store."""

from adaptms.domain.events import Measured, ResultIssued
from adaptms.domain.state import State
from adaptms.domain.types import Metadata, Value


class SampleRow(Value):
    """A sample in a list, with the result that stands, by task."""

    sample_id: str
    metadata: Metadata
    measurement: Measured | None
    withdrawn: bool
    results: dict[str, ResultIssued]
    states: dict[str, State]


class Found(Value):
    rows: list[SampleRow]  # one page of them
    matching: int
    stored: int
