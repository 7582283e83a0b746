"""Gather the rows of a wide or a long table into one matrix of proteins by runs."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats, Ints, Mask
from adaptms.formats import limits
from adaptms.formats.choices import is_chosen, none_chosen, quoted
from adaptms.formats.dropping import Dropper, is_blank, untagged
from adaptms.formats.grids.grid import Batch, Labels
from adaptms.formats.layout import Columns, Family, key
from adaptms.formats.numbers import is_number, not_a_number, plain_number
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import Plan
from adaptms.formats.run_rows import RunRows, paired, positions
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


class _Rows(NamedTuple):
    """The rows of one batch that are kept."""

    ids: Labels
    genes: Labels | None
    groups: Labels | None
    runs: Ints | None
    values: Floats


def gather(plan: Plan, family: Family, options: ReadOptions, sha256: Future[str]) -> Matrix:
    columns, layout = Columns(plan.header.names), plan.layout
    q_limits = _q_limits(plan, options)
    baseline = [i for i in [columns.find(layout.baseline)] if i is not None]
    dropper = Dropper(options.contaminants)
    runs = plan.families[family]
    rows = None if plan.run_column is None else RunRows(plan)
    batches = _kept_rows(plan, [*runs, *baseline], q_limits, dropper, rows)
    if rows is not None and not layout.transposed:
        # Beside q-values, zero means "not quantified". Elsewhere it may be a logarithm.
        matrix = _long(plan, batches, rows, dropper, keep_zero=not layout.q_values)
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


def _q_limits(plan: Plan, options: ReadOptions) -> dict[int, float]:
    """Each column of q-values that is applied, with its limit."""
    columns = Columns(plan.header.names)
    for rule in plan.layout.q_values if options.q_value != 1 else ():
        filled = columns.find([rule.filled]) if rule.filled else None
        cells = [] if filled is None else plan.header.column(filled)
        in_use = any(float(plain_number(c, ".") or plain_number(c, ",") or 0) for c in cells)
        if (rule.marks and columns.find(rule.marks) is None) or (rule.filled and not in_use):
            continue
        found = {columns.find([title]): limit for title, limit in rule.limits.items()}
        return {i: options.q_value or limit for i, limit in found.items() if i is not None}
    return {}


def _kept_rows(
    plan: Plan, numeric: list[int], q: dict[int, float], dropper: Dropper, runs: RunRows | None
) -> Iterator[_Rows]:
    layout = plan.layout
    # A transposed table describes its proteins above its columns, if at all.
    columns = Columns([] if layout.transposed else plan.header.names)
    genes, suffix, group = map(columns.find, (layout.genes, layout.id_suffix, layout.group))
    flags = {columns.find([title]): reason for title, reason in layout.flags.items()}
    wanted = {plan.id_column, genes, suffix, group, *flags, *plan.text_columns}
    text = [i for i in wanted | (set() if runs is None else runs.columns) if i is not None]
    q_limits = np.array([*q.values()]) * (1 + 1e-6)  # in 32 bits, 0.05 is a little more
    for batch in _read_ahead(plan.grid.batches(plan.header, text, [*numeric, *q])):
        labels: dict[int | None, Labels] = dict(zip(text, batch.text, strict=True))
        for i in plan.text_columns:
            _refuse_mixed_column(plan.header.names[i], labels[i])
        ids = labels[plan.id_column]
        ids = ids if suffix is None else paired(ids, labels[suffix], "{}|{}")
        values, q_values = np.hsplit(batch.numbers, [len(numeric)])
        doubted = {"q_value": (q_values > q_limits).any(axis=1)} if q else {}
        marks = [(reason, labels[i]) for i, reason in flags.items() if i is not None]
        keep = dropper.keep(ids, marks, **doubted)
        # A run is placed before its rows are dropped, so that one that failed is still seen.
        early = runs is not None and not layout.transposed
        place = runs.place(labels) if runs is not None and early else None
        if not keep.all():  # blank lines are not worth a mention
            dropper.dropped -= {"no_id": int(np.isnan(values[is_blank(ids)]).all(axis=1).sum())}
            labels = {i: _take(column, keep) for i, column in labels.items()}
            ids, values = _take(ids, keep), values[keep]
            place = None if place is None else place[keep]
        if runs is not None and not early:
            runs.place(labels)
        yield _Rows(ids, labels.get(genes), labels.get(group), place, values)


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Arrow parses the next batch on another core while this one is gathered."""
    batch = next(batches, None)
    with ThreadPoolExecutor(1) as parser:
        while batch is not None:
            coming = parser.submit(lambda: next(batches, None))
            yield batch
            batch = coming.result()


def _take(labels: Labels, rows: Mask) -> Labels:
    return Labels(labels.names, labels.codes[rows])


