"""A plain table earns its reading, or is asked about; the question's advice then reads it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adaptms.formats.delivery import load_samples
from adaptms.formats.options import ReadOptions
from tests.integration.console.visitor import confirming

RUNS = ["ann", "bob", "cyd", "dan", "eve", "fay"]
PEPTIDES = ["LVNEVTEFAK", "AEFAEVSK"]


def clean(seed=0, runs=RUNS):
    rng = np.random.default_rng(seed)
    values = 10 ** (rng.normal(6.5, 0.8, (80, 1)) + rng.normal(0, 0.15, (80, len(runs))))
    ids = pd.Index([f"P3{i:04}" for i in range(80)], name="protein")
    return pd.DataFrame(values.round(1), ids, runs)


def saved(frame, **more):
    frame.to_csv("table.tsv", sep="\t", **more)
    return "table.tsv"


def is_clean(matrix, seed=0):
    pd.testing.assert_frame_equal(matrix, clean(seed), check_like=True)


def noise(frame, low, high):
    return np.random.default_rng(1).uniform(low, high, len(frame)).round(2)


EXTRAS = {
    "a score": lambda f: f.assign(Hyperfit=noise(f, 5, 300)),
    "a mass as large as the values": lambda f: f.assign(Dalton=noise(f, 2e5, 9e6)),
    "counts that follow the values": lambda f: f.assign(hits=np.log2(f.ann).round()),
    "more such columns than runs": lambda f: f.assign(
        **{c: noise(f, 1, 9) + i for i, c in enumerate("qwertyu")}
    ),
    "titled means": lambda f: f.assign(**{"mean well": f.ann, "mean, ill": f.bob}),
    "untitled means": lambda f: f.assign(
        well=f[RUNS[:3]].mean(axis=1), ill=f[RUNS[3:]].mean(axis=1)
    ).round(1),
    "means before the runs": lambda f: f[RUNS[:2]].mean(axis=1).to_frame("twins").join(f),
    "a geometric mean": lambda f: f.assign(cohort=np.exp(np.log(f).mean(axis=1)).round()),
    "a median": lambda f: f.assign(typical=f[RUNS[:3]].median(axis=1)),
    "variants of a quantity": lambda f: f.add_suffix(" Area").join(f.add_suffix(" MS1 Area") * 2),
    "a sum": lambda f: f.assign(everyone=f.sum(axis=1)),
    "a second quantity": lambda f: f.add_suffix(" Area").join((f / 20).add_suffix(" NSAF")),
    "an unknown second quantity": lambda f: f.join((f / 1e4).add_suffix(" share")),
}


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("seed", range(2))
def test_columns_that_are_no_runs_are_asked_about(advice, read, extra, seed):
    path = saved(EXTRAS[extra](clean(seed)))
    is_clean(read(path, *advice(path))[1], seed)


def test_a_second_question_follows_where_the_first_answer_is_not_enough(advice, read):
    frame = EXTRAS["untitled means"](clean())
    path = saved(frame.add_suffix(" Area").join((frame / 9).add_suffix(" Top3")))
    first = advice(path)
    is_clean(read(path, *first, *advice(path, *first))[1])


def test_the_answer_reaches_the_console_the_api_and_a_folder(adaptms, advice, server):
    path = Path(saved(EXTRAS["titled means"](clean())))
    files, titles = {"files": (path.name, path.read_bytes())}, advice(path)[1::2]
    with server.owner() as client:
        assert "Which are the runs?" in client.post("/start", files=files).text
        answer = {"ignore": ", ".join(titles)}
        shown = client.post("/start", data=answer, files=files).text
        assert "Which are the runs?" not in shown
        client.post("/start", data=answer | confirming(shown), files=files)
    (receipt,) = adaptms("add --json", path, *advice(path)).rows
    assert receipt["counts"]["unchanged"] == len(RUNS)
    Path("lab").mkdir(), path.rename("lab/table.tsv")
    Path("lab/adaptms.toml").write_text(f"ignore = {titles}")
    assert adaptms("add --json lab").rows[0]["samples"] == RUNS


def test_options_for_a_table_leave_the_sheet_beside_it_a_sheet(adaptms):
    Path("sheet.tsv").write_text("sample\tdiagnosis\tage\nann\till\t70\n")
    path = saved(long().rename(columns={"protein": "hit"}), index=False)
    options = "--id-column hit --sample-column sample"
    assert adaptms(f"add --json sheet.tsv {path} {options}").rows[0]["samples"] == RUNS


def test_the_user_has_the_last_word(read):
    path = saved(EXTRAS["a score"](clean()).assign(Total=1e6))
    assert read(path, "--select", "*")[0]["samples"] == [*RUNS, "Hyperfit"]
    assert read(path, "--select", "Total", "--select", "ann")[0]["samples"] == ["ann", "Total"]


def test_a_failed_run_that_is_named_like_the_rest_is_left_to_the_quality_checks(read):
    frame = clean(runs=[f"P{n}" for n in range(6)])
    assert len(read(saved(frame.assign(P5=noise(frame, 1, 900))))[0]["samples"]) == 6


def test_rows_that_are_not_named_like_proteins_are_asked_about(advice, read):
    words = pd.Index([f"Band number {n}" for n in range(80)], name="what")
    path = saved(clean().set_axis(words).assign(tag=[f"G{n}" for n in range(80)]))
    assert read(path, *advice(path))[1].index[0] == "G0"


def test_accessions_are_preferred_to_an_engines_running_numbers(read):
    frame = clean().rename_axis("hit").reset_index()
    is_clean(read(saved(frame.set_axis(pd.Index(range(500, 580), name="Protein Group"))))[1])


def test_numbers_name_the_proteins_only_on_request(advice, read):
    path = saved(clean().set_axis(pd.Index(range(500, 580), name="protein")))
    assert read(path, *advice(path))[1].index[0] == 500


@pytest.mark.parametrize("row", ["_LVNEVTEFA{}K_.2", "AC(UniMod:4)DEFGH{}R3", "[K].LVNEVTE{}K.[T]"])
def test_peptides_are_read_only_as_peptides(refusal, read, row):
    ids = [row.format(a + b) for a in "ACDEFGHI" for b in "LMNPQSTVWY"]
    path = saved(clean().set_axis(pd.Index(ids, name="feature")))
    assert "--level peptide" in refusal(path)
    assert read(path, "--level", "peptide")[0]["level"] == "peptide"


def test_the_results_of_a_comparison_are_no_samples(refusal):
    frame = clean().set_axis(["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"], axis=1)
    assert "no quantities" in refusal(saved(frame))


def test_two_files_of_one_unnamed_run_are_two_samples(adaptms):
    for seed in range(2):
        path = saved(clean(seed)[["ann"]].set_axis(["Intensity"], axis=1))
        assert "1 new, 0 revised" in adaptms("add", path).out


def long(sample="sample"):
    return clean().rename_axis(columns=sample).stack().rename("intensity").reset_index()


def test_a_long_table_of_several_quantities_is_asked_about(advice, read):
    path = saved(long().assign(area=lambda f: f.intensity * 3), index=False)
    is_clean(read(path, *advice(path))[1])


@pytest.mark.parametrize("title", ["Patient", "subject"])
@pytest.mark.parametrize("order", ["protein", None])
def test_a_long_table_is_asked_which_column_names_its_samples(refusal, read, title, order):
    path = saved(long(title).sort_values([order or title, "protein"]), index=False)
    message = refusal(path)
    assert "--sample-column" in message and f'"{title}"' in message
    is_clean(read(path, "--sample-column", title)[1])


def test_a_long_table_is_no_engines_table_of_one_run(read):
    frame = long().rename(columns={"protein": "Protein IDs"})
    is_clean(read(saved(frame, index=False))[1])


def test_a_long_table_of_peptides_is_called_one(refusal):
    frame = pd.concat([long().assign(Peptide=p, intensity=len(p) * 1e4) for p in PEPTIDES])
    assert "rows are peptides" in refusal(saved(frame, index=False))


def test_fragpipes_peptides_are_no_proteins(refusal):
    frame = clean()[:2].assign(**{"Peptide": PEPTIDES, "Entry Name": "X", "Intensity": 9e6})
    assert "rows are peptides" in refusal(
        saved(frame.set_index("Peptide", append=True).swaplevel())
    )


def test_zero_is_a_value_among_a_long_tables_log_ratios(read):
    path = saved(long().assign(intensity=[0, -1.5, 2.5] * 160), index=False)
    assert read(path, "--scale", "log2")[1].iloc[0].tolist() == [0, -1.5, 2.5] * 2


def test_runs_of_any_format_can_be_left_out(read, refusal):
    path = saved(long(), index=False)
    assert read(path, "--ignore", "?a*")[0]["samples"] == ["ann", "bob", "cyd", "eve"]
    path = saved(clean().add_prefix("LFQ intensity ").rename_axis("Protein IDs"))
    assert read(path, "--ignore", "bob")[0]["samples"] == ["ann", *RUNS[2:]]
    assert '"LFQ intensity ann"' in refusal(path, "--select", "zed")


def test_natural_logarithms_are_asked_about_and_read(refusal, read):
    path = saved(np.log(clean()))
    assert "--scale ln" in refusal(path)
    samples, _ = load_samples([path], options=ReadOptions(scale="ln"))
    np.testing.assert_allclose(samples[0].measurement.values, clean().ann)
    assert read(saved(np.log(clean()).add_prefix("ln ")))[0]["scale"] == "ln"
    assert read(saved(np.log2(clean())))[0]["scale"] == "log2"
