"""Answers about samples."""

from typing import Literal

from pydantic import Field

from adaptms.domain.events import Measured
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.result import Result
from adaptms.domain.types import Value
from adaptms.formats.receipts import Reading

Fate = Literal["new", "revised", "unchanged"]


class Receipt(Value):
    """What became of one event."""

    sample_id: str
    measurement: Fate | None = Field(default=None, description="Null if the event had none.")
    metadata_changed: bool = False
    error: str | None = None


class RefusedLine(Value):
    line: int
    error: str


class LinesReceipt(Value):
    """What became of many events."""

    accepted: int
    refused: list[RefusedLine]


class Counts(Value):
    new: int
    revised: int
    unchanged: int
    metadata_changed: int


class Added(Reading):
    """What became of a delivery of files."""

    samples: list[str] = Field(description="The ids that came with a measurement.")
    counts: Counts
    errors: list[str] = Field(description="A line for each thing that was refused.")


class StoredSample(Value):
    sample_id: str
    withdrawn: bool
    metadata: dict[str, str]
    measurement: Measured


class SampleHistory(Value):
    """One sample across model versions: what was known about it, and what was reported."""

    sample_id: str
    metadata: dict[str, str]
    withdrawn: bool
    erased: bool
    results: list[Result]
    entries: list[LedgerEntry]
