"""Every format that is recognised, as data. The first that fits a header is taken."""

import re

from adaptms.domain.sample import UNSPECIFIED
from adaptms.formats.layout import AFTER, BEFORE, EITHER, Family, Layout, QValues
from adaptms.formats.platforms import PLATFORMS
from adaptms.formats.tmt import TMT_RATIO

# What people call these columns in tables of their own.
PROTEIN_TITLES = (
    "OlinkID", "SeqId",
    "protein group", "protein groups", "protein", "proteins", "protein id", "protein ids",
    "accession", "accessions", "protein accession", "uniprot", "uniprot id", "uniprot accession",
    "protein name", "feature", "feature id",
)  # fmt: skip
GENE_TITLES = ("genes", "gene", "gene names", "gene name", "gene symbol", "symbol")
SAMPLE_TITLES = (
    "sample_id", "raw file", "raw file name", "R.FileName", "run", "run name", "run id",
    "sample name", "sample", "samples", "file name", "data file", "file",
)  # fmt: skip

_DIANN_RUN = {"Q.Value": 0.01, "PG.Q.Value": 0.05}
_DIANN_GLOBAL = {"Global.Q.Value": 0.01, "Global.PG.Q.Value": 0.01}
_DIANN_Q = (
    # Before version 2, the library's q-values replace the global ones after MBR, which fills them.
    QValues(
        {**_DIANN_RUN, "Lib.Q.Value": 0.01, "Lib.PG.Q.Value": 0.01},
        marks=("File.Name", "PG.Normalised"),
        filled="Lib.PG.Q.Value",
    ),
    QValues({**_DIANN_RUN, **_DIANN_GLOBAL}, marks=("File.Name", "PG.Normalised")),
    QValues({**_DIANN_RUN, **_DIANN_GLOBAL, "Lib.Q.Value": 0.01}),
)
# The run's own protein q-value says nothing against a precursor.
_DIANN_PRECURSOR_Q = tuple(
    QValues({t: limit for t, limit in q.limits.items() if t != "PG.Q.Value"}, q.marks, q.filled)
    for q in _DIANN_Q
)
_DIANN_FLAGS = {"Decoy": "decoy"}
_MAXQUANT_FLAGS = {
    "Reverse": "decoy",
    "Decoy": "decoy",
    "Only identified by site": "site_only",
    "Potential contaminant": "contaminant",
    "Contaminant": "contaminant",
}
_REPORTER = r"{}~(?P<number>\d+)(?:[ ._](?P<plex>.+))?"
MAXQUANT = (
    Family("Reporter intensity corrected", "maxquant_reporter", _REPORTER),
    Family("Reporter intensity", "maxquant_reporter", _REPORTER),
    Family("LFQ intensity", "maxquant_lfq", BEFORE),
    Family("Intensity", "maxquant_intensity", BEFORE),
    Family("iBAQ", "maxquant_ibaq", "(?!iBAQ~peptides$)" + BEFORE),
    Family("Top3", "maxquant_top3", BEFORE),
)
# Older versions say "Razor" where newer ones say nothing.
FRAGPIPE = tuple(
    Family(name, f"fragpipe_{kind}", "(?!Combined[ .])" + AFTER)
    for name, kind in {
        "MaxLFQ Intensity": "maxlfq",
        "MaxLFQ Razor Intensity": "maxlfq",
        "Intensity": "intensity",
        "Razor Intensity": "intensity",
        "MaxLFQ Unique Intensity": "maxlfq_unique",
        "MaxLFQ Total Intensity": "maxlfq_total",
        "Unique Intensity": "unique_intensity",
        "Total Intensity": "total_intensity",
    }.items()
)
_TMT_INTEGRATOR = (Family("TMT-Integrator abundance", TMT_RATIO),)
_SPECTRONAUT = (
    Family("PG.Quantity", "spectronaut_quantity", AFTER),
    Family("PG.Log2Quantity", "spectronaut_quantity", AFTER, "log2"),
    Family("PG.MS2Quantity", "spectronaut_ms2", AFTER),
    Family("PG.MS1Quantity", "spectronaut_ms1", AFTER),
)
_SPECTRONAUT_PEPTIDES = (Family("PEP.Quantity", "spectronaut_peptide", AFTER),)
_SPECTRONAUT_IDS = ("PG.ProteinGroups", "PG.ProteinAccessions", "PG.UniProtIds")
_SPECTRONAUT_PEPTIDE_IDS = ("PEP.GroupingKey", "PEP.StrippedSequence")
_SPECTRONAUT_RUNS = ("R.FileName", "R.Raw File Name", "R.Label")
_SPECTRONAUT_ABOUT = {"acquired_at": ("R.Run Date",), "instrument": ("R.Instrument Name",)}
_FILE = r"{}~(?P<file>(?:F\d+|(?:F\d+)?~1[1-3]\d[NC]?D?)(?:[\W_].*)?)"
# Among the program's own columns, a run may have any name, or none.
_NAMED_FILE = (
    r"{}(?:~(?=F\d|1[1-3]\d)|[\W_]+(?=[^\W_])(?!(?:ratios?|counts?|cv|origin)(?![a-z]))|~$)"
    r"(?P<file>.*)"
)
_DISCOVERER, _DISCOVERER_NAMED = (
    (
        Family("Abundances (Normalized)", "discoverer_normalized", form),
        Family("Normalized Abundance", "discoverer_normalized", form),
        Family("Abundance", "discoverer_abundance", form),
        Family("Area", "discoverer_area", form),
        Family("Area", "discoverer_area", r"(?P<node>[A-Z]\d+): {}"),  # version 1
        Family("Abundances (Scaled)", "discoverer_scaled", form),
        # A group is a sample only when it is one channel.
        Family(
            "Abundances (Grouped)", "discoverer_grouped", r"{}~(?P<file>(?:F\d+)?~1[1-3]\d[NC]?D?)"
        ),
    )
    for form in (_FILE, _NAMED_FILE)
)
_DISCOVERER_MARKS = (
    "# PSMs", "Number of PSMs", "Sum PEP Score", "Protein FDR Confidence: Combined", "# AAs",
    "Number of AAs", "calc. pI", "Master",
)  # fmt: skip
_DISCOVERER_FLAGS = {"Contaminant": "contaminant", "Master": "not_master"}
_NOT_A_GROUP = r"(?!(?:Avg|Group~\d+)[\W_])"
_SKYLINE = {
    "Protein Abundance": "skyline_abundance",
    "Protein Abundance Transition Averaged": "skyline_abundance",
    "Protein Abundance Strict": "skyline_abundance",
    "Protein Abundance Transition Summed": "skyline_summed",
}
_SKYLINE_IDS = ("Protein", "Protein Name", "Protein Accession")
_FRAGPIPE_FLAGS = {"Protein": "prefix", "Is Decoy": "decoy", "Is Contaminant": "contaminant"}
LONG_TABLE = "long_table"


