"""Excel workbooks: one grid for each visible worksheet."""

import re
import zipfile
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.dates import iso_moment
from adaptms.formats.grids.grid import Cell, Grid
from adaptms.formats.options import ReadOptions

_ADVICE = "Save the table as tab-separated text."
_PACKAGES = {
    "word": "a Word document",
    "ppt": "a PowerPoint file",
    "mimetype": "an OpenDocument file",
    "xl": "a binary workbook",
}
# Cells that hold something: formatting alone may reach the edge of a worksheet.
_FILLED = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_SHARED = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")


def worksheets(path: Path, options: ReadOptions) -> Iterator[Grid]:
    try:
        _refuse_bombs(path)
        with path.open("rb") as file:  # by content: an upload's temporary name has no suffix
            book = CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
            rows = [
                [cell if type(cell) in (float, str) else _cell(cell) for cell in row]
                for row in sheet.to_python(skip_empty_area=False)
            ]
            # A value merged down a column holds for each of its rows.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            # Proteome Discoverer indents each protein's peptides below it.
            nested = bool(rows) and rows[0][:1] == ["Checked"]
            kept = [(n, row) for n, row in enumerate(rows, 1) if not (nested and row[0] == "")]
            yield Grid(options, kept, about.name)  # type: ignore[arg-type]
    except (CalamineError, zipfile.BadZipFile, EOFError, RuntimeError) as error:
        raise InputError(
            f"not a readable workbook ({error}). If it is truncated, copy it again."
        ) from error


def _cell(value: object) -> Cell:
    if type(value) is int:
        return float(value)
    return iso_moment(value) if isinstance(value, datetime) else str(value)


def _refuse_bombs(path: Path) -> None:
    """Measure what the workbook would unpack to, since the reader allocates it all at once."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not any(member.filename.endswith("workbook.xml") for member in members):
            folders = {member.filename.partition("/")[0] for member in members}
            what = next((_PACKAGES[name] for name in _PACKAGES if name in folders), "an archive")
            raise InputError(
                f"this is {what}, not an .xlsx workbook. Take the table out, or save it as .xlsx."
            )
        unpacked = sum(member.file_size for member in members)
        limits.check(unpacked, limits.WORKBOOK_BYTES, "bytes in an unpacked workbook", _ADVICE)
        strings = [
            len(string)
            for member in members
            if member.filename.lower().endswith("sharedstrings.xml")
            for string in re.split(rb"</(?:\w+:)?si>", archive.read(member))
        ]
        for member in members:
            xml = archive.read(member)
            if b"sheetData" not in xml:
                continue
            height = width = 0
            for cell in _FILLED.finditer(xml):
                letters, digits = cell.groups()
                height = max(height, int(digits[:12]))
                width = max(width, _column_number(letters))
                if height * width > limits.WORKBOOK_CELLS:
                    break
            limits.check(height * width, limits.WORKBOOK_CELLS, "cells in a worksheet", _ADVICE)
            used = (int(found[1][:12]) for found in _SHARED.finditer(xml))
            text = sum(strings[index] for index in used if index < len(strings))
            limits.check(text, limits.WORKBOOK_BYTES, "bytes of text in a worksheet", _ADVICE)


@lru_cache(maxsize=16_384)
def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[:8].upper()[::-1]))