def _refuse_mixed_column(title: str, column: Labels) -> None:
    """A run whose first rows say "low" must not be passed over as a column of text."""
    if 2 * sum(map(is_number, column.names)) > len(column.names):
        word = next((name for name in column.names if name and not is_number(name)), "")
        raise not_a_number(f'column "{title}"', word)


def _refuse_cut_number(values: Floats) -> None:
    """A file cut inside its last number still parses, but that number is then far too small."""
    others = values.ravel()[-5_000:-1]
    others = others[others > 0]
    if len(others) >= 20 and 0 < values[-1, -1] < others.min() / 5 and others.min() > 100:
        raise InputError(
            f"it stops without a line end at {values[-1, -1]:g}, far below its other values, "
            "so it seems truncated. Copy it again or, if it is whole, end its last line."
        )


def _wide(batches: Iterator[_Rows], runs: list[Run], dropper: Dropper) -> Matrix:
    ids: list[str] = []
    genes: list[str] = []
    groups: list[str] = []
    blocks = []
    for rows in batches:
        ids += rows.ids.cells()
        genes += rows.genes.cells() if rows.genes else [""] * len(rows.values)
        groups += rows.groups.cells() if rows.groups else []
        blocks.append(rows.values)
        _check_size(len(ids), len(runs))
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
    genes = [_take(row(title), keep).cells() for title in plan.layout.genes if key(title) in above]
    matrix.proteins = _take(titles, keep).cells()
    matrix.genes = genes[0] if genes else [""] * len(matrix.proteins)
    matrix.values = matrix.values.T if keep.all() else matrix.values.T[keep]


def _name_runs(
    matrix: Matrix, rows: RunRows, options: ReadOptions, sha256: str, choose: bool
) -> None:
    runs, matrix.values = rows.runs(matrix.values, options, sha256)
    if not all(run.name for run in runs):
        raise InputError("some rows name no run. Fill it in on every row.")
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


def _long(
    plan: Plan, batches: Iterator[_Rows], runs: RunRows, dropper: Dropper, keep_zero: bool
) -> Matrix:
    """A report repeats a protein's quantity on each of its precursors: it is never summed."""
    proteins: dict[str, int] = {}
    genes: dict[int, str] = {}
    values: Floats = np.empty((0, 0))  # (runs, proteins)
    for batch in batches:
        assert batch.runs is not None
        row = positions(batch.ids, proteins)
        _check_size(len(proteins), len(runs))
        values = _grown(values, len(runs), len(proteins))
        if batch.genes and len(genes) < len(proteins):
            new = row >= len(genes)
            genes.update(zip(row[new].tolist(), _take(batch.genes, new).cells(), strict=True))
        cell, value = batch.runs * values.shape[1] + row, batch.values[:, 0]
        seen = np.isfinite(value) & (value != 0)
        if not seen.all():
            if keep_zero:
                zeros = cell[value == 0]
                values.put(zeros[np.isnan(values.take(zeros))], 0)
            cell, value = cell[seen], value[seen]
        before = values.take(cell)
        values.put(cell, value)
        after = values.take(cell)
        for other, doubted in ((after, after != value), (before, np.abs(before) > 0)):
            differ = np.flatnonzero(doubted)
            for i in differ[np.abs(other[differ] - value[differ]) > 1e-4 * np.abs(value[differ])]:
                run, protein = divmod(int(cell[i]), values.shape[1])
                raise _two_values(plan, list(proteins)[protein], runs.name(run), value[i], other[i])
    named = [genes.get(row, "") for row in range(len(proteins))]
    return Matrix(list(proteins), named, [], values.T[: len(proteins)], dropper)


def _two_values(plan: Plan, protein: str, run: str, one: float, other: float) -> InputError:
    used = {plan.id_column, plan.run_column, *(i for runs in plan.families.values() for i in runs)}
    rest = quoted((title for i, title in enumerate(plan.header.names) if i not in used), 20)
    return InputError(
        f'"{protein}" has two values in run "{run}": {one:g} and {other:g}. Either two runs share '
        "a name, or the rows are peptides: give one quantity for each protein and run."
        + (
            " If another column tells them apart, name it with --sample-column, or with "
            f"--id-column (and --level peptide): {rest}."
            if rest
            else ""
        )
    )


def _grown(values: Floats, runs: int, proteins: int) -> Floats:
    """A report goes run by run, and runs are added in place. New proteins soon become rare."""
    known, room = values.shape
    if proteins > room:
        grown = np.full((runs, proteins + proteins // 5 * bool(room)), np.nan)
        grown[:known, :room] = values
        return grown
    if runs > known:
        values.resize((runs, room), refcheck=False)  # the caller keeps no view of it
        values[known:] = np.nan
    return values


def _check_size(proteins: int, runs: int) -> None:
    limits.check(proteins * runs, limits.VALUES, "values (proteins x samples)")
    limits.check(proteins, limits.PROTEINS, "proteins")
    limits.check(runs, limits.SAMPLES, "samples")
