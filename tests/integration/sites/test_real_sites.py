"""New sites in public cohorts, at default settings."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

AD = "task add ad --label diagnosis --class control --class AD"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("ADAPTMS_URL", raising=False)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def sheet(rows, *columns):
    lines = [("sample_id", *columns), *([r["sample_id"], *map(r.get, columns)] for r in rows)]
    Path("sheet.tsv").write_text("\n".join(map("\t".join, lines)))
    return "sheet.tsv"


def auc(found, truth, case):
    judged = [r for r in found if r["sample_id"] in truth and r["probabilities"]]
    scores = [r["probabilities"][case] for r in judged]
    return roc_auc_score([truth[r["sample_id"]] == case for r in judged], scores)


def test_berlin_arrives_at_a_swedish_reference(adaptms, data):
    folder = data / "ad_csf"
    rows = [row for row in rows_of(folder / "samples.tsv") if row["diagnosis"]]
    sweden, berlin = ([r for r in rows if r["site"] == site] for site in ("Sweden", "Berlin"))
    adaptms(f"add --sheet {sheet(sweden, 'diagnosis', 'site')}", folder / "sweden.pg_matrix.tsv")
    adaptms(AD)
    arrived = adaptms("score --json --site Berlin", folder / "runs/berlin_vs_sweden").rows
    truth = {row["sample_id"]: row["diagnosis"] for row in berlin}
    judged = [r for r in arrived if r["sample_id"] in truth and r["probabilities"]]
    assert len(judged) > 75 and {r["standing"]["state"] for r in judged} == {"unqualified"}
    assert sum(r["status"] == "called" and r["call"] != truth[r["sample_id"]] for r in judged) <= 1

    adaptms("add --site Magdeburg", folder / "runs/magkiel_vs_sweden")
    [report] = adaptms("monitor --json").rows
    # Both were searched run by run, and so are shallower than the reference; one is also brighter.
    keys = {alert["key"] for alert in report["drift"]["alerts"]}
    assert {"site:berlin:depth:down:reference", "site:berlin:shift:up:reference"} <= keys
    assert {key for key in keys if "magdeburg" in key} <= {"site:magdeburg:depth:down:reference"}

    ten = np.random.default_rng(0).choice([r["sample_id"] for r in judged], 10, replace=False)
    adaptms(f"label {sheet([row for row in berlin if row['sample_id'] in ten], 'diagnosis')}")
    assert adaptms("sites --json").rows[0]["standing"]["state"] == "qualified"
    assert "promoted" in adaptms("refresh").out
    others = {name: label for name, label in truth.items() if name not in ten}
    assert auc(adaptms("results --json").rows, others, "AD") >= auc(arrived, others, "AD") - 0.02


def test_a_targeted_panel_from_another_study_is_scored(adaptms, data):
    rows = rows_of(data / "crc_plasma" / "samples.tsv")
    first, second = ([r for r in rows if (r["site"] == "training") == own] for own in (True, False))
    table = rows_of(data / "crc_plasma" / "matrix.tsv")
    panel = [row for row in table if all(row.values())][:24] or table[:24]
    for name, study in (("first.tsv", first), ("second.tsv", second)):
        columns = ["protein", *(row["sample_id"] for row in study)]
        lines = [columns, *([row[column] for column in columns] for row in panel)]
        Path(name).write_text("\n".join(map("\t".join, lines)))
    adaptms(f"add first.tsv --sheet {sheet(first, 'label', 'site')}")
    adaptms("task add crc --label label --class control --class CRC")
    found = adaptms("score second.tsv --site second --json").rows
    scored = [result for result in found if result["probabilities"]]
    assert len(scored) > 0.9 * len(second)
    assert {result["standing"]["state"] for result in scored} == {"unqualified"}
    truth = {row["sample_id"]: row["label"] for row in second if row["label"]}
    assert auc(scored, truth, "CRC") > 0.7


def test_als_progression_is_at_chance(adaptms, data):
    adaptms("add", data / "als_csf/matrix.tsv", "--sheet", data / "als_csf/samples.tsv")
    said = adaptms("task add pace --label progression_group --class SP --class FP").out
    assert "at chance" in said and "ready" not in said


def test_twenty_swapped_labels_from_a_new_site_are_blocked_and_give_no_call(adaptms, data):
    folder = data / "ad_csf"
    rows = [row for row in rows_of(folder / "samples.tsv") if row["diagnosis"]]
    sweden, berlin = ([r for r in rows if r["site"] == site] for site in ("Sweden", "Berlin"))
    adaptms(f"add --sheet {sheet(sweden, 'diagnosis', 'site')}", folder / "sweden.pg_matrix.tsv")
    adaptms(AD)
    adaptms("add --site Berlin", folder / "runs/berlin_vs_sweden")
    other = {"AD": "control", "control": "AD"}
    swapped = [row | {"diagnosis": other[row["diagnosis"]]} for row in berlin[::4][:20]]
    adaptms(f"label {sheet(swapped, 'diagnosis')}")
    assert adaptms("refresh --json").rows[0]["outcome"] == "blocked"
    at_berlin = {row["sample_id"] for row in berlin}
    results = [r for r in adaptms("results --json").rows if r["sample_id"] in at_berlin]
    assert len(results) > 75 and "called" not in {r["status"] for r in results}
