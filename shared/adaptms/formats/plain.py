"""Plain matrices: where the header is, which way round they are, and which columns are runs."""

import re
import statistics
from itertools import islice

from adaptms.domain.errors import InputError
from adaptms.formats import identifiers
from adaptms.formats.catalog import GENE_TITLES, PEPTIDE_ADVICE, PROTEIN_TITLES, SAMPLE_TITLES
from adaptms.formats.choices import matches, named_column, quoted, spelt
from adaptms.formats.grids.grid import Grid, Header, cell_text
from adaptms.formats.layout import Columns, key
from adaptms.formats.numbers import is_missing, is_number, plain_number
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms.formats.runs import is_raw_file

# Columns that describe a row, in `key` form. Many hold numbers, and would pass for runs.
_ANNOTATION = re.compile(
    r"(first|master|majority)?(protein|gene|entry|peptide)s?"
    r"(group|id|name|description|accession|symbol|length|probability)?s?"
    r"|(n|no|num|number|x)?(of)?(unique|razor|proteotypic|total|all)*"
    r"(peptides|sequences|psms?|proteins|precursors|spectra|aas)"
    r"|precursor(id|charge)|(stripped|modified)?sequence(length|window)?|proteotypic"
    r"|descriptions?|organism|species|fastaheaders?|indistinguishableproteins|maxpepprob"
    r"|id|index|indexlevel\d|unnamed\d|start|end|length|mw(kda)?|molweight(kda)?|mass|score"
    r"|(sequence)?coverage|(adj)?[pq]val(ue)?|padj|fdr|pep|log2?fc|(log2)?foldchange"
    r"|(row|grand)?(total|sum|mean|median|average)(intensity|abundance)?|sd|cv|counts?|ratio"
    r"|.*(spectral|msms|peptide)counts?|refd?int.+|comments?|notes?|remarks?"
    r"|(calc)?pi|(avg|average|monoisotopic)mass|molecularweight|mz|rt|charge|decoy|spectralangle"
    r"|sumpepscore|10lgp|significance|aveexpr|entrez(gene)?(id)?|taxid|taxonomyid"
    r"|modseq.*hash|mods|modsites|modifications?|ptms?|.+(gene|protein)ids?|chromosome|lod|dilution"
    r"|(unique|razor)intensity|toppeptideprobability"
)
_DERIVED = re.compile(r"^(ratio|count)\b.|.\b(ratio|count)$|^# ?[a-z]", re.IGNORECASE)
_TESTS = {"t", "b", "f", "se", "df", "stat"}  # in the results of a comparison
_ABOUT_SAMPLES = {"age", "sex", "batch", "plex", "channel", "site", "subject", "label", "class"}
_ABOUT_SAMPLES |= {"group", "diagnosis", "condition", "replicate", "visit", "time", "bmi"}
_ABOUT_SAMPLES |= {
    "gender",
    "outcome",
    "status",
    "state",
    "disease",
    "target",
    "bioreplicate",
    "mixture",
}
# Columns of numbers in a clinical table, with and without a label or an age among them.
_WIDEST_SHEET, _WIDEST_NUMERIC_SHEET = 300, 10
_INTENSITY = 100_000  # above most clinical values
_PANEL, _PANEL_INTENSITY = 20, 1_000  # so many columns named like genes, of such values
ID_TITLES = (*PROTEIN_TITLES, *GENE_TITLES)
_ADD_IDS = "Add a titled column of accessions or gene names."


def find_header(grid: Grid) -> Header | None:
    """The header of a plain matrix, below any title and export details."""
    filled = [sum(cell != "" for cell in row) for _, row in grid.head]
    wide = [i for i, count in enumerate(filled) if count >= max(filled) - 1 and count]
    named = {key(title) for title in (*ID_TITLES, *SAMPLE_TITLES)}
    for index, (_, row) in enumerate(grid.head):
        if 2 * filled[index] > max(filled) and key(cell_text(row[0])) in named:
            return grid.header(index)
    anywhere = {key(title) for title in (*SAMPLE_TITLES, "source name", "channel")}
    for index in wide[:10]:
        header = grid.header(index)
        below = header.body[0][1:] if header.body else []
        if not anywhere.isdisjoint(map(key, header.names)):  # a sheet need have no number
            return header
        if any(header.names[1:]) and (any(map(is_number, below)) or all(map(is_missing, below))):
            return header
    return None


