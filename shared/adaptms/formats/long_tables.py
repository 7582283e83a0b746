"""Pivot a table that has a row for each run and protein, or for each precursor."""

from collections.abc import Iterator

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats
from adaptms.formats import plain
from adaptms.formats.catalog import LONG_TABLE
from adaptms.formats.choices import quoted
from adaptms.formats.plans import Plan
from adaptms.formats.rows import Rows, check_size, take
from adaptms.formats.run_rows import NO_RUN, RunRows, positions


def pivot(
    plan: Plan, batches: Iterator[Rows], runs: RunRows
) -> tuple[list[str], list[str], Floats]:
    """The proteins, their genes, and their values (proteins, runs).

    A report repeats a protein's quantity on each of its precursors: it is never summed.
    """
    # Beside q-values, zero means "not quantified". Elsewhere it may be a logarithm.
    keep_zero = not plan.layout.q_values
    proteins: dict[str, int] = {}
    genes: dict[int, str] = {}
    values: Floats = np.empty((0, 0))  # (runs, proteins)
    for batch in batches:
        assert batch.runs is not None
        row = positions(batch.ids, proteins)
        check_size(len(proteins), len(runs))
        values = _grown(values, len(runs), len(proteins))
        if batch.genes and len(genes) < len(proteins):
            new = row >= len(genes)
            genes.update(zip(row[new].tolist(), take(batch.genes, new).cells(), strict=True))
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
    return list(proteins), named, values.T[: len(proteins)]


def _two_values(plan: Plan, protein: str, run: str, one: float, other: float) -> InputError:
    if not run:
        return InputError(NO_RUN)
    if plan.layout.level == "protein" and plan.layout.name == LONG_TABLE:
        peptides = plain.peptide_column(plan.header, plan.id_column)
        if peptides is not None:
            return plain.rows_are_peptides(plan.header, peptides)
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
