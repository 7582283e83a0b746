"""Which files of a folder tree are worth reading, judged by their names alone."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

OPTIONS_FILE = "adaptms.toml"

_TABLE = re.compile(r".*\.(tsv|csv|txt|tab|parquet|xlsx|xlsm|xls|mztab|sdrf|adat)")
# What a lab may take for a result that will be read.
_UNREAD = re.compile(r".*\.(zip|7z|rar|tar|tgz|bz2|xz|zst|ods|xlsb|numbers|h5ad|feather|rds|rdata)")
_PACKED_RUN = re.compile(r".*\.(d|raw|wiff|mzml)\.\w+")
_HIDDEN = re.compile(r"[.~].*|.*[._-](te?mp|part|partial)\.\w+")
_SKIPPED_FOLDER = re.compile(r"[.~$].*|__macosx|(?!out_).*\.(d|raw)|te?mp|\w*[._]te?mp")
# Intermediates, but only inside an engine's output: a lab may call a folder "transfer" too.
_ENGINE_FOLDERS = {"library", "transfer", "quant", "figures"}
_ALONE = "named like a log or a side table, and no table of proteins is beside it"
_ALPHADIA_FILE = re.compile(
    r"(frozen_)?config\.yaml|pg\.matrix\..*|stat\.tsv|precursors\..*|log\.txt"
)
_SIDE_FILE = re.compile(
    "|".join(
        (
            r"(.*[._-])?(log|readme|licen[cs]e)([._-].*)?\.txt",
            # DIA-NN
            r".*(pr_matrix|gg_matrix|unique_genes_matrix|first-pass|\.stats|\.manifest|\.auto\.).*",
            r".*(protein_description|sites_\d+|site_report|\.xic|\.mobilogram)\.\w+",
            r"(.*[._-])?(spec)?lib(rary)?(\.predicted)?\.\w+",
            # AlphaDIA
            r"(stat|internal|frag|psm|(precursor|peptide|fragment\w*)\.matrix|speclib.*)\.\w+",
            # MaxQuant
            r"(peptides|evidence|msms|msmsscans|ms3scans|msscans|allpeptides|matchedfeatures)\.txt",
            r"(modificationspecificpeptides|mzrange|parameters|summary|librarymatch|.*sites)\.txt",
            r"#runningtimes\.txt|experimentaldesign.*\.txt",
            # FragPipe and TMT-Integrator
            r"(combined_)?(ion|peptide|modified_peptide|site_.*)\.tsv|(mbr_|reprint\.|msstats).*",
            r"(filelist.*|.*annotation)\.txt|(experiment_annotation|sdrf|global\..*)\.tsv",
            r".*_(label_)?quant\.(csv|tsv)",
            r"(abundance|ratio)_(gene|peptide|modified-peptide|multi-site|single-site).*",
            # Proteome Discoverer and Spectronaut
            r".*_(psms|msmsspectruminfo|inputfiles|quanspectra|resultstatistics)\.txt",
            r".*(\.setup|analysislog|analysisoverview|conditionsetup|runsummary)\.\w+",
        )
    )
)
# A file is passed over when the one on the right, from the same search, is beside it.
_BETTER = [
    (re.compile(pattern), better)
    for pattern, better in (
        (r"(.*)\.(?:tsv|parquet)", r"\1.pg_matrix.tsv"),
        (r"(.*)\.tsv", r"\1.parquet"),
        (r"precursors\.\w+", "pg.matrix.tsv"),
        (r"precursors\.\w+", "pg.matrix.parquet"),
        (r"ratio_(.*)", r"abundance_\1"),
        (r"(abundance|ratio)_protein_none\.tsv", r"\1_protein_md.tsv"),
        (r"(.*)_peptidegroups\.txt", r"\1_proteins.txt"),
    )
]


@dataclass
class Scan:
    """A folder tree's files to read, and what is not read though a person might expect it."""

    files: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)  # with the reason


def find_files(folder: Path) -> list[Path]:
    """The measurements, sample sheets and option files under a folder, in a fixed order."""
    return scan(folder).files


def scan(folder: Path) -> Scan:
    """Look through a folder tree."""
    found = Scan()

    def unlisted(error: OSError) -> None:
        found.passed_over[Path(error.filename)] = f"the folder cannot be read: {error.strerror}"

    covered: set[str] = set()  # FragPipe's folders for single experiments
    for root, folders, files in os.walk(folder, onerror=unlisted):
        # Of a table and its gzipped copy, the table is read.
        names = {name.lower().removesuffix(".gz"): name for name in sorted(files, key=len)[::-1]}
        names = {name: file for name, file in names.items() if not _HIDDEN.fullmatch(name)}
        is_output = any(map(_ALPHADIA_FILE.fullmatch, names)) or any(
            part.startswith("out_") or part.lower() == "alphadia" for part in Path(root).parts[-2:]
        )
        folders[:] = [
            name
            for name in folders
            if not _SKIPPED_FOLDER.fullmatch(name.lower())
            and not (is_output and name.lower() in _ENGINE_FOLDERS)
        ]
        if "tmt-report" in folders:
            names.pop("combined_protein.tsv", None)
        if "tmt-report" in folders or "combined_protein.tsv" in names:
            covered |= {root, *(str(Path(root, name)) for name in folders)}
        if root in covered:
            names.pop("protein.tsv", None)
        wanted = [Path(root, names[name]) for name in names if _is_wanted(name, names)]
        found.files += wanted + [Path(root, names[name]) for name in names if name == OPTIONS_FILE]
        for name, file in names.items():
            if _UNREAD.fullmatch(name) and not _PACKED_RUN.fullmatch(name):
                found.passed_over[Path(root, file)] = "no type that is read: unpack or export it"
            elif _TABLE.fullmatch(name) and not wanted and root not in covered:
                found.passed_over[Path(root, file)] = _ALONE
        for link in filter(Path.is_symlink, (Path(root, name) for name in folders)):
            found.passed_over[link] = "a link to a folder, which is not followed"
    found.files.sort()
    return found


def better_than(name: str) -> set[str]:
    """The names, in lower case, of the same search's tables that are read in place of this one."""
    lower = name.lower().removesuffix(".gz")
    return {
        found.expand(better) for pattern, better in _BETTER if (found := pattern.fullmatch(lower))
    }


def _is_wanted(name: str, beside: dict[str, str]) -> bool:
    if not _TABLE.fullmatch(name) or _SIDE_FILE.fullmatch(name):
        return False
    return beside.keys().isdisjoint(better_than(name))
