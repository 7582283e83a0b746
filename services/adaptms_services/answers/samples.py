"""Answers about samples."""

from typing import Literal

from pydantic import Field

from adaptms.domain.events import Measured
from adaptms.domain.ledger import LedgerEntry
from adaptms.domain.result import Result
from adaptms.domain.types import Value
from adaptms.formats.receipts import Reading

Fate = Literal["new", "revised", "unchanged", "held", "set_aside", "superseded"]
# The sample's results are not from these values.
NOT_TAKEN = ("held", "set_aside", "superseded")


LISTED_CELLS = 10_000


class ChangedCell(Value):
    """A sheet's value where the store has another, or has had this one cleared."""

    sample_id: str
    column: str
    stored: str | None
    sheet: str
    file: str
    outcome: Literal["replaced", "kept"] = Field(description="What becomes of the stored value.")


class Changes(Value):
    """What sheets change, in values."""

    new: int
    replaced: int
    kept: int = Field(description="Corrections that the sheet would have undone.")
    cells: list[ChangedCell] = Field(description="The first 10,000 of those replaced or kept.")


class Receipt(Value):
    """What became of one event."""

    sample_id: str
    measurement: Fate | None = Field(default=None, description="Null if the event had none.")
    metadata_changed: bool = False
    changes: Changes | None = Field(default=None, exclude_if=lambda changes: changes is None)
    note: str | None = Field(
        default=None, exclude_if=lambda note: note is None, description="Why a run was not taken."
    )
    file: str | None = Field(default=None, exclude_if=lambda file: file is None)
    error: str | None = None


class RefusedLine(Value):
    line: int
    error: str


class LinesReceipt(Value):
    """What became of many events."""

    accepted: int
    refused: list[RefusedLine]
    held: list[Receipt] = Field(default=[], exclude_if=lambda held: not held)


class Counts(Value):
    new: int
    revised: int
    unchanged: int
    metadata_changed: int = Field(description="Samples, and rows that await a run.")
    awaiting: int = Field(description="Rows that await a run, changed or not.")


class Added(Reading):
    """What became of a delivery of files."""

    samples: list[str] = Field(description="The ids whose measurement is the one that came.")
    held: list[Receipt] = Field(default=[], description="Runs that were not taken for their id.")
    counts: Counts
    changes: Changes
    errors: list[str] = Field(description="A line for each thing that was refused.")


class StoredSample(Value):
    sample_id: str
    withdrawn: bool
    metadata: dict[str, str]
    measurement: Measured


class AwaitingRow(Value):
    """Labels or metadata for a run that has not come."""

    sample_id: str
    at: str
    sheet: str | None
    metadata: dict[str, str]


class SampleHistory(Value):
    """One sample across model versions: what was known about it, and what was reported."""

    sample_id: str
    metadata: dict[str, str]
    withdrawn: bool
    erased: bool
    results: list[Result]
    entries: list[LedgerEntry]
