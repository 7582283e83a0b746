"""How a file was read: what `inspect` shows, and the receipt of `add` holds."""

from typing import Literal

from adaptms.domain.types import Value
from adaptms.formats.options import Scale

RunType = Literal["patient", "qc", "blank"]


class TableReport(Value):
    """A file of measurements."""

    format: str
    quantity: str  # the family of columns, as the engine calls it
    kind: str  # equal for two files only if their values are comparable
    scale: Scale
    level: str  # what a row is: "protein" or "peptide"
    samples: list[str]  # without reference channels and controls
    proteins: int
    dropped: dict[str, int]  # reason -> rows
    filters: dict[str, float]  # q-value column -> its limit
    contaminants: str  # "keep" or "drop"
    depth: dict[str, int]  # sample -> proteins quantified
    notes: list[str]
    alternatives: list[str]  # the file's other quantities
    sha256: str
    matched: int = 0  # samples that have a row in a sheet
    reference_channels: list[str] = []
    controls: dict[str, RunType] = {}  # runs that are nobody's sample
    engine_version: str | None = None
    library: str | None = None


class SheetReport(Value):
    """A sample sheet."""

    format: str
    rows: int
    columns: list[str]
    notes: list[str]
    matched: int = 0  # rows that have a run in the same delivery


FileReport = TableReport | SheetReport
