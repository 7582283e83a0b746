"""mzTab 1.0: the protein section as a grid, and the runs that the metadata section names."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.grids.grid import Grid, Row
from adaptms.formats.options import ReadOptions
from adaptms.formats.runs import Run, run_name
from adaptms.formats.tmt import channel_name, is_channel


def is_mztab(grid: Grid) -> bool:
    return any(row[0] == "MTD" for _, row in grid.head)


def protein_section(rows: Iterable[Row], options: ReadOptions) -> Grid:
    about: dict[str, str] = {}
    section: list[Row] = []
    for line, row in rows:
        if row[0] == "MTD" and len(row) > 2:
            about[str(row[1])] = str(row[2]).strip()
        elif row[0] in ("PRH", "PRT"):
            section.append((line, row))
            limits.check(len(section) * len(row), 4 * limits.SHEET_CELLS, "cells in an mzTab")
        elif section and row[0] != "COM":
            break  # the peptides and spectra that follow are most of the file
    if not section:
        raise InputError("this mzTab has no protein section. Export it with protein quantities.")
    grid = Grid(options, section)
    grid.runs, grid.about = _assays(about), about
    return grid


def _assays(about: dict[str, str]) -> dict[str, Run]:
    files = {
        key.removesuffix("-ms_run_ref"): run_name(
            unquote(about.get(f"{runs.split(',')[0]}-location", "null"))
        )
        for key, runs in about.items()
        if key.endswith("-ms_run_ref")
    }
    uses = Counter(files.values())
    assays = {}
    for assay, file in files.items():
        reagent = about.get(f"{assay}-quantification_reagent", "")
        tag = re.search(r"TMT\D*(?:\d\d?plex\D*)?(1\d\d[NC]?)", reagent, re.IGNORECASE)
        if tag and is_channel(tag[1]):
            assays[assay] = Run(assay, True, plex=file, channel=channel_name(tag[1]))
        else:
            assays[assay] = Run(
                assay, True, file=file if uses[file] == 1 and file != "null" else ""
            )
    return assays
