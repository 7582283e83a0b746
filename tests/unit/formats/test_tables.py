"""Each engine's table, in miniature."""

import numpy as np
import pandas as pd
import pytest

from adaptms.domain.errors import InputError
from adaptms.formats.options import ReadOptions
from adaptms.formats.tables import read_table

NAN = np.nan
VALUES = [[1000, 2000], [3000, NAN]]

# Format, quantity, and a file that holds VALUES for P1 and P2 in runs A and B.
ENGINES = {
    "DIA-NN 1.8": ("diann_matrix", "PG.MaxLFQ", [
        r"Protein.Group|Protein.Ids|Protein.Names|Genes|First.Protein.Description|D:\x\A.raw|/y/B.d",
        "P1|P1||G1||1000|2000",
        "P2|P2||||3000|",
    ]),
    "DIA-NN 2": ("diann_matrix", "PG.MaxLFQ", [
        "Protein.Group|Protein.Names|Genes|First.Protein.Description|N.Sequences|"
        "N.Proteotypic.Sequences|A.raw.dia|B.wiff||",
        "P1||G1||7|5|1000|2000||",
        "P2||||2|2|3000|||",
    ]),
    "DIA-NN report": ("diann_report", "PG.MaxLFQ", [
        "Run|Protein.Group|Genes|PG.Quantity|PG.MaxLFQ|Q.Value|PG.Q.Value|Decoy",
        "A|P1|G1|1|1000|0.001|0.001|0",
        "A|P1|G1|1|1000|0.002|0.001|0",
        "B|P1|G1|1|2000|0.001|0.001|0",
        "A|P2||1|3000|0.001|0.001|0",
        "B|P2||1|4000|0.001|0.06|0",
        "B|P3||1|4000|0.001|0.001|1",
    ]),
    "AlphaDIA 1": ("alphadia_matrix", "pg.intensity", ["pg|A|B", "P1|1000|2000", "P2|3000|0.0"]),
    "AlphaDIA 2": ("alphadia_matrix", "pg.intensity", ["pg.name|A|B", "P1|1000|2000", "P2|3000|0"]),
    "AlphaDIA precursors": ("alphadia_report", "pg.intensity", [
        "raw.name|pg.name|precursor.intensity|pg.intensity|pg.qval",
        "A|P1|5|1000|0", "B|P1|6|2000|0", "A|P2|7|3000|0",
    ]),
    "MaxQuant": ("maxquant", "LFQ intensity", [
        "Protein IDs|Majority protein IDs|Intensity|Intensity A|Intensity B|LFQ intensity A|"
        "LFQ intensity B|Reverse|Only identified by site|id|Oxidation (M) site IDs",
        "P1;P9|P1|9|4|5|1000|2000|||0|1",
        "P2|P2|9|4|5|3000|0|||1",
        "P3|P3|9|4|5|3000|0||+|2",
        "REV__P4|REV__P4|9|4|5|3000|0|+||3",
    ]),
    "MaxQuant without LFQ, through R": ("maxquant", "Intensity", [
        "Majority.protein.IDs|Intensity|Intensity.A|Intensity.B|iBAQ.peptides|Potential.contaminant",
        "1|P1|3000|1000|2000|7|",
        "2|P2|3000|3000|0|7|",
        "3|P3|3000|3000|0|7|+",
    ]),
    "FragPipe": ("fragpipe", "MaxLFQ Intensity", [
        "Protein|Protein ID|Entry Name|A Spectral Count|A Intensity|B Intensity|"
        "A MaxLFQ Intensity|B MaxLFQ Intensity",
        "sp_P1|P1||3|4|5|1000|2000",
        "sp_P2|P2||3|4|5|3000|0.0",
        "contam_sp_P3|P3||3|4|5|3000|0.0",
    ]),
    "FragPipe, old": ("fragpipe", "Razor Intensity", [
        "Protein Group|SubGroup|Protein|Protein ID|Entry Name|A Total Intensity|A Unique Intensity|"
        "A Razor Intensity|B Total Intensity|B Unique Intensity|B Razor Intensity",
        "1|a|x|P1||1|2|1000|3|4|2000",
        "2|a|y|P2||1|2|3000|3|4|0",
    ]),
    "Spectronaut report": ("spectronaut_report", "PG.Quantity", [
        "R.Condition|R.FileName|PG.ProteinGroups|PG.Quantity|EG.Qvalue|EG.IsDecoy",
        "x|A|P1|1000,0|1,5E-05|False",
        "x|B|P1|2000|0,002|False",
        "x|A|P2|3000|0|False",
        "x|B|P2|NaN|0|False",
        "x|B|P3|5|0|True",
    ]),
    "Spectronaut pivot": ("spectronaut_pivot", "PG.Quantity", [
        "PG.ProteinGroups|[1] A.raw.PG.NrOfPrecursorsIdentified|[1] A.raw.PG.Quantity|"
        "[2] B.htrms.PG.Quantity",
        "P1|4|1000|2000",
        "P2|4|3000|Filtered",
    ]),
    "Long table": ("long_table", "intensity", [
        "Sample|Protein|Intensity", "A|P1|1000", "B|P1|2000", "A|P2|3000", "B|P2|inf",
    ]),
    "Plain": ("matrix", "unspecified", [
        "|Description|A|B|Total|# Peptides", "P1|one|1000|2000|3000|4", "P2|two|3000|NA|3000|4",
    ]),
    "Plain, of several families": ("matrix", "MaxLFQ Intensity", [
        "id|A Intensity|B Intensity|A MaxLFQ Intensity|B MaxLFQ Intensity",
        "P1|1|2|1000|2000", "P2|1|2|3000|0",
    ]),
}  # fmt: skip


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("container", ["text", "xlsx", "parquet"])
def test_format_is_recognised_by_content(write, engine, container):
    format, quantity, rows = ENGINES[engine]
    path = write(rows, "upload")
    if container != "text":
        frame = pd.read_csv(path, sep="\t")
        with path.open("wb") as file:
            frame.to_parquet(file) if container == "parquet" else frame.to_excel(file, index=False)
    table = read_table(path)
    assert (table.format, table.quantity, table.scale) == (format, quantity, "linear")
    assert (table.samples, table.proteins) == (["A", "B"], ["P1", "P2"])
    np.testing.assert_array_equal(table.values, VALUES)