def is_text(cells: list[str]) -> bool:
    return not any(map(is_number, cells)) and not all(map(is_missing, cells))


def id_column(header: Header, transposed: bool) -> int:
    """The likeliest column of the rows' names."""
    columns = Columns(header.names)
    named = columns.find(SAMPLE_TITLES if transposed else PROTEIN_TITLES)
    if named is not None and (transposed or is_text(header.column(named))):
        return named
    first = header.column(0)
    counts_rows = first[:2] in (["0", "1"], ["1", "2"], ["0"], ["1"])
    if key(header.names[0]) in ("", "id") and not counts_rows:
        return 0
    return next(iter(text_columns(header, 1)), 0)


def text_columns(header: Header, most: int = 30) -> list[int]:
    found = (i for i in range(len(header.names)) if is_text(header.column(i)))
    return list(islice(found, most))


def protein_column(header: Header, options: ReadOptions) -> int:
    """The column of ids, if its rows look like proteins, or are peptides that were asked for."""
    if options.id_column:
        return named_column(Columns(header.names), options.id_column, "--id-column")
    texts = text_columns(header)
    index = id_column(header, transposed=False)
    ids = header.column(index)
    if 2 * len(set(ids)) < len(ids) or identifiers.are_numbers(ids):
        index = next((i for i in texts if identifiers.are_accessions(header.column(i))), index)
        ids = header.column(index)
    if (peptides := peptide_column(header, index)) is not None:
        if options.level == "peptide":
            return peptides
        repeated = len(set(ids)) < len(ids) or Columns(header.names).has("charge")
        if repeated or peptides <= index or not identifiers.are_accessions(ids):
            raise rows_are_peptides(header, peptides)
    if any(re.fullmatch(r"\d+[.,]\d+(e.*)?", cell) for cell in ids):
        raise InputError("its first column holds quantities. It must name the proteins.")
    if identifiers.are_sites(ids) and options.level != "peptide":
        raise InputError(
            f'its rows are modification sites, such as "{ids[0][:40]}". Add the protein table or, '
            "to read them as they are, give --level peptide."
        )
    if not may_name_proteins(header, index):
        others = sorted(
            set(texts) - {index}, key=lambda i: (not _are_proteins(header.column(i)), i)
        )
        raise _which_ids(header, [*others[:5], index], index)
    return index


def may_name_proteins(header: Header, index: int) -> bool:
    """Under a telling title, any text may; else it must be spelt like ids."""
    ids, title = header.column(index), key(header.names[index])
    if title in map(key, ID_TITLES) and not title.startswith("feature"):
        return not identifiers.are_numbers(ids)
    return not any(ids) or identifiers.are_ids(ids)


def peptide_column(header: Header, ids: int) -> int | None:
    """The column of peptide sequences, with their modifications if one has those."""
    found = [
        i
        for i in text_columns(header)
        if (i == ids or re.search("pep|seq|precursor", key(header.names[i])))
        and identifiers.are_peptides(header.column(i))
    ]
    return max(found, key=lambda i: len("".join(header.column(i))), default=None)


def rows_are_peptides(header: Header, index: int) -> InputError:
    columns = Columns(header.names)
    table = next((name for mark, name in PEPTIDE_ADVICE.items() if columns.has(mark)), None)
    return InputError(
        f'its rows are peptides or precursors (column "{header.names[index]}"), not proteins, and '
        f"they are not rolled up. Add {table or 'the protein table'} or, to read them as they "
        "are, give --level peptide."
    )


