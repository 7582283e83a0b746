"""Tables whose rows are runs, and whose columns are assays described in rows above them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.grids.grid import Grid, Header, Row, cell_text
from adaptms.formats.layout import Family, Layout, key
from adaptms.formats.options import ReadOptions

_ABOVE = 20_000  # lines; an ADAT has some ten for each of its plates
_ADAT = ("^HEADER", "!Checksum")
_OUT_OF_RANGE = re.compile(r"[<>] ?(LOD|[UL]LOQ)", re.IGNORECASE)


@dataclass(frozen=True)
class Stacked:
    grid: Grid
    header: Header  # the assays' ids, beside the titles of the columns about the runs
    assays: list[int]
    family: Family
    rows: dict[str, list[str]] = field(default_factory=dict)  # by `key` of the row's title
    made_by: dict[str, str] = field(default_factory=dict)  # `engine_version`, `library`


def unstack(grid: Grid, layout: Layout, options: ReadOptions) -> Stacked | None:
    """The table, if the grid is of this layout."""
    if grid.head and cell_text(grid.head[0][1][0]) in _ADAT:
        return _adat(grid, layout) if layout.name == "somascan" else None
    ids = {key(title) for title in layout.ids}
    for index, (_, row) in enumerate(grid.head[:12]):
        # Counted on a few cells first, as most files are of another format.
        some = (*row[1 :: 1 + len(row) // 20], row[-1])
        if not any(re.fullmatch(layout.id_pattern, c.strip()) for c in some if isinstance(c, str)):
            continue
        titles = [cell_text(cell) for cell in row]
        assays = _assays(titles, layout)
        if key(titles[0]) in ids and layout.footer:
            return _workbook(grid, index, layout, options)
        # As the makers' own packages save it: one row of titles, which no run's name resembles.
        if 2 * len(assays) > len(titles) and not set(map(key, layout.runs)).isdisjoint(
            map(key, titles)
        ):
            header = grid.header(index)
            family = replace(layout.families[0], scale=None)  # it may have been transformed
            return Stacked(grid, header, _assays(header.names, layout), family)
    return None


def _assays(titles: list[str], layout: Layout) -> list[int]:
    return [i for i, title in enumerate(titles) if re.fullmatch(layout.id_pattern, title)]


def _texts(row: Row, width: int) -> list[str]:
    return ([cell_text(cell) for cell in row[1]] + [""] * width)[:width]


def _adat(grid: Grid, layout: Layout) -> Stacked:
    """SomaScan's ADAT: sections of settings, rows about the aptamers, then titles and runs."""
    lines: Iterator[Row] = islice(grid.rows(), _ABOVE)
    about = {}
    for _, cells in lines:
        if cell_text(cells[0]) == "^TABLE_BEGIN":
            break
        about[key(cell_text(cells[0]))] = cell_text(cells[1]) if len(cells) > 1 else ""
    wanted = set(map(key, (*layout.ids, *layout.genes, *layout.flags)))
    rows: dict[str, list[str]] = {}
    for row in lines:
        if row[1][0] != "":
            break
        if (title := key(cell_text(next(cell for cell in row[1] if cell != "")))) in wanted:
            limits.check(len(row[1]), limits.COLUMNS, "columns")
            rows[title] = _texts(row, len(row[1]))
    else:
        raise InputError("this ADAT ends before its samples. It is truncated: copy it again.")
    if "seqid" not in rows:
        raise InputError('this ADAT has no row "SeqId" below ^TABLE_BEGIN. Export it again.')
    ids = rows["seqid"]
    corner = next(i for i, title in enumerate(ids) if title)
    names = [*_texts(row, corner), "", *ids[corner + 1 :]]
    header = Header(row[0], names, [_texts(below, len(names)) for below in islice(lines, 2)])
    family = layout.families[0]
    # Each version of the assay has a signal space of its own, unless the values were lifted.
    if space := about.get("signalspace") or about.get("assayversion", ""):
        version = re.sub(r"[^a-z\d.]+", "_", space.lower()).removesuffix(".0")
        family = replace(family, kind=f"{family.kind}_{version[:20]}")
    made_by = {"engine_version": about.get("generatedby"), "library": about.get("assayversion")}
    return Stacked(
        grid,
        header,
        [i for i in range(corner + 1, len(names)) if names[i]],
        family,
        {title: (cells + [""] * len(names))[: len(names)] for title, cells in rows.items()},
        {name: value for name, value in made_by.items() if value},
    )


def _workbook(grid: Grid, index: int, layout: Layout, options: ReadOptions) -> Stacked:
    """Olink's wide export: rows about the assays, the runs, then limits of detection."""
    width = max(len(cells) for _, cells in grid.head)
    above = [_texts(row, width) for row in grid.head[: index + 1]]
    rows = {key(cells[0]): cells for cells in above}
    if "ctdata" in rows:
        raise InputError("these are Olink's Ct values. Export NPX instead.")
    ids, assays = above[-1], _assays(above[-1], layout)
    names = list(rows.get("assay", ids))  # which also titles the plate and QC columns
    for i in assays:
        names[i] = ids[i]
    names[0] = layout.runs[0]
    footer = {*map(key, layout.footer)}
    body: list[Row] = []
    ended = False
    for line, cells in islice(grid.rows(), index + 1, None):
        title = key(cell_text(cells[0]))
        ended = ended or title in footer
        if not ended and title != "unit":
            limits.check(len(body) * width, limits.WORKBOOK_CELLS, "cells in a wide Olink export")
            kept = ["" if isinstance(c, str) and _OUT_OF_RANGE.fullmatch(c) else c for c in cells]
            body.append((line, kept))
    quantified = any(title.startswith("quantified") for title in rows)
    made_by = {
        "engine_version": above[0][1] if key(above[0][0]) not in ("panel", "assay") else "",
        "library": ", ".join(dict.fromkeys(rows["panel"][i] for i in assays))
        if "panel" in rows
        else "",
    }
    return Stacked(
        Grid(options, body, grid.title),
        Header(grid.head[index][0], names, [_texts(row, width) for row in body[:2]]),
        assays,
        layout.families[quantified],
        rows,
        {name: value for name, value in made_by.items() if value and index},
    )
