"""Sheets as labs and other programs write them, through the CLI."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adaptms.formats.delivery import load_samples
from tests.integration.sheets.files import discoverer, matrix, maxquant, stored, write

DONORS = [f"Donor{n}" for n in range(12, 17)]
PLEX_F1 = (
    "sample_id|plex|channel|is_reference|diagnosis",
    "Pool|F1|126|True|",
    "Donor12|F1|127N|False|well",
    "Donor13|F1|127C|False|ill",
)


def plex_sheet(spelling, names=DONORS, first=1):
    rows = enumerate(["Pool", *names], first)
    return write(
        "sheet.tsv",
        "sample_id|plex|channel|is_reference",
        *(f"{name}|mixA|{spelling.format(n)}|{name == 'Pool'}" for n, name in rows),
    )


@pytest.mark.parametrize("first", [0, 1])
def test_channels_may_be_spelt_as_in_msstats(adaptms, first):
    sheet = plex_sheet("channel.{}", first=first)
    [read] = adaptms("inspect --json", maxquant(first=first), "--sheet", sheet).rows
    assert (read["samples"], read["matched"], read["unmatched"]) == (DONORS, 5, [])


def test_channels_of_an_unknown_spelling_are_shown_beside_the_files(adaptms):
    error = adaptms("inspect", maxquant(), "--sheet", plex_sheet("lane {}"), code=1).err
    assert "file has mixA 126 (or 1), mixA 127" in error and "sheet has mixA lane 1, mixA" in error


@pytest.mark.parametrize("first", [0, 1])
def test_channels_counted_from_another_number_shift_no_label(adaptms, home, first):
    files = maxquant(first=first), "--sheet", plex_sheet("{}", first=1 - first)
    assert "numbered" in adaptms("add --reference-channels 131", *files, code=1).err
    assert stored(home) == {}


def test_a_name_in_two_channels_is_two_samples_of_one_subject(adaptms, home):
    files = maxquant(), "--sheet", plex_sheet("{}", [*DONORS[:4], "Donor12"])
    assert "Donor12" in adaptms("add", *files).err
    twice = [about["channel"] for about in stored(home).values() if about.get("subject")]
    assert len(stored(home)) == 5 and twice == ["2", "6"]
    assert set(stored(home, "subject").values()) == {"Donor12", None}


def test_a_raw_file_in_every_channel_names_the_plex_and_no_subject(adaptms, home):
    rows = (f"mixA.raw|{n}|{n == 1}|dx{n}" for n in range(1, 7))
    adaptms("add", maxquant(), "--sheet", write("s.tsv", "Raw file|channel|is_reference|dx", *rows))
    assert list(stored(home, "dx").values()) == ["dx2", "dx3", "dx4", "dx5", "dx6"]
    assert set(stored(home, "subject").values()) == {None}


@pytest.mark.parametrize("injections", [["mixA"], ["mixA_1", "mixA_2"]])
def test_an_msstatstmt_annotation_is_keyed_by_mixture_and_channel(adaptms, home, injections):
    contents = ["Norm|Pool", *(f"ill|{name}" for name in DONORS[:4]), "Empty|Empty"]
    sheet = write(
        "annotation.tsv",
        "Run|Channel|Condition|BioReplicate|Mixture|Fraction|TechRepMixture",
        *(
            f"{plex}_f{fraction}|channel.{n}|{content}|mixA|{fraction}|{injection}"
            for injection, plex in enumerate(injections, 1)
            for fraction in (1, 2)
            for n, content in enumerate(contents, 1)
        ),
    )
    assert adaptms("inspect --json", sheet).rows[0]["rows"] == 6 * len(injections)
    [receipt] = adaptms("add --json", maxquant(plexes=injections), "--sheet", sheet).rows
    assert list(receipt["files"][0]["report"]["controls"].values()) == ["blank"] * len(injections)
    assert list(stored(home, "subject").values()) == [*DONORS[:4], None] * len(injections)


def test_numbered_msstats_replicates_are_one_subject_within_a_study_only(adaptms, home):
    for study in ("may", "june"):
        rows = f"{study}_a.raw|ill|1", f"{study}_b.raw|ill|1", f"{study}_c.raw|well|2"
        sheet = write("annotation.tsv", "Raw.file|Condition|BioReplicate", *rows)
        adaptms("add", matrix("m.tsv", *(f"{study}_{x}" for x in "abc")), "--sheet", sheet)
    subjects = stored(home, "subject")
    assert subjects["may_a"] == subjects["may_b"] and len(set(subjects.values())) == 4


def test_a_sheet_given_later_labels_the_only_plex_f1(adaptms, home):
    adaptms("add --reference-channels 126", discoverer())
    assert "did not match" not in adaptms("label", write("sheet.tsv", *PLEX_F1)).err
    assert list(stored(home, "diagnosis").values()) == ["well", "ill"]
    assert "F1" not in stored(home, "plex").values()


def test_of_two_plexes_f1_neither_is_guessed(adaptms, home):
    for seed, name in enumerate(("may", "june")):
        adaptms(f"add --reference-channels 126 --source {name}", discoverer(seed=seed))
    assert "give --source" in adaptms("label", write("sheet.tsv", *PLEX_F1)).err
    assert set(stored(home, "diagnosis").values()) == {None}
    adaptms("label sheet.tsv --source june")
    assert list(stored(home, "diagnosis").values()) == [None, None, "well", "ill"]


def test_a_sheet_ahead_of_its_plex_f1_labels_no_earlier_one(adaptms, home):
    adaptms("add --reference-channels 126", discoverer())
    assert 'every search has a plex "F1"' in adaptms("add", write("new/s.tsv", *PLEX_F1)).err
    assert set(stored(home, "diagnosis").values()) == {None}


def test_nor_does_one_without_names(adaptms, home):
    adaptms("add --reference-channels 126", discoverer())
    adaptms("add", write("new/s.tsv", "plex|channel|diagnosis|age", "F1|127N|ill|70"))
    assert set(stored(home, "diagnosis").values()) == {None}
    assert "1 of its rows cannot be placed" in adaptms("status").out


def test_with_a_source_a_sheet_may_precede_its_plex_f1(adaptms, home):
    adaptms("label --source may", write("sheet.tsv", *PLEX_F1))
    adaptms("add --source may", discoverer())
    assert stored(home, "diagnosis") == {"Donor12": "well", "Donor13": "ill"}


SDRF = (
    "source name|characteristics[individual]|characteristics[age]|characteristics[pooled sample]|"
    "comment[label]|comment[data file]"
)


def test_sdrfs_reserved_words_name_no_subject_and_a_pool_is_no_patient(adaptms, home):
    sheet = write(
        "study.sdrf.tsv",
        "#file_format=SDRF",
        SDRF,
        "donor a|anonymized|Anonymized|not pooled|label free sample|run_a.raw",
        "donor b|anonymized|61Y|not pooled|label free sample|run_b.raw",
        "mix 1|not applicable|pooled|SN=donor a;SN=donor b|label free sample|run_c.raw",
        "mix 2|pooled|pooled|not available|label free sample|run_d.raw",
    )
    runs = matrix("m.tsv", "run_a", "run_b", "run_c", "run_d")
    adaptms("add", runs, "--sheet", sheet)
    assert [[a.get(t) for t in ("subject", "age", "run_type")] for a in stored(home).values()] == [
        ["donor a", None, None],
        ["donor b", "61", None],
        [None, None, "qc"],
        [None, None, "qc"],
    ]
    assert [sample.id for sample in load_samples([runs], sheet)[0]] == ["run_a", "run_b"]


def test_the_only_pool_of_an_sdrf_plex_is_its_reference(adaptms):
    contents = (
        "mix|pooled|pooled|SN=a;SN=b|TMT126",
        "a|||not pooled|TMT127N",
        "b|||not pooled|TMT127C",
    )
    sheet = write("s.sdrf.tsv", SDRF, *(f"{row}|plex.raw" for row in contents))
    [read] = adaptms("inspect --json", discoverer(), "--sheet", sheet).rows
    assert (read["samples"], read["reference_channels"]) == (["a", "b"], ["F1 126"])


def test_run_types_get_one_spelling(adaptms, home):
    runs = matrix("m.tsv", "run_a", "run_b", "run_c")
    rows = "run_a|CSF", "run_b|Pooled QC", "run_c|Blank"
    adaptms("add", runs, "--sheet", write("s.tsv", "sample_id|Sample type", *rows))
    assert list(stored(home, "run_type").values()) == [None, "qc", "blank"]
    assert (
        "qc or blank" in adaptms("label", write("s.tsv", "sample_id|run_type", *rows), code=1).err
    )


def test_a_second_sheet_among_the_measurements_is_named(adaptms, home):
    matrix("study/m.tsv", "run_a", "run_b")
    write("study/old.tsv", "sample_id|diagnosis", "run_a|ill", "run_b|ill")
    write("study/new.tsv", "sample_id|diagnosis", "run_a|well", "run_b|")
    said = adaptms("add study --sheet study/new.tsv").err
    assert "old.tsv is a sample sheet too" in said and "new.tsv is a" not in said
    assert stored(home, "diagnosis") == {"run_a": "well", "run_b": None}


def test_a_folder_may_hold_gzipped_files_and_a_pdf_is_called_one(adaptms, home):
    for path in matrix("in/m.tsv", "run_a"), write("in/s.tsv", "sample_id|diagnosis", "run_a|ill"):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    Path("report.pdf").write_bytes(b"%PDF-1.4\n%\xe2\xe3\n")
    write("in/more.zip", "x")
    said = adaptms("add in report.pdf", code=1).err
    assert "report.pdf: this is a PDF" in said and "Passed over in/more.zip" in said
    assert stored(home, "diagnosis") == {"run_a": "ill"}


def test_a_stated_site_and_instrument_yield_to_the_sheet(adaptms, home):
    sheet = write("s.tsv", "sample_id|site", "run_a|Kiel", "run_b|", "run_c|")
    runs = matrix("m.tsv", "run_a", "run_b")
    said = adaptms("add --site Berlin --instrument Astral", runs, "--sheet", sheet).err
    assert "another for run_a" in said
    adaptms("add --site Lund", matrix("n.tsv", "run_b", "run_c"))
    assert stored(home, "site") == {"run_a": "Kiel", "run_b": "Berlin", "run_c": "Lund"}
    assert stored(home, "instrument") == {"run_a": "Astral", "run_b": "Astral", "run_c": None}


def test_each_folder_may_state_its_own_options(adaptms, home):
    write("in/adaptms.toml", 'site = "Berlin"', 'instrument = "Astral"')
    write("in/b/adaptms.toml", 'instrument = "timsTOF"')
    write("in/c/adaptms.toml", 'sight = "Kiel"')
    for name in "abc":
        matrix(f"in/{name}/m.tsv", f"run_{name}")
    assert "c/adaptms.toml: sight" in adaptms("add in", code=1).err
    assert stored(home) == {
        "run_a": {"site": "Berlin", "instrument": "Astral"},
        "run_b": {"site": "Berlin", "instrument": "timsTOF"},
    }


def test_a_plex_without_its_sheet_is_told_that_it_lacks_a_reference_channel(adaptms):
    chance = np.random.default_rng(0)
    levels = chance.lognormal(12, 2.5, (80, 1))
    for plex, size in ("mixA", 16), ("mixB", 3):
        names = [f"{plex}_s{n}" for n in range(size)]
        values = levels * chance.lognormal(0, 0.2, (80, size))
        values[:10, 1::2] *= 2
        proteins = pd.Index([f"P3{p:04}" for p in range(80)], name="protein")
        pd.DataFrame(values, proteins, names).to_csv(f"{plex}.tsv", sep="\t")
        rows = (f"{name}|{plex}|{n + 1}|{n == 0}|dx{n % 2}" for n, name in enumerate(names))
        write(f"{plex}_sheet.tsv", "sample_id|plex|channel|is_reference|dx", *rows)
    adaptms("add mixA.tsv --sheet mixA_sheet.tsv")
    adaptms("task add d --label dx --class dx0 --class dx1 --method paper")
    reasons = [result["reason"] for result in adaptms("score mixB.tsv --json").rows]
    assert len(reasons) == 3 and all("reference channel" in reason for reason in reasons)
    adaptms("label mixB_sheet.tsv")
    assert adaptms("results --sample mixB_s1 --json").rows[0]["status"] != "no_call"


@pytest.mark.parametrize(
    "rows",
    [
        ("plex|channel|diagnosis", "mixA|127N|ill"),
        ("subject|sample_id|diagnosis", "anna|run_a|ill"),
        ("source name|characteristics[disease]|comment[data file]", "anna|ill|run_a.raw"),
    ],
)
def test_a_sheet_without_a_number_is_still_one(adaptms, rows):
    assert adaptms("inspect --json", write("s.tsv", *rows)).rows[0]["rows"] == 1
