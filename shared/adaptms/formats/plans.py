"""Recognise a file's format from its first rows, and decide which columns to read."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from adaptms.domain.errors import InputError
from adaptms.domain.sample import UNSPECIFIED
from adaptms.formats import catalog, identifiers, misfits, plain
from adaptms.formats.choices import is_chosen, is_named, named_column, none_chosen, quoted, spelt
from adaptms.formats.grids.grid import Grid, Header, cell_text
from adaptms.formats.layout import Columns, Family, Layout, key
from adaptms.formats.options import ReadOptions
from adaptms.formats.runs import Run, named_run
from adaptms.formats.stacked import Stacked, unstack
from adaptms.formats.titles import UNNAMED, channel_runs, families_in

MATRIX, TRANSPOSED = "matrix", "matrix_transposed"
FORMATS = (*dict.fromkeys(layout.name for layout in catalog.LAYOUTS), MATRIX, TRANSPOSED)
_REPORTER = 1_000  # above any count or score
_PLAIN = (Family(UNSPECIFIED, UNSPECIFIED),)


class IsSheetError(InputError):
    """The file describes samples, and holds no measurements."""


@dataclass(frozen=True)
class Plan:
    grid: Grid
    header: Header
    layout: Layout
    id_column: int  # what names the rows: proteins or, in a transposed table, runs
    families: dict[Family, dict[int, Run]]  # those in the file, best first: position -> run
    run_column: int | None = None  # where the runs are in rows
    text_columns: list[int] = field(default_factory=list)  # neither runs nor known annotation
    assays: Stacked | None = None  # what a transposed table says of its columns
    notes: list[str] = field(default_factory=list)
    vouched: bool = True  # the format says which columns are runs; else their values must show it


def recognise(grids: Iterable[Grid], options: ReadOptions) -> Plan:
    """The plan for the first grid that holds measurements."""
    if options.format not in (None, *FORMATS):
        raise InputError(f'no format "{options.format}". Give one of: {", ".join(FORMATS)}.')
    refusals = []
    for grid in grids:
        try:
            plan = _stacked_plan(grid, options) or _engine_plan(grid, options)
            return _chosen(plan or _plain_plan(grid, options), options)
        except InputError as refusal:
            refusals.append(refusal)
    sheets = [refusal for refusal in refusals if isinstance(refusal, IsSheetError)]
    raise (sheets or refusals or [InputError("the workbook has no visible worksheet.")])[0]


def _stacked_plan(grid: Grid, options: ReadOptions) -> Plan | None:
    for layout in catalog.LAYOUTS:
        wanted = layout.transposed and options.format in (None, TRANSPOSED, layout.name)
        if wanted and (table := unstack(grid, layout, options)):
            names = table.header.names
            runs = _run_column(Columns(names), layout, options)
            if runs is None:
                raise _which_samples(table.header, f'it has no column "{layout.runs[0]}".')
            found = {table.family: {i: Run(names[i]) for i in table.assays}}
            return Plan(table.grid, table.header, layout, runs, found, runs, assays=table)
    return None


def _run_column(columns: Columns, layout: Layout, options: ReadOptions) -> int | None:
    if options.sample_column:
        return named_column(columns, options.sample_column, "--sample-column")
    return columns.find(layout.runs)


def _engine_plan(grid: Grid, options: ReadOptions) -> Plan | None:
    if options.format in (MATRIX, TRANSPOSED):
        return None
    layouts = [one for one in catalog.LAYOUTS if options.format in (None, one.name)]
    telling = {key(title) for layout in layouts for title in (*layout.ids, *layout.marks)}
    telling |= {key(options.id_column)} if options.id_column else set()
    for index, (_, row) in enumerate(grid.head):
        # Most cells are numbers, and no title begins like one.
        titles = [cell_text(c) for c in row if isinstance(c, str) and not "+" <= c[:1] <= "9"]
        columns = Columns(titles)
        for marks, reason in catalog.WRONG_TABLES.items():
            if columns.has(*marks):
                raise InputError(reason)
        if telling.isdisjoint(map(key, titles)):
            continue
        header = grid.header(index)
        columns = Columns(header.names)
        plans = (_fit(grid, header, columns, layout, options) for layout in layouts)
        if plan := _at_level(filter(None, plans), options):
            return _earned(plan, options) if plan.layout.name == catalog.LONG_TABLE else plan
        _refuse_incomplete(grid, header, columns, layouts)
    if options.format:
        wanted = " or ".join(f'"{title}"' for title in layouts[0].ids[:2])
        raise InputError(f"not {options.format}: it lacks a column {wanted}, or the quantities.")
    return None


def _refuse_incomplete(grid: Grid, header: Header, columns: Columns, layouts: list[Layout]) -> None:
    """An engine's table that fits no layout must not pass for a plain matrix."""
    if columns.find(catalog.ENGINE_COLUMNS) is None:
        return
    for layout in layouts:
        marked = columns.find(layout.marks) is not None and columns.find(layout.unless) is None
        lacks_ids = marked and not layout.runs and columns.find(layout.ids) is None
        if lacks_ids and not layout.bare and families_in(grid, header.names, layout.families):
            raise InputError(
                f'it looks like {layout.name}, but has no column "{layout.ids[0]}" to name its '
                "proteins. Export it again with that column, or name another with --id-column."
            )
    if any(columns.find(layout.ids) is not None for layout in layouts):
        raise InputError(
            "it has identifications but no quantities for single samples. "
            "Export it again with each sample's protein quantity or, if its columns of "
            f"quantities were renamed, say --format {MATRIX}."
        )