def _which_ids(header: Header, candidates: list[int], guess: int) -> InputError:
    answers = "; ".join(
        f"{spelt('--id-column', [header.names[i]])} ({quoted(header.column(i)[:2])})"
        for i in candidates
        if header.names[i]
    )
    return InputError(
        f"its rows are called {quoted(header.column(guess)[:3])}, which do not look like proteins. "
        + (f"Which column names them? Give one of: {answers}." if answers else _ADD_IDS)
    )


def value_columns(
    header: Header, taken: set[int], transposed: bool, options: ReadOptions = DEFAULTS
) -> tuple[list[int], list[int]]:
    """The columns that hold quantities, and those of no known title that seem to hold text."""
    values: list[int] = []
    text: list[int] = []
    selected = tuple(text for text in options.select if text != "*")
    tests = _TESTS if Columns(header.names).find(("logFC", "log2FC")) is not None else ()
    for i, title in enumerate(header.names):
        name = key(title)
        if transposed:  # a gene may be called MAX or PEP
            described = name in _ABOUT_SAMPLES or name.startswith("indexlevel")
        else:
            described = bool(_ANNOTATION.fullmatch(name) or _DERIVED.search(title) or name in tests)
        if i in taken or (described and not matches(selected, title)):
            continue
        if title or i > max(taken):
            (text if is_text(header.column(i)) else values).append(i)
    return values, text


def _are_proteins(names: list[str]) -> bool:
    return identifiers.are_proteins(
        [name for name in names[:500] if key(name) not in _ABOUT_SAMPLES]
    )


def _describes_samples(header: Header) -> bool:
    return not _ABOUT_SAMPLES.isdisjoint(map(key, header.names))


def samples_in_rows(header: Header) -> bool:
    """Whether each row is a sample, as in a transposed matrix or a sample sheet."""
    corner, columns = key(header.names[0]), Columns(header.names)
    # Patient numbers such as P00012 look like accessions too, so a telling title comes first.
    if corner in map(key, ID_TITLES):
        return False
    first = header.column(id_column(header, transposed=False))
    if _are_proteins(first) and not _describes_samples(header):
        return corner not in ("sample", "samples") and columns.find(SAMPLE_TITLES) is not None
    return (
        _are_proteins(header.names[1:])
        or _describes_samples(header)
        or columns.find((*SAMPLE_TITLES, "source name")) is not None
        or any(map(is_raw_file, first))
    )


def is_long(header: Header) -> bool:
    """Whether it has a column of samples and one of proteins, with a row for each pair."""
    columns = Columns(header.names)
    samples, proteins = columns.find(SAMPLE_TITLES), columns.find(ID_TITLES)
    if proteins is None or not is_text(header.column(proteins)):
        return False
    if samples is None:
        return _describes_samples(header) and _are_proteins(header.column(proteins))
    repeated = len(set(header.column(samples))) < len(header.body)
    return repeated or _are_proteins(header.column(proteins))


def typical(header: Header, columns: list[int]) -> float:
    """The median of the first numbers in these columns."""
    cells = (cell for i in columns for cell in header.column(i))
    found = (plain_number(cell, ".") or plain_number(cell, ",") for cell in cells)
    return statistics.median([float(number) for number in found if number] or [0])


def is_sheet(header: Header) -> bool:
    """For a table with samples in its rows: whether its columns are not proteins."""
    if _are_proteins(header.names[1:]):
        return False
    values, text = value_columns(header, {id_column(header, transposed=True)}, transposed=True)
    size = typical(header, values[:500])
    symbols = identifiers.are_symbols([header.names[i] for i in values])
    if len(values) >= _PANEL and symbols and size > _PANEL_INTENSITY:
        return False
    if text or _describes_samples(header):
        return len(values) < _WIDEST_SHEET
    return len(values) < 2 or (len(values) < _WIDEST_NUMERIC_SHEET and size < _INTENSITY)
