import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from adaptms.discovery.panel import read_panel
from adaptms.discovery.settings import Settings
from adaptms.discovery.study import run_study
from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement
from adaptms.domain.task import Task
from adaptms.formats.delivery import load_samples
from adaptms.simulation.tmt import simulate_tmt

QUICK = {"label": "diagnosis", "classes": ("control", "case"), "repeats": 1, "trials": 1}
TINY = QUICK | {"folds": 2, "keep": 2}


def load(cohort, folder):
    matrix, sheet = cohort.write(folder)
    return load_samples([matrix], sheet)[0]


def table(folder, name):
    return pd.read_csv(folder / name, sep="\t")


@pytest.fixture(autouse=True)
def without_drawing(monkeypatch):
    """A second for each study. The command's tests draw the figures."""
    monkeypatch.setattr("adaptms.reports.svg.to_svg", lambda figure: "")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    groups = {"control": 20, "middle": 12, "case": 16}
    cohort = simulate_tmt(groups=groups, plexes=4, proteins=24, markers=1, effect=6)
    return cohort, load(cohort, tmp_path_factory.mktemp("tiny"))


def test_a_cohort_shaped_like_the_papers(tmp_path):
    cohort = simulate_tmt()
    settings = Settings(**QUICK, markers=(cohort.markers[0].lower(), "NEFL"))
    summary = run_study(load(cohort, tmp_path), settings, tmp_path / "out", jobs=1)

    assert summary["groups"] == {"control": 47, "case": 13}
    assert len(summary["missingness"]) == 15
    assert summary["flow"][0]["missing"] == pytest.approx(0.32, abs=0.01)
    assert set(cohort.markers) <= set(summary["panel"]) and len(summary["panel"]) <= 6
    assert summary["models"]["soft_voting"]["auc"]["mean"] > 0.9
    batch = summary["batch"]["prediction"]
    assert batch["before"] > 0.5 and batch["after"] < 2 * batch["chance"]
    assert [row["feature"] for row in summary["established"]] == cohort.markers[:1]
    assert (summary["not_measured"], summary["warnings"]) == (["NEFL"], [])

    task = Task(name="panel", **read_panel(tmp_path / "out"))
    assert (list(task.panel), task.classes) == (summary["panel"], ("control", "case"))
    assert len(task.study["subjects"]) == 60


def test_shuffled_labels_give_chance_and_no_panel(tiny, tmp_path):
    settings = Settings(**TINY | {"repeats": 4}, shuffle_labels=True)
    summary = run_study(tiny[1], settings, tmp_path, jobs=1)
    assert summary["models"]["soft_voting"]["auc"]["mean"] == pytest.approx(0.5, abs=0.15)
    with pytest.raises(InputError, match="shuffled"):
        read_panel(tmp_path)


def test_an_interrupted_study_resumes_to_the_same_bytes(tiny, tmp_path):
    samples, settings, seen = tiny[1], Settings(**TINY), []

    def interrupt(stratum, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(samples, settings, tmp_path / "a", jobs=1, progress=interrupt)
    with pytest.raises(InputError, match="not the summary of a finished study"):
        read_panel(tmp_path / "a")
    next((tmp_path / "a" / "saved-folds").glob("*.json")).write_text('{"cut sh')
    run_study(samples, settings, tmp_path / "a", jobs=1, progress=lambda *at: seen.append(at[1]))
    assert seen == [1, 2]

    run_study(samples[::-1], settings, tmp_path / "b", jobs=1)
    for name in ("summary.json", "predictions.tsv", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()

    ids, values = samples[0].measurement.proteins, samples[0].measurement.values

    def stop(stratum, done, total):
        raise KeyboardInterrupt(done)

    for members, change, reused in [
        (samples, {"min_share": 0.5, "repeats": 3}, "2"),
        (samples, {"keep": 3}, "0"),
        (
            [replace(samples[0], measurement=Measurement.of(ids, values[::-1])), *samples[1:]],
            {},
            "0",
        ),
    ]:
        with pytest.raises(KeyboardInterrupt, match=reused):
            run_study(members, Settings(**TINY | change), tmp_path / "a", progress=stop)


def test_the_comparison_and_a_group_left_out_of_training(tiny, tmp_path):
    cohort, samples = tiny
    summary = run_study(samples, Settings(**TINY | {"keep": 8}, compare=True), tmp_path, jobs=1)
    cells = table(tmp_path, "comparison.tsv").groupby(["missing", "combat", "smote"])
    assert len(cells) == len(summary["comparison"]) == 12
    assert len({json.dumps(cell["models"]) for cell in summary["comparison"]}) > 3

    best = summary["candidates"][0]
    assert (best["feature"], best["groups"]["middle"]["n"]) == (cohort.markers[0], 12)
    assert best["p"] < best["q"] < 1e-4 and len(best["dunn"]) == 3
    assert set(table(tmp_path, "predictions.tsv")["class"]) == {"control", "case"}


def test_three_classes(tiny, tmp_path):
    settings = Settings(**TINY | {"classes": ("control", "middle", "case")})
    assert (
        run_study(tiny[1], settings, tmp_path, jobs=1)["models"]["soft_voting"]["auc"]["mean"]
        > 0.75
    )


def test_strata_are_analysed_apart_and_text_stays_text(tiny, tmp_path):
    cohort, lumbar = tiny
    evil = "=cmd|</script><img src=x>"
    rng, other = np.random.default_rng(0), []
    for sample in lumbar:
        values = rng.lognormal(0, 0.1, 4) * [
            1,
            1,
            1,
            9 if sample.metadata["diagnosis"] == "case" else 1,
        ]
        measurement = Measurement.of(["A", "B", "C", evil], values, sample.measurement.quantity)
        about = {**sample.metadata, "fluid": "../Ventricular"}
        other.append(replace(sample, id=f"v{sample.id}", measurement=measurement, metadata=about))
    lumbar = [replace(s, metadata={**s.metadata, "fluid": "lumbar"}) for s in lumbar]
    settings = Settings(**TINY | {"keep": 1}, strata="fluid")
    summary = run_study(lumbar + other, settings, tmp_path, jobs=1)

    panels = {name: one["panel"] for name, one in summary["strata"].items()}
    assert panels == {"lumbar": cohort.markers, "../Ventricular": [evil]}
    assert summary["shared_candidates"] == []
    assert summary["models"]["soft_voting"]["auc"]["mean"] > 0.9
    with pytest.raises(InputError, match="each stratum has a panel"):
        read_panel(tmp_path)
    assert read_panel(tmp_path / summary["strata"]["lumbar"]["folder"])["where"] == {
        "fluid": "lumbar"
    }
    assert table(tmp_path, "candidates.tsv")["feature"].tolist() == [f"'{evil}", *cohort.markers]
    exported = {path.name for path in tmp_path.glob("*/*.csv")}
    assert {"1-ventricular-cohort.csv", "2-lumbar-cohort.csv", "2-lumbar-roc.csv"} <= exported
    assert "<img src=x>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_someone_elses_files_are_not_replaced(tiny, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="would replace"):
        run_study(tiny[1], Settings(**TINY), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