def engine(write, name, **options):
    return read_table(write(ENGINES[name][2]), ReadOptions(**options))


def test_diann_matrix_and_report_are_of_one_kind_and_other_quantities_are_not(write):
    kinds = [engine(write, name).kind for name in ("DIA-NN 1.8", "DIA-NN report", "MaxQuant")]
    assert kinds[0] == kinds[1] != kinds[2] != engine(write, "MaxQuant", quantity="intensity").kind


def test_q_value_filters_are_recorded_and_can_be_changed(write):
    table = engine(write, "DIA-NN report")
    assert table.filters == {"Q.Value": 0.01, "PG.Q.Value": 0.05}
    assert table.dropped == {"q_value": 1, "decoy": 1}
    assert table.genes == ["G1", ""]
    assert engine(write, "DIA-NN report", q_value=0.1).values[1, 1] == 4000


def test_quantity_can_be_chosen_and_a_wrong_name_lists_the_others(write):
    assert engine(write, "FragPipe").alternatives == ["Intensity"]
    assert engine(write, "FragPipe", quantity="Intensity").values.tolist() == [[4, 5], [4, 5]]
    with pytest.raises(InputError, match=r'"MaxLFQ Intensity", "Intensity".*--quantity'):
        engine(write, "FragPipe", quantity="iBAQ")


def test_single_run_fragpipe_falls_to_another_kind(write):
    header = "Protein ID|Entry Name|A Intensity|A MaxLFQ Intensity"
    table = read_table(write([header, "P1||1000|0"]))
    assert table.quantity == "Intensity"
    assert table.kind != engine(write, "FragPipe").kind


