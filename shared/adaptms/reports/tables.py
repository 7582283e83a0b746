"""Results as a table, one to a row. No cell is a formula, whatever a sample is called."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from adaptms.domain.result import Result
from adaptms.domain.standing import caution
from adaptms.reports.exports import as_csv

MAX_XLSX_RESULTS = 2**20 - 1  # a worksheet's rows, less the header

_FIRST = ("sample_id", "subject", "task", "status", "call", "state")
_LAST = (
    "reason", "depth", "missing", "contaminated", "source_file", "model_version", "model_id",
    "result_id", "issued_at", "why", "supersedes", "call_changed", "state_reason", "released_by",
    "released_at", "site", "instrument", "standing", "standing_reason", "estimate", "low", "high",
    "unit", "notice",
)  # fmt: skip
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_csv(results: Iterable[Result], classes: Sequence[str]) -> bytes:
    return as_csv(_rows(results, classes))


def to_xlsx(results: Iterable[Result], classes: Sequence[str]) -> bytes:
    """Text is stored as text, so `007` and `=A1` come back as they went in."""
    from openpyxl import Workbook  # slow to import, and a CSV file does without
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "B2"
    for letter in "ABC":
        sheet.column_dimensions[letter].width = 22

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", value)
        if not text.startswith(("=", "#")):  # openpyxl takes these for formulas and errors
            return text
        cell = WriteOnlyCell(sheet, text)
        cell.data_type, cell.quotePrefix = "s", True
        return cell

    for row in _rows(results, classes):
        sheet.append([typed(value) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _rows(results: Iterable[Result], classes: Sequence[str]) -> Iterator[list[Any]]:
    """The header, then the results. Each of `classes` has a column for its probability."""
    yield [*_FIRST, "probability", *(f"p({name})" for name in classes), *_LAST]
    for result in results:
        chances = result.probabilities or {}
        standing, estimate = result.standing, result.estimate
        flat = vars(result) | {
            "site": standing and standing.site,
            "instrument": standing and standing.instrument,
            "standing": standing and standing.state.value,
            "standing_reason": caution(standing),
            "estimate": estimate and estimate.value,
            **{name: estimate and getattr(estimate, name) for name in ("low", "high", "unit")},
            "depth": result.quality.depth,
            "missing": result.quality.missing,
            "contaminated": ", ".join(result.quality.contaminated) or None,
            "source_file": result.provenance.source.name,
            "model_version": result.provenance.model_version,
        }
        yield [
            *(flat[column] for column in _FIRST),
            *(chances.get(name) for name in (result.call or "", *classes)),
            *(flat[column] for column in _LAST),
        ]
