"""How the files of a delivery were read, as `inspect`, `add` and the console show it."""

from typing import Literal

from adaptms.domain.types import Value
from adaptms.formats.options import Scale


class TableReport(Value):
    """A file of measurements."""

    format: str
    quantity: str  # the family of columns, as the engine calls it
    kind: str  # equal only where values are comparable
    scale: Scale
    level: str
    samples: list[str]  # their ids in the store
    proteins: int
    dropped: dict[str, int]  # reason -> rows
    filters: dict[str, float]  # q-value column -> its limit
    contaminants: str
    depth: dict[str, int]  # sample -> proteins quantified
    notes: list[str]
    alternatives: list[str]  # the file's other quantities
    sha256: str
    matched: int  # samples that have a row in the sheet
    reference_channels: list[str]
    controls: dict[str, str]  # run -> "qc" or "blank": stored, but nobody's sample
    name_patterns: dict[str, tuple[str, ...]]  # the words that mark each, where no column says
    engine_version: str | None
    library: str | None


class SheetReport(Value):
    """A sample sheet."""

    format: str
    rows: int
    columns: list[str]
    notes: list[str]
    matched: int  # rows whose run is in this delivery or in the store


class FileRead(Value):
    """One file: its report, or why it is refused."""

    name: str
    error: str | None = None
    report: TableReport | SheetReport | None = None
    awaits_sheet: bool = False  # it is refused for want of something that a sheet can say

    @property
    def samples(self) -> list[str]:
        return self.report.samples if isinstance(self.report, TableReport) else []


Cause = Literal["no_row", "awaits_run", "not_stored"]


class Unmatched(Value):
    """A run without a row in the sheet, or a row without a run."""

    kind: Literal["run", "row"]
    name: str
    file: str
    cause: Cause
    reason: str
    nearest: tuple[str, ...] = ()


class Reading(Value):
    """What a delivery holds. The sheet that came with the files is the last of them."""

    files: list[FileRead]
    unmatched: list[Unmatched]