def test_contaminants_are_counted_and_can_be_kept(write):
    assert engine(write, "MaxQuant").dropped == {"decoy": 1, "site_only": 1}
    assert engine(write, "FragPipe").dropped == {"contaminant": 1}
    kept = engine(write, "FragPipe", contaminants="keep")
    assert (kept.proteins, kept.contaminants) == (["P1", "P2", "P3"], "keep")


def test_proteome_discoverer_takes_normalised_abundances_of_master_proteins(write):
    table = read_table(
        write(
            [
                "Master|Accession|Description|Abundance Ratio: (a) / (b)|Abundances (Grouped): a|"
                "Abundance: F1: Sample, a|Abundances (Normalized): F1: Sample, a|"
                "Abundances Count: F1: Sample, a",
                "IsMasterProtein|P1|Albumin OS=Homo sapiens GN=ALB PE=1|1|2|300|400|5",
                "IsMasterProteinCandidate|P2||1|2|300|400|5",
            ]
        )
    )
    assert (table.samples, table.genes, table.values.tolist()) == (["F1"], ["ALB"], [[400]])


def test_peptides_are_read_on_request(write):
    path = write(
        ["Run|Protein.Group|PG.MaxLFQ|Precursor.Id|Precursor.Normalised", "A|P1|900|K2|70"]
    )
    table = read_table(path, ReadOptions(level="peptide"))
    assert (table.proteins, table.values.tolist()) == (["K2"], [[70]])
    with pytest.raises(InputError, match="protein quantities only"):
        engine(write, "MaxQuant", level="peptide")


@pytest.mark.parametrize("corner", ["sample_id", ""])
def test_matrix_with_samples_in_rows(write, corner):
    rows = [f"{corner}|diagnosis|age|P02768|Q9BW61", "007|AD|71|1000|3000", "1E5|control|64|2000|"]
    table = read_table(write(rows))
    assert table.proteins == ["P02768", "Q9BW61"]
    assert table.samples == ["007", "1E5"]
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (["Sequence|Charge|First Scan|Abundance: 126", "AK|2|77|500"], "PSMs"),
        (["Accession|# PSMs|Coverage [%]", "P1|3|40"], "no quantities"),
        (["MTD|mzTab-version|1.0.0", "PRH|accession|taxid", "PRT|P1|9606"], "no quantities"),
        (["protein|A|B", "P1||0"], "no quantities"),
        (["protein|A|B"], "no quantities"),
        (["sample_id|age", "A|71"], "sample sheet"),
        (["protein|/x/A.raw|/y/A.mzML", "P1|100|200"], "collide"),
        (["protein|A|B", "P1|100|200", "P1|300|400"], '"P1" is in 2 rows'),
        (["sample|protein|intensity", "A|P1|100", "A|P1|300"], "two values"),
        (["protein|A|B", "P1|100|200", "", "P2|high|400"], 'line 4, column "A": "high"'),
        (["protein|A|B", "P1|100|200", "P2|300|400", "P3|5"], "line 4 has 2 fields.*truncated"),
        (["sample|protein|signal", "A|P1|100", "A|P2|300"], "--quantity"),
        (["protein|A|", "P1|100|200"], "no title"),
        (["protein|A|B", "P1|1,234|200"], "--decimal"),
        (["protein|A|B", "P1|12,5|1.234", "P2|0,5|2.5"], "--decimal"),
        (["protein|A|B", "P1|-500|2000"], "negative"),
        (["A|B", "100.5|2000"], "first column"),
    ],
)
def test_refusal_names_the_file_and_the_cause(write, rows, reason):
    with pytest.raises(InputError, match=f"^mine.tsv: .*{reason}"):
        read_table(write(rows), name="mine.tsv")


def test_a_few_repeated_ids_are_left_out_and_named(write):
    rows = ["gene|A", *(f"G{i}|{100 + i}" for i in range(100)), "G7|999", "G8|108"]
    table = read_table(write(rows))
    assert "G7" not in table.proteins and "G8" in table.proteins
    assert table.dropped == {"repeated_id": 3} and "G7" in table.notes[0]