def _at_level(plans: Iterable[Plan], options: ReadOptions) -> Plan | None:
    first = None
    for plan in plans:
        first = first or plan
        if options.level in (None, plan.layout.level) and plan.layout.name == first.layout.name:
            return plan
    if first and first.layout.name != catalog.LONG_TABLE:
        raise InputError(
            f"it has {first.layout.level} quantities only. "
            f"Add the {options.level} table, or leave out --level."
        )
    return first


def _fit(
    grid: Grid, header: Header, columns: Columns, layout: Layout, options: ReadOptions
) -> Plan | None:
    is_long = layout.name == catalog.LONG_TABLE
    needed = (layout.after, () if options.format and not layout.after else layout.marks)
    if layout.transposed or columns.find(layout.unless) is not None:
        return None
    if any(titles and columns.find(titles) is None for titles in needed):
        return None
    ids = columns.find(layout.ids)
    named = columns.find(filter(None, [options.id_column])) is not None
    if ids is None and not (named and (is_long or (layout.marks and not layout.bare))):
        return None
    runs = columns.find(layout.runs)
    if options.sample_column and (is_long or runs is not None):
        runs = columns.find([options.sample_column])
    if layout.runs and runs is None:
        return None
    if options.id_column:
        ids = named_column(columns, options.id_column, "--id-column")
    assert ids is not None
    if layout.bare:
        return _bare_plan(grid, header, layout, ids, options)
    families = layout.families
    if is_long and options.quantity:
        families = (*families, Family(options.quantity, UNSPECIFIED))
    ends = [i for title in layout.means_between if (i := columns.find([title])) is not None]
    means = range(*sorted([*ends, len(header.names)][:2])) if ends else ()
    found = families_in(
        grid, ["" if i in means else t for i, t in enumerate(header.names)], families
    )
    unnamed = all(run.name == UNNAMED for each in found.values() for run in each.values())
    if unnamed and runs is None and columns.find(catalog.SAMPLE_TITLES) is not None:
        return None  # not one run's table, but a long one
    vouched = not layout.means_between
    return Plan(grid, header, layout, ids, found, runs, vouched=vouched) if found else None


def _earned(plan: Plan, options: ReadOptions) -> Plan:
    """A plain long table, if it has one quantity and its ids are those of proteins."""
    header, index = plan.header, plan.id_column
    if len(plan.families) > 1 and not options.quantity:
        titles = [header.names[i] for runs in plan.families.values() for i in runs]
        answers = " or ".join(spelt("--quantity", [title]) for title in titles)
        raise InputError(f"a long table with several quantities. Choose one: {answers}.")
    peptides = plain.peptide_column(header, index)
    if options.level == "peptide" and not options.id_column and peptides is not None:
        index = peptides
    elif peptides == index or not plain.may_name_proteins(header, index):
        index = plain.protein_column(header, options)
    return replace(plan, id_column=index, layout=_of_level(plan.layout, header, options))


def _of_level(layout: Layout, header: Header, options: ReadOptions) -> Layout:
    if options.level != "peptide":
        return layout
    titles = ("charge", "precursor charge", "z")
    charge = Columns(header.names).find(titles)
    # Sage writes -1 where it has summed a peptide's charges.
    told = charge is not None and any(cell.isdigit() for cell in header.column(charge))
    return replace(layout, level="peptide", id_suffix=titles if told else ())


