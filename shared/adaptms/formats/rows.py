"""The rows of a table that count, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats, Ints, Mask
from adaptms.formats import limits
from adaptms.formats.dropping import Dropper, is_blank
from adaptms.formats.grids.grid import Batch, Labels
from adaptms.formats.layout import Columns
from adaptms.formats.numbers import is_number, not_a_number, plain_number
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import Plan
from adaptms.formats.run_rows import RunRows, paired


class Rows(NamedTuple):
    """The rows of one batch that are kept."""

    ids: Labels
    genes: Labels | None
    groups: Labels | None
    runs: Ints | None
    values: Floats


def q_value_limits(plan: Plan, options: ReadOptions) -> dict[int, float]:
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


def kept_rows(
    plan: Plan, numeric: list[int], q: dict[int, float], dropper: Dropper, runs: RunRows | None
) -> Iterator[Rows]:
    layout = plan.layout
    # A transposed table describes its proteins above its columns, if at all.
    columns = Columns([] if layout.transposed else plan.header.names)
    genes, suffix, group = map(columns.find, (layout.genes, layout.id_suffix, layout.group))
    flags = {columns.find([title]): reason for title, reason in layout.flags.items()}
    wanted = {plan.id_column, genes, suffix, group, *flags, *plan.text_columns}
    text = [i for i in wanted | (set() if runs is None else runs.columns) if i is not None]
    for i in set(text).intersection([*numeric, *q]):
        title = plan.header.names[i]
        raise InputError(f'column "{title}" holds quantities: it cannot name the rows too.')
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
        if keep.all():
            place = None if runs is None else runs.place(labels)
        else:
            named = ~is_blank(ids)
            # Blank lines are not worth a mention.
            dropper.dropped -= {"no_id": int(np.isnan(values[~named]).all(axis=1).sum())}
            # A run whose every row failed is still a run, but a row of totals is none.
            rows = keep if layout.transposed else named
            placed = {i: take(column, rows) for i, column in labels.items()}
            place = None if runs is None else runs.place(placed)[keep[rows]]
            labels = {i: take(labels[i], keep) for i in (genes, group) if i is not None}
            ids, values = take(ids, keep), values[keep]
        yield Rows(ids, labels.get(genes), labels.get(group), place, values)


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Arrow parses the next batch on another core while this one is gathered."""
    batch = next(batches, None)
    with ThreadPoolExecutor(1) as parser:
        while batch is not None:
            coming = parser.submit(lambda: next(batches, None))
            yield batch
            batch = coming.result()


def take(labels: Labels, rows: Mask) -> Labels:
    return Labels(labels.names, labels.codes[rows])


def _refuse_mixed_column(title: str, column: Labels) -> None:
    """A run whose first rows say "low" must not be passed over as a column of text."""
    if 2 * sum(map(is_number, column.names)) > len(column.names):
        word = next((name for name in column.names if name and not is_number(name)), "")
        raise not_a_number(f'column "{title}"', word)


def check_size(proteins: int, runs: int) -> None:
    limits.check(proteins * runs, limits.VALUES, "values (proteins x samples)")
    limits.check(proteins, limits.PROTEINS, "proteins")
    limits.check(runs, limits.SAMPLES, "samples")
