"""Gather the rows of a wide or a long table into one matrix of proteins by runs."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats
from adaptms.formats.choices import is_chosen, none_chosen, quoted
from adaptms.formats.dropping import Dropper, untagged
from adaptms.formats.grids.grid import Labels
from adaptms.formats.layout import Columns, Family, key
from adaptms.formats.long_tables import pivot
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import Plan
from adaptms.formats.rows import Rows, check_size, kept_rows, q_value_limits, take
from adaptms.formats.run_rows import NO_RUN, RunRows
from adaptms.formats.runs import Run

_GENE_IN_HEADER = re.compile(r" GN=([^\s;]+)")


@dataclass
class Matrix:
    proteins: list[str]
    genes: list[str]
    runs: list[Run]
    values: Floats
    dropper: Dropper
    groups: list[str] = field(default_factory=list)  # of each row, where members have their own
    filters: dict[str, float] = field(default_factory=dict)  # q-value column -> its limit
    baseline: Floats | None = None
    notes: list[str] = field(default_factory=list)
    made_by: dict[str, str] = field(default_factory=dict)  # `engine_version`, `library`

    def keep(self, rows: list[int]) -> None:
        if len(rows) < len(self.proteins):
            self.proteins = [self.proteins[row] for row in rows]
            self.genes = [self.genes[row] for row in rows]
            self.values = self.values[rows]


def gather(plan: Plan, family: Family, options: ReadOptions, sha256: Future[str]) -> Matrix:
    columns, layout = Columns(plan.header.names), plan.layout
    q_limits = q_value_limits(plan, options)
    baseline = [i for i in [columns.find(layout.baseline)] if i is not None]
    dropper = Dropper(options.contaminants)
    runs = plan.families[family]
    rows = None if plan.run_column is None else RunRows(plan)
    batches = kept_rows(plan, [*runs, *baseline], q_limits, dropper, rows)
    if rows is not None and not layout.transposed:
        proteins, genes, values = pivot(plan, batches, rows)
        matrix = Matrix(proteins, genes, [], values, dropper)
        if q_limits:  # what is left of a protein that failed everywhere
            matrix.keep(np.flatnonzero(np.isfinite(matrix.values).any(axis=1)).tolist())
    else:
        matrix = _wide(batches, list(runs.values()), dropper)
        if plan.grid.ends_mid_line and max(runs) == len(columns.titles) - 1:
            _refuse_cut_number(matrix.values)
        _drop_untitled(matrix, bool(baseline))
        if layout.transposed:
            _transpose(matrix, plan, [i for i, run in runs.items() if run.name])
    if rows is not None:
        _name_runs(matrix, rows, options, sha256.result(), choose=not layout.transposed)
    _tidy_ids(matrix, plan)
    if len(set(matrix.proteins)) < len(matrix.proteins):
        _drop_repeats(matrix, [columns.titles[i] for i in plan.text_columns])
    if baseline:
        matrix.baseline, matrix.values = matrix.values[:, -1], matrix.values[:, :-1]
    matrix.filters = {columns.titles[i]: limit for i, limit in q_limits.items()}
    matrix.made_by |= plan.assays.made_by if plan.assays else {}
    # A folder of thousands of runs names the same proteins in each.
    matrix.proteins = list(map(sys.intern, matrix.proteins))
    matrix.genes = list(map(sys.intern, matrix.genes))
    return matrix


def _refuse_cut_number(values: Floats) -> None:
    """A file cut inside its last number still parses, but that number is then far too small."""
    others = values.ravel()[-5_000:-1]
    others = others[others > 0]
    if len(others) >= 20 and 0 < values[-1, -1] < others.min() / 5 and others.min() > 100:
        raise InputError(
            f"it stops without a line end at {values[-1, -1]:g}, far below its other values, "
            "so it seems truncated. Copy it again or, if it is whole, end its last line."
        )


def _wide(batches: Iterator[Rows], runs: list[Run], dropper: Dropper) -> Matrix:
    ids: list[str] = []
    genes: list[str] = []
    groups: list[str] = []
    blocks = []
    for rows in batches:
        ids += rows.ids.cells()
        genes += rows.genes.cells() if rows.genes else [""] * len(rows.values)
        groups += rows.groups.cells() if rows.groups else []
        blocks.append(rows.values)
        check_size(len(ids), len(runs))
    values = np.empty((len(ids), blocks[0].shape[1] if blocks else len(runs)))
    end = len(ids)
    while blocks:  # each block is freed as it is copied, so the matrix is never held twice
        block = blocks.pop()
        values[end - len(block) : end] = block
        end -= len(block)
    return Matrix(ids, genes, runs, values, dropper, groups=groups)


def _drop_untitled(matrix: Matrix, has_baseline: bool) -> None:
    named = [bool(run.name) for run in matrix.runs] + [True] * has_baseline
    if not all(named):
        if np.isfinite(matrix.values[:, ~np.array(named)]).any():
            raise InputError("a column of numbers has no title. Name its sample, or remove it.")
        matrix.runs, matrix.values = [r for r in matrix.runs if r.name], matrix.values[:, named]


def _transpose(matrix: Matrix, plan: Plan, columns: list[int]) -> None:
    above = plan.assays.rows if plan.assays else {}

    def row(title: str) -> Labels:
        return Labels.of(above[key(title)][i] for i in columns)

    titles = Labels.of(run.name for run in matrix.runs)
    flags = [(why, row(title)) for title, why in plan.layout.flags.items() if key(title) in above]
    keep = matrix.dropper.keep(titles, flags)
    genes = [take(row(title), keep).cells() for title in plan.layout.genes if key(title) in above]
    matrix.proteins = take(titles, keep).cells()
    matrix.genes = genes[0] if genes else [""] * len(matrix.proteins)
    matrix.values = matrix.values.T if keep.all() else matrix.values.T[keep]


def _name_runs(
    matrix: Matrix, rows: RunRows, options: ReadOptions, sha256: str, choose: bool
) -> None:
    runs, matrix.values = rows.runs(matrix.values, options, sha256)
    if not all(run.name for run in runs):
        raise InputError(NO_RUN)
    kept = [i for i, run in enumerate(runs) if not choose or is_chosen(options, run.name)]
    if runs and not kept:
        raise none_chosen(run.name for run in runs)
    matrix.runs = [runs[i] for i in kept]
    matrix.values = matrix.values if len(kept) == len(runs) else matrix.values[:, kept]
    matrix.notes += rows.notes
    matrix.made_by = rows.made_by


def _tidy_ids(matrix: Matrix, plan: Plan) -> None:
    columns, layout = Columns(plan.header.names), plan.layout
    genes = columns.find(layout.genes)
    if genes is not None and re.search("description|header", key(columns.titles[genes])):
        matrix.genes = [";".join(dict.fromkeys(_GENE_IN_HEADER.findall(g))) for g in matrix.genes]
    if layout.tidy_id:
        matrix.proteins = list(map(layout.tidy_id, matrix.proteins))
    if spared := matrix.dropper.spared:
        taken = set(matrix.proteins)
        for row, protein in enumerate(matrix.proteins):
            if protein in spared and (plain := untagged(protein)) not in taken:
                taken.add(plain)
                matrix.proteins[row], matrix.genes[row] = plain, untagged(matrix.genes[row])
    if matrix.groups:
        _join_groups(matrix)


def _join_groups(matrix: Matrix) -> None:
    """Members of a group that have the same values were not told apart: they are one row."""
    members: dict[tuple[str, bytes], list[int]] = {}
    for row, group in enumerate(matrix.groups):
        members.setdefault((group or f"row {row}", matrix.values[row].tobytes()), []).append(row)
    for rows in members.values():
        for names in (matrix.proteins, matrix.genes):
            names[rows[0]] = ";".join(dict.fromkeys(filter(None, (names[row] for row in rows))))
    matrix.keep([rows[0] for rows in members.values()])


def _drop_repeats(matrix: Matrix, text_columns: list[str]) -> None:
    """Rows that agree are one row. Where they differ, nothing says which is right."""
    first: dict[str, int] = {}
    differing: dict[str, None] = {}
    values = matrix.values
    for row, protein in enumerate(matrix.proteins):
        other = first.setdefault(protein, row)
        if other != row and not np.array_equal(values[row], values[other], equal_nan=True):
            differing[protein] = None
    if differing:
        example = next(iter(differing))
        # A few are usual among gene names. Many mean that the rows are not proteins.
        if 50 * len(differing) > len(first):
            raise InputError(
                f'"{example}" is in {Counter(matrix.proteins)[example]} rows with different '
                "values. A table needs one row for each protein: roll peptides up first."
                + (
                    " If another column names the rows, give it as --id-column, or if one names "
                    f"their samples, as --sample-column: {quoted(text_columns)}."
                    if text_columns
                    else ""
                )
            )
        matrix.notes.append(
            f"Left out, as they have several rows with different values: {', '.join(differing)}."
        )
    rows = [row for protein, row in first.items() if protein not in differing]
    matrix.dropper.dropped["repeated_id"] = len(matrix.proteins) - len(rows)
    matrix.keep(rows)
