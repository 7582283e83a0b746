"""The shapes in which makers' programs write their tables, in miniature. Values are made up."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adaptms.domain.errors import InputError
from adaptms.formats.catalog import LAYOUTS
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import FORMATS, IsSheetError
from adaptms.formats.tables import read_table

EXPLORE = [
    "SampleID|SampleType|WellID|PlateID|OlinkID|UniProt|Assay|AssayType|Panel|Count|NPX|"
    "PCNormalizedNPX|SampleQC|ExploreVersion",
    "A|SAMPLE|A1|p1|OID40001|P05231|IL6|assay|Explore_HT|70|0|1|PASS|7.1",
    "A|SAMPLE|A1|p1|OID40002|EXT1|Extension control 1|ext_ctrl|Explore_HT|70|0|0|PASS|7.1",
    "A|SAMPLE|A1|p1|OID40003|P05231|IL6|assay|Explore_HT|70|2.5|1|WARN|7.1",
    "B|SAMPLE|A2|p1|OID40001|P05231|IL6|assay|Explore_HT|0|0|0|FAIL|7.1",
    "PC1|PLATE_CONTROL|H1|p1|OID40001|P05231|IL6|assay|Explore_HT|70|1.5|1|PASS|7.1",
    "PC1|PLATE_CONTROL|H1|p2|OID40001|P05231|IL6|assay|Explore_HT|70|1.6|1|PASS|7.1",
    "NC1|NEGATIVE_CONTROL|H2|p1|OID40001|P05231|IL6|assay|Explore_HT|7|0.5|1|PASS|7.1",
]


def types(table):
    return {run.name: run.about.get("run_type") for run in table.runs}


@pytest.mark.parametrize("parquet", [False, True])
def test_olink_explore(write, parquet):
    path = write(EXPLORE)
    if parquet:
        pd.read_csv(path, sep="\t").to_parquet(path)
    table = read_table(path)
    assert (table.proteins, table.genes) == (["OID40001", "OID40003"], ["IL6", "IL6"])
    assert types(table) == {
        "A": "patient", "B": "patient", "PC1 p1 H1": "qc", "PC1 p2 H1": "qc", "NC1": "blank",
    }  # fmt: skip
    np.testing.assert_array_equal(table.values[:, :2], [[0, np.nan], [2.5, np.nan]])
    assert table.dropped == {"control_assay": 1, "failed_qc": 1}
    assert table.runs[0].about["platform_qc"] == "flagged"
    assert (table.engine_version, table.library) == ("7.1", "Explore_HT")
    assert read_table(path, ReadOptions(quantity="PCNormalizedNPX")).kind != table.kind


def test_olink_panels_are_one_run_and_a_sample_measured_twice_is_two_of_one_subject(write):
    rows = ["SampleID|Index|OlinkID|PlateID|NPX", "PC1|1|OID1|cam|1", "PC1|9|OID2|inf|2"]
    rows += ["B|2|OID1|cam|3", "B|3|OID1|cam|4", "Neg Ctrl|4|OID1|cam|5"]
    table = read_table(write(rows))
    assert types(table) == {
        "PC1": "patient", "B cam 2": "patient", "B cam 3": "patient", "Neg Ctrl": "blank",
    }  # fmt: skip
    assert table.values[:, 0].tolist() == [1, 2] and table.runs[0].about["plate"] == "cam, inf"
    assert [run.about.get("subject") for run in table.runs] == [None, "B", "B", None]


def test_control_beside_case_is_a_person(write):
    rows = ["SampleID|Sample_Type|OlinkID|NPX", "A|Control|OID1|1"]
    assert types(read_table(write(rows))) == {"A": "qc"}
    assert set(types(read_table(write([*rows, "B|Case|OID1|2"]))).values()) == {"patient"}


@pytest.mark.parametrize(
    ("what", "kind"), [("NPX", "olink_npx"), ("Quantified", "olink_quantified")]
)
def test_olink_wide_with_two_panels_and_every_footer(write, what, kind):
    lines = [
        "Study;NPX Signature 1.5;;;;;;;",
        f"{what} data;;;;;;;;",
        "Panel;CAM;INF;INF;CAM;INF;CAM;INF;CAM",
        "Assay;CHL1;IL8;Inc Ctrl 1;Plate ID;Plate ID;QC Warning;QC Warning;QC Deviation",
        "Uniprot ID;O00533;P10145;;;;;;Inc Ctrl",
        "OlinkID;OID01216;OID00471;;;;;;",
        ";;;;;;;;",
        "A;1,5;No Data;3;c1;i1;Pass;Warning;0,1",
        "B;2,5;> ULOQ;3;c1;i1;Pass;Pass;0,1",
        "CONTROL_SAMPLE_AS 1;2;7,25;3;c1;i1;Pass;Pass;0,1",
        ";;;;;;;;",
        "Missing Data freq.;8%;0%;;;;;;",
        "Normalization;Intensity;Intensity;;;;;;",
    ]
    table = read_table(write("\n".join(lines) + "\n"))
    assert (table.kind, table.genes, table.library) == (kind, ["CHL1", "IL8"], "CAM, INF")
    np.testing.assert_array_equal(table.values, [[1.5, 2.5, 2], [np.nan, np.nan, 7.25]])
    assert table.runs[0].about == {
        "plate": "c1, i1",
        "platform_qc": "flagged",
        "run_type": "patient",
    }
    assert table.runs[2].is_control


def adat(version="v4.1", settings=60):
    return [
        "!Checksum|0", "^HEADER", f"!AssayVersion|{version}", "!GeneratedBy|Px 9",
        *(f"PlateScale_{n}|1.0" for n in range(settings)),
        "^COL_DATA", "!Name|SeqId|EntrezGeneSymbol|Type", "^ROW_DATA", "^TABLE_BEGIN",
        "|||||SeqId|10000-28_3|2171-12_1|10001-7_3",
        "|||||EntrezGeneSymbol|CRYBB2||RAF1",
        "|||||Type|Protein|Hybridization Control Elution|Protein",
        "PlateId|PlateRunDate|ScannerID|SampleId|SampleType",
        "s1|2020-06-18|SG1|7|Sample||476.5|9000|310.1",
        "s1|2020-06-18|SG1|190063|Buffer||20.5|9000|30.1",
        "s1|2020-06-18|SG1|190063|Buffer||21.5|9000|31.1",
    ]  # fmt: skip


def test_adat_with_a_long_header(write):
    table = read_table(write(adat()))
    assert (table.proteins, table.genes) == (["10000-28", "10001-7"], ["CRYBB2", "RAF1"])
    assert table.values[:, 0].tolist() == [476.5, 310.1]
    assert list(types(table).values()) == ["patient", "blank", "blank"]
    assert all(run.generic for run in table.runs)
    about = table.runs[0].about
    assert (about["acquired_at"], about["plate"], about["instrument"]) == (
        "2020-06-18",
        "s1",
        "SG1",
    )
    assert (table.engine_version, table.library) == ("Px 9", "v4.1")
    assert table.kind != read_table(write(adat("v5.0"))).kind
    with pytest.raises(InputError, match="truncated"):
        read_table(write(adat()[:-5]))


@pytest.mark.parametrize(
    ("titles", "samples"),
    [
        ("Abundance:A:Sample|Abundance:B:Control", ["A", "B"]),
        ("Abundances (Normalized): A, Sample, ill|Abundances (Normalized): B, Sample", ["A", "B"]),
        ("Abundance F1 Sample|Abundance: Bob", ["F1", "Bob"]),
        ("Abundance:mix:126:Sample|Abundance:mix:127N:Sample", ["mix 126", "mix 127N"]),
        ("Area|Abundance Ratio: (a) / (b)", ["Sample 1"]),
        ("Abundance|Abundances Count: F1: Sample", ["Sample 1"]),
        ("Area: F1: Sample|Abundance CV [%]: a", ["F1"]),
        ("A2: Area|B2: Area", ["A2", "B2"]),
    ],
)
def test_proteome_discoverers_spellings(write, titles, samples):
    table = read_table(write([f"Accession|# AAs|{titles}", "P1|30|1000|2000"]))
    assert (table.format, table.samples) == ("proteome_discoverer", samples)


@pytest.mark.parametrize(
    ("groups", "references"),
    [
        (["Pool 2", "Bridge to transplant", "Reference range", "Pool attendant"], 1),
        (["ill, Bridge", "Bridge", "ill", "ill"], 2),
        (["Reference", "Reference", "ill", "ill"], 0),
        (["Pooled", "Pooled", "Pooled", "ill"], 0),
    ],
)
def test_a_reference_channel_is_called_one_and_nothing_else(write, groups, references):
    titles = [f"Abundance: F1: {126 + n}, Sample, {group}" for n, group in enumerate(groups)]
    table = read_table(write([["Accession", *titles], ["P1", 100, 200, 300, 400]]))
    assert [run.is_reference for run in table.runs] == [n < references for n in range(4)]


def test_peaks_database_search(write):
    rows = [
        "Protein Group,Protein ID,Accession,-10lgP,Coverage (%) A,Area A,Area B,#Spec A,Avg. Mass",
        "1,4,sp|P02768|ALBU_HUMAN,300,50,1.2E9,2E9,70,69367",
        "2,5,#CONTAM#P00761|TRYP_PIG,300,50,1E7,2E7,70,24409",
        "3,6,#DECOY#P1|X_HUMAN,20,5,1E4,2E4,7,24409",
    ]
    table = read_table(write("\n".join(rows) + "\n"))
    assert (table.samples, table.proteins) == (["A", "B"], ["P02768"])
    assert table.values.tolist() == [[1.2e9, 2e9]]


def test_skyline_gives_sample_types_and_times(write):
    rows = [
        "ProteinName|ReplicateName|SampleType|AcquiredTime|ProteinAbundance",
        "P1|A|Unknown|01/02/2024 3:04:05 PM|1000",
        "P1|wash|Solvent|01/02/2024 4:04:05 PM|#N/A",
        "Decoys|A|Unknown|01/02/2024 3:04:05 PM|1000",
    ]
    table = read_table(write(rows), ReadOptions(dates="month-first"))
    assert (types(table), table.proteins) == ({"A": "patient", "wash": "blank"}, ["P1"])
    assert table.runs[0].about["acquired_at"] == "2024-01-02T15:04:05"
    unsure = read_table(write(rows))
    assert "acquired_at" not in unsure.runs[0].about and "--dates" in unsure.notes[0]


def test_msstatstmt_with_technical_replicates_and_special_channels(write):
    rows = ["Mixture|TechRepMixture|Run|Channel|Protein|Abundance|BioReplicate|Condition"]
    channels = {"126": "Norm|Norm", "127N": "3|ill", "127C": "Empty|Empty"}
    rows += [f"m|{n}|r{n}|{c}|P1|2{n}.5|{what}" for n in (1, 2) for c, what in channels.items()]
    table = read_table(write(rows))
    assert table.samples == ["m_1 126", "m_1 127N", "m_2 126", "m_2 127N"]
    assert [run.is_reference for run in table.runs] == [True, False] * 2
    assert table.values.tolist() == [[21.5, 21.5, 22.5, 22.5]]
    assert table.runs[1].about["subject"] == table.runs[3].about["subject"] != "3"


def test_msstats_logarithms_of_base_ten_are_not_taken_for_base_two(write):
    with pytest.raises(InputError, match="--scale log10"):
        read_table(write(["RUN|Protein|LogIntensities", "1|P1|6.5", "1|P2|5.5"]))


def test_fragpipe_tmt_knows_its_pools_and_unused_channels(write):
    titles = "Protein ID|Razor Intensity|Indistinguishable Proteins|A|NA|B|pool|pool|NA"
    table = read_table(write([titles, "P1|9||100|1|200|300|400|1"]))
    found = [(run.name, run.channel, run.is_reference) for run in table.runs]
    assert found[:3] == [("A", "126", False), ("B", "128", False), ("pool 129", "129", True)]
    assert table.values.tolist() == [[100, 200, 300, 400]]


@pytest.mark.parametrize(
    ("version", "library", "kept"),
    [
        ("File.Name", 0.001, ["P1", "P2"]),
        ("File.Name", 0, ["P1", "P3"]),
        ("PG.TopN", 0.001, ["P1", "P3"]),
    ],
)
def test_diann_filters_depend_on_version_and_mbr(write, version, library, kept):
    titles = f"{version}|Run|Protein.Group|PG.MaxLFQ|PG.Q.Value|Global.PG.Q.Value|Lib.PG.Q.Value"
    rows = [f"1|A|P1|100|0.04|0.001|{library}", f"1|A|P2|100|0.001|0.03|{library}"]
    rows += [f"1|A|P3|100|0.001|0.001|{library * 30}", f"1|A|P4|100|0.06|0.001|{library}"]
    assert read_table(write([titles, *rows])).proteins == kept


def test_dianns_contaminant_option_costs_no_protein_of_a_body_fluid(write):
    ids = ["P68871;cRAP-P68871", "cRAP-P02741", "P04264;cRAP-P04264", "cRAP-P00761", "P02647"]
    rows = ["Protein.Group|Protein.Ids|Genes|A.raw", *(f"{i}||HBB;cRAP-HBB|1000" for i in ids)]
    table = read_table(write(rows))
    assert (table.proteins, table.genes[0]) == (["P68871", "P02741", "P02647"], "HBB")
    assert read_table(write(rows), ReadOptions(contaminants="drop")).proteins == ["P02647"]


@pytest.mark.parametrize(
    "rows",
    [
        ["plex|channel|diagnosis", "F1|127N|ill"],
        ["source name|characteristics[disease]|comment[data file]", "s1|AD|a.raw"],
        ["subject|sample_id|diagnosis", "x|A|ill", "y|B|well"],
        ["Condition|BioReplicate|Run", "ill|x|A"],
        ["SampleID|PlateID|SampleType|diagnosis", "A|p1|SAMPLE|ill"],
    ],
)
def test_a_sheet_needs_no_number_to_be_known(write, rows):
    with pytest.raises(IsSheetError):
        read_table(write(rows))


def test_every_format_and_kind_is_documented():
    page = (Path(__file__).parents[3] / "docs/formats.md").read_text()
    kinds = {family.kind for layout in LAYOUTS for family in layout.families}
    assert {*FORMATS, *kinds} - set(re.findall(r"`(\w+)`", page)) == set()
