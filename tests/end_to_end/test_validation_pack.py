"""The validation pack, from files and of a model in use, on a simulated lab."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from scipy.stats import spearmanr

from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.cli.main import main

TASK = "--label diagnosis --class control --class case"
QUICK = "--quick --folds 3 --repeats 1 --calibration-runs 0 --jobs 1"
SITE = "=a$1$<b>"


@pytest.fixture
def adaptms(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), "--home", "home"])
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed

    return run


def deliver(name, samples, lab):
    write_matrix(samples, f"{name}.tsv", lab.genes)
    write_sheet(samples, f"{name}.csv")
    return f"{name}.tsv --sheet {name}.csv"


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_files_give_a_pack_that_can_be_lifted_into_a_paper(adaptms, tmp_path):
    lab = Lab(proteins=150, effect=2)
    north = lab.draw(50, "north")
    far = [replace(s, metadata={**s.metadata, "site": SITE}) for s in lab.draw(30, "south")]
    again = [lab.reinject(sample, f"{sample.id}-again") for sample in north[:4]]
    files = deliver("runs", [*north, *far, *again, *(lab.pool("north") for _ in range(3))], lab)
    (tmp_path / "out/figures").mkdir(parents=True)
    (tmp_path / "out/figures/mine.svg").write_text("mine")
    printed = adaptms(f"evaluate {files} {TASK} {QUICK} --at-prevalence 0.1 --out out")
    assert "Cross-validation: 2 of 3" in printed.err and "stated prevalence" in printed.out

    out = tmp_path / "out"
    found = json.loads((out / "evaluation.json").read_text())
    design = found["designs"]["cross_validation"]
    assert {group["by"] for group in design["groups"]} == {"all", "site", "sex", "age"}
    for column in ("site", "sex", "age"):
        assert sum(g["subjects"] for g in design["groups"] if g["by"] == column) == 80
    specimens, pools = found["repeatability"]
    assert (specimens["materials"], specimens["runs"], pools["runs"]) == (4, 8, 3)
    assert 0 < specimens["sd"]["value"] < specimens["sd_between_subjects"] / 3
    assert pools["protein_cv"] == pytest.approx(0.1, abs=0.04)  # the simulator's noise
    assert "84 runs" in found["methods"] and "prevalence of 0.1 for case" in found["methods"]
    assert "average of 3" in (out / "methods.txt").read_text()
    items = {one["item"] for one in found["tripod"]}
    assert {"12d", "23b"} <= items and items.isdisjoint({"12f", "20c", "24"})

    drawn = [path for path in out.glob("figures/*.svg") if path.stem != "mine"]
    assert len(drawn) == 14
    for path in drawn:
        ElementTree.parse(path)
        assert rows(path.with_suffix(".csv"))
    assert SITE in ElementTree.parse(out / "figures/map-by-site.svg").getroot().itertext()
    assert {row["series"] for row in rows(out / "figures/map-by-site.csv")} == {"north", f"'{SITE}"}
    table = rows(out / "tables/cross_validation-diagnostic.csv")[0]
    ppv = design["diagnostic"]["case"]["rates"]["called"]["ppv"]
    assert float(table["PPV, low"]) == ppv["low"]
    curve = rows(out / "figures/cross_validation-predictive-values.csv")
    [point] = [row for row in curve if (row["series"], row["Prevalence"]) == ("PPV, low", "0.1")]
    assert float(point["Predictive value (95% interval)"]) == pytest.approx(ppv["low"])

    adaptms(f"evaluate {files} {TASK} {QUICK} --where site=north --out out")
    assert not list(out.glob("*/leave_one_site_out*"))
    assert (out / "figures/mine.svg").read_text() == "mine"


def test_a_numeric_task_from_files_and_in_use(adaptms, tmp_path):
    lab = Lab(proteins=150, effect=2)
    files = deliver("runs", [*lab.draw(60, "north"), *lab.draw(30, "south")], lab)
    question = "--label severity --numeric"
    adaptms(f"add {files}")
    adaptms(f"task add severity {question}")
    adaptms("refresh severity")
    for line, design in (
        (f"{files} {question} --folds 3 --repeats 1 --jobs 1", "cross_validation"),
        ("--task severity --in-use", "held_out"),
    ):
        assert "Spearman" in adaptms(f"evaluate {line}").out
        found = json.loads((tmp_path / "evaluation/evaluation.json").read_text())
        groups, runs = (found["designs"][design][key] for key in ("groups", "predictions"))
        pairs = [(run["label"], run["estimate"]["value"]) for run in runs]
        measures = groups[0]["measures"]
        assert measures["spearman"]["value"] == pytest.approx(spearmanr(pairs).statistic)
        assert measures["spearman"]["low"] > 0.3 and 0.8 < measures["coverage"]["value"] < 1
        assert {group["by"] for group in groups} == {"all", "site", "sex", "age"}
        points = rows(tmp_path / f"evaluation/figures/{design}-predicted.csv")
        drawn = [(float(p["Observed severity"]), float(p["Predicted severity"])) for p in points]
        assert sorted(drawn) == sorted(pairs)
        assert "conformal interval" in found["methods"] and "AUC" not in found["methods"]
    assert "two classes" in adaptms(f"evaluate {files} {question} --at-prevalence 0.1", code=1).err


def test_a_model_in_use_has_its_held_out_scores_and_its_live_results_apart(adaptms, tmp_path):
    lab = Lab(proteins=150, effect=2)
    first, later = lab.draw(50, "north"), lab.draw(20, "north")
    extra = [lab.reinject(first[0], "again"), lab.fail(lab.draw(1, "north")[0])]
    adaptms(f"add {deliver('first', first + extra, lab)}")
    adaptms(f"task add disease {TASK}")
    adaptms("refresh disease")
    deliver("later", later, lab)
    issued = [json.loads(line) for line in adaptms("score later.tsv --json").out.splitlines()]
    # The labels that come are wrong, so that no mixture of the two could pass for either.
    other = {"case": "control", "control": "case"}
    write_sheet(
        [
            replace(s, metadata={**s.metadata, "diagnosis": other[s.metadata["diagnosis"]]})
            for s in later
        ],
        "later.csv",
    )
    adaptms("label later.csv")

    found = json.loads(adaptms("evaluate --task disease --in-use --at-prevalence 0.2 --json").out)
    held_out, live = found["designs"]["held_out"], found["designs"]["live"]
    assert {p["sample_id"]: p["probabilities"] for p in live["predictions"]} == {
        result["sample_id"]: result["probabilities"] for result in issued
    }
    used = {result["sample_id"]: len(result["provenance"]["proteins_used"]) for result in issued}
    assert {p["sample_id"]: p["features_used"] for p in live["predictions"]} == used
    assert (held_out["groups"][0]["subjects"], held_out["groups"][0]["runs"]) == (50, 51)
    assert held_out["pipelines"]["auto"]["auc"] > 0.85 and live["pipelines"]["auto"]["auc"] < 0.15
    [model] = map(json.loads, adaptms("models disease --json").out.splitlines())
    assert held_out["pipelines"]["auto"]["auc"] == pytest.approx(model["metrics"]["auc"], abs=0.01)
    assert found["model"]["id"] == model["model_id"] and found["repeatability"][0]["runs"] == 2
    assert live["diagnostic"]["case"]["prevalence"] == 0.2
    assert (tmp_path / "evaluation/figures/live-decision.svg").is_file()
    assert first[0].id not in (tmp_path / "evaluation/evaluation.html").read_text(encoding="utf-8")
    for option, cause in (("--top 5", "as it is"), ("--shuffle-labels", "fits nothing")):
        assert cause in adaptms(f"evaluate --task disease --in-use {option}", code=1).err
