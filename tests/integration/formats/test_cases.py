"""Files that were once misread or refused, through the CLI. Names and values are made up."""

from pathlib import Path

import pandas as pd
import pytest

from adaptms.formats.delivery import load_samples
from tests.integration.sheets.files import stored

CASES = Path(__file__).parents[2] / "fixtures/tables"
DONORS = [f"Donor{n}" for n in range(11, 17)]


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("fragpipe-tmt-protein/protein.tsv", "--reference-channels none",
         ("fragpipe_reporter", 6, 60, "P30001", 1111210)),
        ("maxquant-comma-locale/proteinGroups.txt", "",
         ("maxquant_lfq", 6, 60, "P30001", 1111210)),
        ("msstats-run-numbers/march.csv", "",
         ("msstats", 6, 60, "P30001", 20.0837)),
        ("olink-repeats/two_panels.csv", "",
         ("olink_npx", 6, 60, "OID90000", 0)),
        ("olink-repeats/controls.csv", "--quantity NPX --scale log2",
         ("olink_npx", 4, 60, "OID90000", 0)),
        ("olink-wide/npx.xlsx", "",
         ("olink_npx", 6, 20, "OID90000", 0)),
        ("olink-zero-npx/npx.csv", "",
         ("olink_npx", 6, 60, "OID90000", 0)),
        ("pd-renamed-abundances/Proteins.txt", "",
         ("discoverer_abundance", 6, 60, "P30001", 1111210)),
        ("pd-renamed-abundances/Proteins.txt", "--format matrix",
         ("unspecified", 6, 60, "P30001", 1111210)),
        ("peaks-proteins/lfq.proteins.csv", "",
         ("peaks_area", 6, 60, "P30001", 1111210)),
        ("peaks-proteins-groups/lfq.proteins.csv", "",
         ("peaks_area", 6, 60, "P30001;Q90000", 1111210)),
        ("sage-peptides/lfq.tsv", "--level peptide",
         ("unspecified", 6, 60, "AAGAAK", 1111210)),
        ("skyline-protein-report/long.csv", "",
         ("skyline_abundance", 6, 60, "P30001", 1111210)),
        ("skyline-protein-report/pivot.csv", "",
         ("skyline_abundance", 6, 60, "P30001", 1111210)),
        ("somascan-adat/plasma.adat", "",
         ("somascan_rfu", 5, 20, "90000-1", 1234.7)),
        ("somascan-adat/plasma.adat", "--format matrix_transposed",
         ("somascan_rfu", 5, 20, "90000-1", 1234.7)),
        ("tmt-integrator-unused-channels/abundance_protein_MD.tsv", "",
         ("tmt_ratio", 4, 60, "P30001", 20.0837)),
        ("tmt-integrator-unused-channels/one_unused.tsv", "",
         ("tmt_ratio", 5, 60, "P30001", 20.0837)),
        ("transposed-extra-columns/omiclearn.csv", "",
         ("unspecified", 6, 60, "GENE1", 1111210)),
        ("transposed-extra-columns/omiclearn.csv", "--format matrix_transposed",
         ("unspecified", 6, 60, "GENE1", 1111210)),
        ("transposed-extra-columns/soma.csv", "--format matrix_transposed",
         ("somascan_rfu", 5, 20, "90000-1", 1234.7)),
    ],
)  # fmt: skip
def test_each_gives_its_samples_and_values(read, file, options, expected):
    kind, samples, rows, first, value = expected
    report, matrix = read(CASES / file, *options.split())
    assert (report["kind"], report["samples"]) == (kind, DONORS[:samples])
    assert matrix.shape == (rows, samples) and matrix.notna().all(axis=None)
    assert matrix.loc[first, "Donor11"] == value


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("alphadia-precursor-matrix/precursors.tsv", ["precursors", "pg.matrix.tsv"]),
        ("fragpipe-tmt-protein/protein.tsv", ["no reference channel", "tmt-report/"]),
        ("pd-no-accession/Proteins.txt", ['no column "Accession"']),
        ("sage-peptides/lfq.tsv", ["peptides", "--level peptide"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(refusal, file, words):
    message = refusal(CASES / file)
    assert all(word in message for word in words)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("maxquant-comma-locale/proteinGroups.txt", "search may be invalid"),
        ("olink-repeats/controls.csv", "CONTROL_SAMPLE"),
        ("somascan-adat/plasma.adat", 'controls, and marked by run_type: "Donor16"'),
        ("tmt-integrator-unused-channels/abundance_protein_MD.tsv", "empty, empty"),
        ("transposed-extra-columns/omiclearn.csv", "_t-tau [ng/L]"),
    ],
)
def test_what_is_left_out_or_in_doubt_is_noted(read, file, words):
    assert words in " ".join(read(CASES / file)[0]["notes"])


