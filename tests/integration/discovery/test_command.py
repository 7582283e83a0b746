import json
import sys
from pathlib import Path

import pytest

from adaptms.discovery.settings import Settings
from adaptms.simulation.tmt import simulate_tmt
from adaptms_services.cli.discover import study_options
from adaptms_services.cli.main import main

QUESTION = ["--label", "diagnosis", "--class", "control", "--class", "case"]


@pytest.fixture
def adaptms(tmp_path, capsys):
    def run(*args, code=0):
        with pytest.raises(SystemExit) as ended:
            main(["--home", str(tmp_path / "home"), *map(str, args)])
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed

    return run


def test_the_options_and_their_defaults_are_the_settings():
    fields = study_options("diagnosis", ["a", "b"])
    assert fields.keys() == Settings.model_fields.keys()
    assert Settings(**fields) == Settings(label="diagnosis", classes=("a", "b"))


def test_a_slice_of_the_store_gives_the_panel_of_a_live_task(adaptms, tmp_path):
    cohort = simulate_tmt(plexes=4, proteins=40, markers=2, effect=6)
    cohort.sheet["fluid"] = ["plasma"] * 4 + ["csf"] * 60
    matrix, sheet = cohort.write(tmp_path)
    adaptms("add", matrix, "--sheet", sheet)
    study = ["--folds", 2, "--repeats", 1, "--trials", 1, "--keep", 2, "--jobs", 1]
    study += ["--where", "fluid=csf", "--out", tmp_path / "study"]
    summary = json.loads(adaptms("discover", *QUESTION, *study, "--json").out)
    assert (sorted(summary["panel"]), len(summary["subjects"])) == (cohort.markers, 56)

    from_files = adaptms("discover", matrix, "--sheet", sheet, *QUESTION, *study)
    assert "2 of 2 are reused" in from_files.err and cohort.markers[0] in from_files.out

    adaptms("task", "add", "panel", "--panel", tmp_path / "study")
    task = json.loads(adaptms("task", "show", "panel", "--json").out)["task"]
    assert (task["panel"], task["where"]) == (summary["panel"], {"fluid": "csf"})
    assert task["study"]["inputs"] == summary["inputs"]

    # Everyone stored chose the panel, so nobody is left to test it on.
    quick = ["--quick", "--jobs", 1, "--out", tmp_path / "evaluation"]
    assert "choose the panel" in adaptms("evaluate", "--task", "panel", *quick, code=1).err


def test_a_constant_protein_is_left_out_and_listed(adaptms, tmp_path):
    """The cases are loaded more heavily, so normalising would make a marker of it."""
    files = Path(__file__).parent / "constant-protein"
    study = ["--label", "diagnosis", "--class", "well", "--class", "ill", "--out", tmp_path]
    study += ["--repeats", 1, "--folds", 3, "--trials", 1, "--jobs", 1]
    printed = adaptms("discover", files / "cohort.tsv", "--sheet", files / "sheet.tsv", *study).out
    assert "left out as constant  P30031" in printed and "GENE31" not in printed
    assert json.loads((tmp_path / "summary.json").read_text())["constant"] == ["P30031"]
    assert "P30031" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Mean ROC curve for ill" in (tmp_path / "figures/roc.svg").read_text(encoding="utf-8")
    cohort = (tmp_path / "tables/cohort.csv").read_text(encoding="utf-8-sig").splitlines()
    assert cohort[:2] == ["Characteristic,Level,well,ill,All", "Subjects,,20,20,40"]
    features = (tmp_path / "features.tsv").read_text()
    assert "P30031" not in features and len(features.splitlines()) == 1 + 59


def test_markers_come_from_options_and_a_file(tmp_path):
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfNEFL\r\n\r\nGOT1 \r\n")
    fields = study_options("dx", ["a", "b"], marker=["FABP3,GOT1"], markers=tmp_path / "list.txt")
    assert fields["markers"] == ["FABP3", "GOT1", "NEFL"]


def test_one_class_is_refused(adaptms):
    assert "two or more different classes" in adaptms("discover", *QUESTION[:4], code=1).err


def test_names_the_extra_when_it_is_missing(adaptms, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert "adaptms[discovery]" in adaptms("discover", *QUESTION, code=1).err
