"""Whether names look like those of proteins, of peptides, or of neither."""

import re
from collections.abc import Callable, Iterable

from adaptms.formats.numbers import is_number

# UniProt's own pattern for an accession, and the ids of other databases.
_ACCESSION = re.compile(
    r"(?:^|[|;]|__)(?:[OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z\d]{2}\d){1,2}"
    r"|ENS[A-Z]*[GP]\d{11}|[NXWY]P_\d+|[A-Z\d]{1,10}_HUMAN)(?:$|[-|;.])",
    re.IGNORECASE,
)
_ASSAY = re.compile(r"OID\d+|(?:seq[._])?\d{4,5}[-._]\d{1,3}(?:_\d+)?")
_SYMBOL = re.compile(r"[A-Z](?:[A-Z\d;.@-]|orf)*")
_WORD = re.compile(r"(?:[^\W\d]|\d+[A-Z][a-z]*\d)(?:\S|(?<=[;,]) )*")
_MODIFICATION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|^[-A-Z]\.|\.[-A-Z]$")
_PEPTIDE = re.compile(r"[_.n-]*[ACDEFGHIKLMNPQRSTUVWYcm]{6,60}[_./+-]*\d?\+?")
_SITE = re.compile(r".+[_:(-]p?[STYK]\d{1,5}\)?(?:_+\d)?")
# Proteins that nearly every specimen has.
_COMMON_GENES = {"ALB", "A2M", "A1BG", "APOA1", "APOE", "ACTB", "GAPDH", "TTR", "CLU", "SERPINA1"}


def _mostly(test: Callable[[str], object], names: Iterable[str], share: float = 0.5) -> bool:
    some = [name for name in names if name][:500]
    return sum(bool(test(name)) for name in some) > share * len(some)


def are_accessions(names: list[str]) -> bool:
    return _mostly(_ACCESSION.search, names)


def are_proteins(names: list[str]) -> bool:
    """Whether they can be nothing else."""
    return are_accessions(names) or len(_COMMON_GENES.intersection(names)) >= 2


def are_symbols(names: list[str]) -> bool:
    return _mostly(_SYMBOL.fullmatch, names, 0.7)


def are_numbers(names: list[str]) -> bool:
    return _mostly(is_number, names)


def are_ids(names: list[str]) -> bool:
    """Whether they could be ids of proteins: no number, date or free text."""
    return are_accessions(names) or _mostly(
        lambda n: _WORD.fullmatch(n) or _ASSAY.fullmatch(n), names
    )


def are_sites(names: list[str]) -> bool:
    return _mostly(_SITE.fullmatch, names, 0.9)


def are_peptides(names: list[str]) -> bool:
    def bare(name: str) -> str:
        return _MODIFICATION.sub("", _MODIFICATION.sub("", name[:300]))

    # A gene may be spelt in amino acids too, but is seldom long, nor does it end as trypsin cuts.
    return _mostly(lambda name: _PEPTIDE.fullmatch(bare(name)), names, 0.8) and _mostly(
        lambda name: re.search(r"[A-Z]{9}|[KR][_./+-]*\d?\+?$", bare(name)), names
    )


def strangers(titles: list[str]) -> set[str]:
    """Among the titles of columns of proteins, those that are not spelt like the rest."""
    for pattern in (_ACCESSION.search, _ASSAY.fullmatch):
        if _mostly(pattern, titles):
            return {title for title in titles if not pattern(title)}
    if are_symbols(titles):  # some assays have names such as "IL-1 alpha" or "Flt3L"
        return {
            title
            for title in titles
            if re.search(r"^[\W_]|^[a-z]{2}|^[A-Z][a-z]{3}|[\[(%/]", title)
        }
    return {title for title in titles if title.startswith("_")}
