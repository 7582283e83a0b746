"""Answers for someone who looks through the store."""

from typing import Literal, NamedTuple

from adaptms.domain.events import ResultIssued
from adaptms.domain.kept import Revision
from adaptms.domain.outcome import Status
from adaptms.domain.state import State
from adaptms.domain.types import Metadata, Value


class SampleRow(Value):
    """A sample in a list, with the result that stands, by task."""

    sample_id: str
    metadata: Metadata
    measurement: Revision | None
    withdrawn: bool
    is_control: bool  # a pool or a blank, which gets no result
    results: dict[str, ResultIssued]
    states: dict[str, State]


class Filters(Value):
    """Which samples a list shows. All that is given must hold."""

    q: str = ""  # words, each in the id or in any value of the metadata
    column: str = ""
    value: str = ""  # the whole of that column's; without one, the column is empty
    task: str = ""
    status: Literal["", Status] = ""
    sort: Literal["", "highest", "lowest"] = ""  # by the `rank_of` a result; else the newest first


class Tally(NamedTuple):
    samples: int
    subjects: int


class Found(Value):
    rows: list[SampleRow]  # one page of them
    matching: int
    stored: int
    number: int  # of that page
    pages: int