@pytest.mark.parametrize(
    "file", ["fragpipe-tmt-protein/protein.tsv", "peaks-proteins/lfq.proteins.csv"]
)
def test_the_order_of_the_columns_makes_no_other_samples(read, file):
    frame = pd.read_csv(CASES / file, sep="\t" if file.endswith("tsv") else ",")
    frame.iloc[:, ::-1].to_csv("turned.csv", index=False)
    assert read("turned.csv", "--reference-channels", "none")[0]["samples"] == DONORS[::-1]


def test_a_row_of_totals_is_no_run(read):
    text = (CASES / "olink-zero-npx/npx.csv").read_text()
    Path("npx.csv").write_text(text + "Total,,,,,,,,,99.5\n")
    assert read("npx.csv")[0]["samples"] == DONORS


def test_a_second_msstats_study_revises_nothing(adaptms, home):
    adaptms("add", CASES / "msstats-run-numbers/march.csv")
    assert "6 new, 0 revised" in adaptms("add", CASES / "msstats-run-numbers/june.csv").out
    assert sorted(stored(home)) == [f"Donor{study}{n}" for study in (1, 2) for n in range(1, 7)]


def test_numbered_runs_of_two_studies_are_never_one_sample(adaptms, home):
    for name in ("march.csv", "june.csv"):
        lines = (CASES / "msstats-run-numbers" / name).read_text().splitlines()
        Path(name).write_text("".join(",".join(line.split(",")[:3]) + "\n" for line in lines))
        assert "6 new, 0 revised" in adaptms("add", name).out
    assert len(stored(home)) == 12


def test_msstatstmt_channels_are_samples_of_their_mixture(adaptms, read, home):
    file = CASES / "msstatstmt-protein-table/proteins.csv"
    report, matrix = read(file)
    assert (report["scale"], matrix.shape) == ("log2", (60, 6))
    assert matrix.loc["P30001", "mixA 126"] == 20.0837
    adaptms("add", file)
    assert {about["plex"] for about in stored(home).values()} == {"mixA"}
    assert sorted(stored(home, "subject").values()) == DONORS


def test_one_word_in_a_groups_name_makes_no_reference_channel(adaptms, home):
    file = CASES / "pd-reference-word/Proteins.txt"
    (report,) = adaptms("inspect --json", file).rows
    assert report["reference_channels"] == ["F1 126"] and len(report["samples"]) == 5
    added = adaptms("add", file)
    assert "Reference channels: F1 126" in added.out + added.err
    assert sorted(stored(home)) == sorted(report["samples"])
    (sample,) = (s for s in load_samples([file])[0] if s.id.endswith("127C"))
    assert sample.measurement.values[0] == pytest.approx(0.9792, abs=5e-5)


def test_a_fragpipe_plex_is_divided_by_the_channel_that_is_named(read):
    report, _ = read(CASES / "fragpipe-tmt-protein/protein.tsv", "--reference-channels", "Donor16")
    assert (report["kind"], report["samples"]) == ("tmt_ratio", DONORS[:5])


def test_controls_are_stored_as_such_and_are_in_no_study(adaptms, home):
    file = CASES / "olink-repeats/controls.csv"
    adaptms("add", file)
    assert sorted(stored(home, "run_type").values()) == ["patient"] * 4 + ["qc"] * 2
    assert set(stored(home, "plate").values()) == {"plate1"}
    samples, _ = load_samples([file])
    assert [sample.id for sample in samples] == DONORS[:4]
    assert samples[0].measurement.values[0] == 1  # an NPX of 0
