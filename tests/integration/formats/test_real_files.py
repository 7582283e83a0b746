"""Unmodified output of each search engine, against values worked out apart from this code."""

import json

import numpy as np
import pandas as pd
import pytest

from adaptms.domain.errors import InputError
from adaptms.formats.delivery import load_samples
from adaptms.formats.options import ReadOptions
from adaptms.formats.runs import run_name
from adaptms.formats.sheets import read_sheet
from adaptms.formats.tables import read_table


@pytest.fixture(scope="module")
def manifest(data):
    entries = json.loads((data / "formats/manifest.json").read_text())
    return [(data / "formats" / e["path"], e.get("level"), e["expected"]) for e in entries]


def size(table):
    return len(table.proteins), np.isfinite(table.values).sum()


def test_measurements_give_their_expected_values_or_refusal(manifest, subtests):
    for path, level, expected in (entry for entry in manifest if entry[1]):
        with subtests.test(path.name):
            if level == "psm" or not expected["n_samples"]:
                with pytest.raises(InputError, match="PSMs" if level == "psm" else "no quantities"):
                    read_table(path)
                continue
            table = read_table(path, ReadOptions(q_value=1))
            assert (table.level, table.scale) == (level, expected["scale"])
            assert len(table.samples) == expected["n_samples"]
            assert size(table) == (expected["n_proteins"], expected["n_quantified"])
            assert sum(table.dropped.values()) == sum(expected["dropped"].values())
            for spot in expected["spots"]:
                row = table.proteins.index(spot["protein"])
                column = table.samples.index(run_name(spot["sample"]))
                assert table.values[row, column] == pytest.approx(spot["value"], rel=1e-12)


@pytest.mark.parametrize(
    ("name", "whole_search"),
    [
        ("scpviz/test_diann.parquet", "Global"),
        ("ProteoBench/DIANN_1.9_beta_sample_report.tsv", "Lib"),
    ],
)
def test_diann_reports_are_filtered_as_the_manual_of_their_version_says(data, name, whole_search):
    path = data / "formats/diann" / name
    rows = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, sep="\t")
    strict = rows[["Q.Value", f"{whole_search}.Q.Value", f"{whole_search}.PG.Q.Value"]]
    rows = rows[
        (strict <= 0.01).all(axis=1) & (rows["PG.Q.Value"] <= 0.05) & (rows["PG.MaxLFQ"] > 0)
    ]
    cells = rows[["Run", "Protein.Group"]].drop_duplicates()
    assert size(read_table(path)) == (cells["Protein.Group"].nunique(), len(cells))


def test_no_real_cohort_is_met_with_a_question(data):
    matrices = list(data.glob("*/*matrix.tsv"))
    assert len(matrices) >= 5
    for path in matrices:
        titles = pd.read_csv(path, sep="\t", nrows=0).columns
        runs = [t for t in titles if not t.lower().startswith(("protein", "genes", "first.", "n."))]
        assert read_table(path).samples == list(map(run_name, runs))


def test_sdrf_sheets_have_a_row_for_each_run_or_channel(manifest):
    (free, _, expected), (labelled, _, channels) = (entry for entry in manifest if not entry[1])
    rows = read_sheet(free).rows
    assert len(rows) == expected["n_data_files"]
    assert len({row["subject"] for row in rows}) == expected["n_source_names"]
    assert sum(row["disease"] == "control" for row in rows) == expected["disease_rows"]["control"]
    assert sorted("TMT" + row["channel"] for row in read_sheet(labelled).rows) == channels["labels"]


def test_the_labs_own_workbook_gives_the_labels_of_the_tidied_sheet(data):
    files = [data / "ad_csf/sweden.pg_matrix.tsv", data / "ad_csf/runs/berlin_vs_sweden"]
    own, _ = load_samples(files, data / "ad_csf/annotation of samples_AM1.5.11.xlsx")
    tidied, _ = load_samples(files, data / "ad_csf/samples.tsv")
    labels = {s.id: s.metadata.get("biochemical ad classification", "").split()[1:] for s in own}
    assert labels == {s.id: s.metadata.get("diagnosis", "").split() for s in tidied}
    assert sum(map(len, labels.values())) > 140


def test_tmt_cohort_is_read_as_ratios_without_its_reference_channels(data):
    samples, _ = load_samples([data / "fsgs_tmt/matrix.tsv"], data / "fsgs_tmt/samples.tsv")
    table = read_table(data / "fsgs_tmt/matrix.tsv")
    assert len(samples) == len(table.samples) - 6
    first = samples[0].measurement
    assert first.quantity == "tmt_ratio"
    assert (
        first.values[first.position[table.proteins[0]]] == table.values[0, 1] / table.values[0, 0]
    )