def _peaks_accession(text: str) -> str:
    """`P02768` for `P02768|ALBU_HUMAN`."""
    return re.sub(r"^(?:(?:sp|tr)\|)?([^|]+)\|\w+_\w+$", r"\1", text)


LAYOUTS = (
    *PLATFORMS,
    Layout(
        "diann_report",
        ids=("Protein.Group",),
        runs=("Run", "File.Name"),
        run_suffix=("Channel",),
        families=(
            Family("PG.MaxLFQ", "diann_maxlfq"),
            Family("PG.Normalised", "diann_normalised"),
            Family("PG.TopN", "diann_top_n"),
            Family("PG.Quantity", "diann_quantity"),
        ),
        genes=("Genes",),
        q_values=_DIANN_Q,
        flags=_DIANN_FLAGS,
    ),
    Layout(
        "diann_report",
        level="peptide",
        ids=("Precursor.Id",),
        runs=("Run", "File.Name"),
        run_suffix=("Channel",),
        families=(
            Family("Precursor.Normalised", "diann_precursor"),
            Family("Precursor.Quantity", "diann_precursor_quantity"),
        ),
        genes=("Genes",),
        q_values=_DIANN_PRECURSOR_Q,
        flags=_DIANN_FLAGS,
    ),
    Layout(
        "diann_precursor_matrix",
        level="peptide",
        ids=("Precursor.Id",),
        unless=("Run",),
        families=(Family("Precursor.Normalised", "diann_precursor"),),
        genes=("Genes",),
        bare=True,
    ),
    Layout(
        "diann_matrix",
        ids=("Protein.Group",),
        marks=("Protein.Ids", "Protein.Names", "First.Protein.Description", "N.Sequences"),
        unless=("Run",),
        families=(Family("PG.MaxLFQ", "diann_maxlfq"),),
        genes=("Genes",),
        bare=True,
    ),
    Layout(
        "alphadia_report",
        ids=("pg.name", "pg"),
        runs=("raw.name", "run"),
        families=(Family("pg.intensity", "alphadia_lfq"), Family("intensity", "alphadia_lfq")),
        genes=("pg.genes", "genes"),
        q_values=(QValues({"precursor.qval": 0.01, "qval": 0.01, "pg.qval": 0.01}),),
        flags={"precursor.decoy": "decoy", "decoy": "decoy"},
    ),
    Layout(
        "alphadia_matrix",
        ids=("pg.name", "pg"),
        unless=("Run", "raw.name", "mod_seq_charge_hash", "precursor.mod_seq_charge_hash"),
        families=(Family("pg.intensity", "alphadia_lfq"),),
        genes=("pg.genes", "genes"),
        bare=True,
    ),
    Layout(
        "maxquant_peptides",
        level="peptide",
        ids=("Sequence",),
        marks=("Leading razor protein",),
        families=MAXQUANT,
        genes=("Gene names",),
        flags=_MAXQUANT_FLAGS,
    ),
    Layout(
        "maxquant",
        ids=("Majority protein IDs", "Protein IDs"),
        families=MAXQUANT,
        genes=("Gene names", "Fasta headers"),
        flags=_MAXQUANT_FLAGS,
        decimal_comma=(
            "It has decimal commas. If MaxQuant wrote it so, it ran under a locale that it does "
            "not support, and the search may be invalid: run it again with decimal points."
        ),
    ),
    Layout(
        "tmt_integrator_peptides",
        level="peptide",
        ids=("Index",),
        marks=("Peptide",),
        after=("ReferenceIntensity",),
        baseline=("ReferenceIntensity",),
        channels=True,
        families=_TMT_INTEGRATOR,
        genes=("Gene",),
        bare=True,
    ),
    Layout(
        "tmt_integrator",
        ids=("Index",),
        after=("ReferenceIntensity",),
        baseline=("ReferenceIntensity",),
        channels=True,
        families=_TMT_INTEGRATOR,
        genes=("Gene",),
        bare=True,
    ),
    Layout(
        "fragpipe_peptides",
        level="peptide",
        ids=("Modified Sequence", "Peptide Sequence"),
        marks=("Prev AA", "Mapped Proteins"),
        families=FRAGPIPE,
        genes=("Gene",),
    ),
    Layout(
        "fragpipe_tmt",
        ids=("Protein ID", "Protein"),
        marks=("Razor Intensity",),  # of the whole mixture
        after=("Indistinguishable Proteins",),
        channels=True,
        families=(Family("Reporter intensity", "fragpipe_reporter"),),
        genes=("Gene",),
        flags=_FRAGPIPE_FLAGS,
        bare=True,
    ),
    Layout(
        "fragpipe",
        ids=("Protein ID", "Protein"),
        marks=("Protein Probability", "Entry Name", "Indistinguishable Proteins"),
        unless=("Peptide", "Prev AA"),
        families=FRAGPIPE,
        genes=("Gene", "Gene Names"),
        flags=_FRAGPIPE_FLAGS,
    ),
    Layout(
        "spectronaut_report",
        ids=_SPECTRONAUT_IDS,
        runs=_SPECTRONAUT_RUNS,
        families=_SPECTRONAUT,
        genes=("PG.Genes",),
        about=_SPECTRONAUT_ABOUT,
        q_values=(QValues({"EG.Qvalue": 0.01, "PG.Qvalue": 0.01}),),
        flags={"EG.IsDecoy": "decoy"},
    ),
    Layout(
        "spectronaut_report",
        level="peptide",
        ids=_SPECTRONAUT_PEPTIDE_IDS,
        runs=_SPECTRONAUT_RUNS,
        families=_SPECTRONAUT_PEPTIDES,
        genes=("PG.Genes",),
        about=_SPECTRONAUT_ABOUT,
        q_values=(QValues({"EG.Qvalue": 0.01}),),
        flags={"EG.IsDecoy": "decoy"},
    ),
    Layout("spectronaut_pivot", ids=_SPECTRONAUT_IDS, families=_SPECTRONAUT, genes=("PG.Genes",)),
    Layout(
        "spectronaut_pivot",
        level="peptide",
        ids=_SPECTRONAUT_PEPTIDE_IDS,
        families=_SPECTRONAUT_PEPTIDES,
        genes=("PG.Genes",),
    ),
    Layout(
        "peaks",
        ids=("Accession",),
        marks=("-10lgP", "#Unique", "Avg. Mass", "Average Mass", "Sample Profile (Ratio)"),
        unless=("Peptide",),
        means_between=("Sample Profile (Ratio)", "Group Profile (Ratio)"),
        families=(
            Family("Area", "peaks_area", _NOT_A_GROUP + EITHER),
            Family("Normalized Area", "peaks_normalized", _NOT_A_GROUP + EITHER),
            Family("Intensity", "peaks_intensity", _NOT_A_GROUP + EITHER),
        ),
        genes=("Gene", "Description"),
        group=("Protein Group",),
        tidy_id=_peaks_accession,
        flags={"Top": "not_master"},
    ),
    Layout(
        "proteome_discoverer",
        ids=("Accession",),
        marks=_DISCOVERER_MARKS,
        unless=("Annotated Sequence", "Master Protein Accessions"),
        families=_DISCOVERER_NAMED,
        genes=("Gene Symbol", "Description"),
        flags=_DISCOVERER_FLAGS,
    ),
    Layout(
        "proteome_discoverer",
        ids=("Accession",),
        families=_DISCOVERER,
        genes=("Gene Symbol", "Description"),
        flags=_DISCOVERER_FLAGS,
    ),
    Layout(
        "proteome_discoverer_peptides",
        level="peptide",
        ids=("Annotated Sequence", "Sequence"),
        id_suffix=("Modifications",),
        families=_DISCOVERER,
        genes=("Master Protein Descriptions",),
        flags={"Contaminant": "contaminant"},
    ),
    Layout(
        "mztab",
        ids=("accession",),
        families=(Family("protein_abundance_assay", UNSPECIFIED, r"{}~(?P<assay>\d+)~"),),
        genes=("description",),
        flags={
            "opt_global_cv_PRIDE:0000303_decoy_hit": "decoy",
            "opt_global_result_type": "not_master",
        },
    ),
    Layout(
        "skyline_report",
        ids=_SKYLINE_IDS,
        runs=("Replicate", "Replicate Name", "File Name"),
        about={
            "run_type": ("Sample Type",),
            "acquired_at": ("Acquired Time",),
            "instrument": ("Instrument Serial Number",),
        },
        families=tuple(Family(name, kind) for name, kind in _SKYLINE.items()),
        genes=("Protein Gene",),
    ),
    Layout(
        "skyline_pivot",
        ids=_SKYLINE_IDS,
        families=tuple(Family(name, kind, "(?P<run>.+)[ .]{}") for name, kind in _SKYLINE.items()),
        genes=("Protein Gene",),
    ),
    Layout(
        "msstats_tmt",
        ids=("Protein",),
        marks=("Channel",),
        runs=("Mixture",),
        about={
            "channel": ("Channel",),
            "replicate": ("TechRepMixture",),
            "condition": ("Condition",),
            "subject": ("BioReplicate",),
        },
        repeats=("channel", "replicate"),
        channels=True,
        families=(Family("Abundance", "msstats_tmt", scale="log2"),),
    ),
    Layout(
        "msstats",
        ids=("Protein",),
        runs=("originalRUN", "RUN"),
        about={
            "condition": ("GROUP_ORIGINAL", "GROUP"),
            "subject": ("SUBJECT_ORIGINAL", "SUBJECT"),
        },
        families=(Family("LogIntensities", "msstats", may_be_ln=False),),  # base 2 or 10
    ),
    Layout(
        LONG_TABLE,
        ids=(*PROTEIN_TITLES, *GENE_TITLES),
        runs=SAMPLE_TITLES,
        families=(
            *(
                Family(name, UNSPECIFIED)
                for name in (
                    "intensity", "abundance", "quantity", "value", "LFQ", "MaxLFQ",
                    "LFQ intensity", "area", "expression", "LogIntensities", "log intensity",
                    "protein abundance", "iBAQ", "normalized intensity", "normalized abundance",
                )
            ),
            Family("log2 intensity", UNSPECIFIED, scale="log2"),
            Family("log10 intensity", UNSPECIFIED, scale="log10"),
        ),
        genes=GENE_TITLES,
    ),
)  # fmt: skip