def _bare_plan(
    grid: Grid, header: Header, layout: Layout, id_column: int, options: ReadOptions
) -> Plan | None:
    """None if the layout's runs follow some column, and none does."""
    columns, names = Columns(header.names), header.names
    start = columns.find(layout.after)
    taken = {i for i in (id_column, columns.find(layout.genes), start) if i is not None}
    values, text = plain.value_columns(header, taken, layout.transposed, options)
    if start is not None:
        later = [i for i in values if i > start and names[i]]
        if not (later or layout.baseline):  # unless its columns were moved
            later = [i for i in values if plain.typical(header, [i]) > _REPORTER]
        if not layout.baseline and len(later) < 2:
            return None
        values = later or values
    if not any(names[i] for i in values):
        raise InputError(
            "it has no quantities: no column of numbers is named after a sample. "
            f"Found {quoted(names)}. If some are runs, name them with --select."
        )
    notes = []
    if layout.transposed:
        odd = set() if options.select else identifiers.strangers([names[i] for i in values])
        runs = {i: Run(names[i]) for i in values if not (names[i] and names[i] in odd)}
    elif layout.channels:
        runs, unused = channel_runs({i: names[i] for i in values}, one_plex=not layout.baseline)
        if unused:
            notes = [f"Channels left out, as unused or named alike: {', '.join(unused)}."]
    else:
        lone = len(values) == 1 and misfits.names_no_run(names[values[0]])
        runs = {i: named_run(UNNAMED if lone else names[i]) for i in values}
    if not runs:
        raise InputError(f"it has no quantities: {quoted(names[i] for i in values)} are no runs.")
    run_column = id_column if layout.transposed else None
    vouched = layout.transposed
    found = {layout.families[0]: runs}
    return Plan(grid, header, layout, id_column, found, run_column, text, None, notes, vouched)


def _plain_plan(grid: Grid, options: ReadOptions) -> Plan:
    header = plain.find_header(grid)
    if header is None:
        raise InputError(
            "not a known format, and no quantities found. A plain matrix has proteins in its "
            "first column and one column of numbers for each sample."
        )
    columns = Columns(header.names)
    transposed = options.format == TRANSPOSED
    if options.format is None:
        named = columns.find(filter(None, [options.sample_column])) is not None
        has_ids = columns.find(filter(None, [options.id_column, *plain.ID_TITLES])) is not None
        if plain.is_long(header) or (named and has_ids):
            raise _incomplete_long_table(header, options)
        transposed = named or plain.samples_in_rows(header)
        if transposed and plain.is_sheet(header):
            raise IsSheetError(
                "this is a sample sheet, with no quantities: give it with --sheet. "
                f"If its columns are proteins, say --format {TRANSPOSED}."
            )
    if transposed:
        layout = Layout(TRANSPOSED, (), _PLAIN, level=options.level or "protein", transposed=True)
        ids = _run_column(columns, layout, options)
        ids = plain.id_column(header, transposed=True) if ids is None else ids
    else:
        layout = _of_level(Layout(MATRIX, (), _PLAIN, genes=catalog.GENE_TITLES), header, options)
        ids = plain.protein_column(header, options)
        # Columns copied out of an engine's table may still be of several families.
        for families in () if options.select else (catalog.FRAGPIPE, catalog.MAXQUANT):
            if len(found := families_in(grid, header.names, families)) > 1:
                layout = replace(layout, families=families)
                return Plan(grid, header, layout, ids, found, vouched=False)
    plan = _bare_plan(grid, header, layout, ids, options)
    assert plan is not None
    return plan


def _incomplete_long_table(header: Header, options: ReadOptions) -> InputError:
    if not options.sample_column and Columns(header.names).find(catalog.SAMPLE_TITLES) is None:
        return _which_samples(header, "a long table, but no column is known to name the samples.")
    numeric = (t for i, t in enumerate(header.names) if not plain.is_text(header.column(i)))
    return InputError(
        "a long table, but none of its columns is known as a quantity. "
        f"Name one with --quantity; found {quoted(numeric, 20)}."
    )


def _which_samples(header: Header, problem: str) -> InputError:
    return InputError(f"{problem} Name one with --sample-column; found {quoted(header.names, 20)}.")


def _chosen(plan: Plan, options: ReadOptions) -> Plan:
    """The plan without the columns that the user left out, if the rest are of one quantity."""
    names = plan.header.names
    if plan.run_column is not None and not plan.layout.transposed:
        return plan  # its runs are not known yet
    families = {
        family: kept
        for family, runs in plan.families.items()
        if (kept := {i: r for i, r in runs.items() if is_chosen(options, names[i], r.name)})
    }
    if not families:
        raise none_chosen(names[i] for runs in plan.families.values() for i in runs)
    vouched = plan.vouched or "*" in options.select
    if not vouched:
        titles = [names[i] for i in next(iter(families.values()))]
        if not all(is_named(options, title) for title in titles):
            misfits.ask_about_titles(titles, selected=bool(options.select))
    text = [i for i in plan.text_columns if is_chosen(options, names[i])]
    return replace(plan, families=families, text_columns=text, vouched=vouched)