_PSMS = (
    "its rows are PSMs (single spectra), not proteins, and they are not rolled up. "
    "Add the search engine's protein table instead."
)
# Files that would pass for one of the above, by the columns that give them away.
WRONG_TABLES = {
    ("First Scan", "Charge"): _PSMS,
    ("Spectrum File", "Charge"): _PSMS,
    ("Spectrum", "Peptide", "Charge"): _PSMS,
    ("Raw file", "Sequence", "Charge"): _PSMS,
    ("Localization prob", "Amino acid"): "its rows are modification sites. Add proteinGroups.txt.",
    ("Ratio H/L",): "SILAC ratios are not read. Add label-free or TMT quantities.",
    ("Precursors.Identified",): "these are DIA-NN's run statistics. Add its pg_matrix or report.",
    ("PrecursorMz", "ProductMz"): "this is a spectral library. Add the protein table instead.",
}
# Tables of peptides that point to their engine's table of proteins.
PEPTIDE_ADVICE = {
    "mod_seq_charge_hash": "AlphaDIA's pg.matrix.tsv",
    "precursor.mod_seq_charge_hash": "AlphaDIA's pg.matrix.tsv",
}
# An engine's table that fits no layout has no quantities: it must not pass for a plain matrix.
ENGINE_COLUMNS = (
    "PRH", "Peptide counts (all)", "Razor + unique peptides", "Protein Probability", "# PSMs",
    "Number of PSMs", "Sum PEP Score", "Protein FDR Confidence: Combined", "R.FileName",
    "Precursor.Id", "PG.Qvalue", "Avg. Mass", "OlinkID",
)  # fmt: skip
