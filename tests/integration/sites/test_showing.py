"""A site's standing goes wherever a result does. On a simulated lab."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook

from adaptms.simulation.files import write_matrix
from tests.integration.api.served import served
from tests.integration.hub.steps import add, described, eventually, label, results
from tests.integration.sites.steps import arrive, labels_come, latest, unlabelled
from tests.processes import ADAPTMS, Process

NEEDS = 'site "east" with instrument "astral" is not qualified: it needs 8 more labelled subjects'
STATED = "--site East --instrument Astral"


def written(lab, samples, path="runs.pg_matrix.tsv"):
    write_matrix(samples, Path(path), lab.genes)
    return path


def sheet_of(samples):
    rows = [f"{sample.id},{sample.metadata['diagnosis']}" for sample in samples]
    Path("labels.csv").write_text("\n".join(["sample,diagnosis", *rows]))
    return "labels.csv"


def test_every_list_and_export_says_why_until_labels_come(adaptms, lab):
    east = lab.draw(14, "east")
    assert NEEDS in adaptms(f"score {written(lab, east)} {STATED}").out
    one = east[-1].id
    for line in ("sites", "status", f"results --sample {one}", f"history {one}", "ledger"):
        assert NEEDS in adaptms(line).out, line
    for name in ("out.csv", "out.xlsx", "out.json"):
        kind = name[4:].replace("json", "fhir")
        adaptms(f"export --sample {one} --format {kind} --out {name}")
    [row] = csv.DictReader(io.StringIO(Path("out.csv").read_text("utf-8-sig")))
    [cells] = [dict(zip(*load_workbook("out.xlsx").active.values, strict=True))]
    for found in (row, cells):
        assert (found["standing"], found["standing_reason"]) == ("unqualified", NEEDS)
    report, observation = (e["resource"] for e in json.loads(Path("out.json").read_text())["entry"])
    assert NEEDS in report["conclusion"]
    assert (
        observation["component"][-1]["valueCodeableConcept"]["coding"][0]["code"] == "unqualified"
    )
    adaptms(f"report {one} --out report.html")
    page = Path("report.html").read_text()
    assert "8 more labelled subjects" in page and "AUC" not in page

    adaptms(f"label {sheet_of(east[:10])}")
    assert [row["standing"]["state"] for row in adaptms("sites --json").rows] == ["qualified"] * 2
    assert adaptms(f"results --sample {one} --json").rows[0]["standing"]["evidence"] == 10


def test_the_console_and_the_api_show_it(home, lab):
    east = lab.draw(3, "east")
    with served(home) as server, server.owner() as http:
        arrive(server.hub, unlabelled(east))
        assert "it needs 8 more labelled subjects" in http.get("/sites").text
        assert http.get("/samples").text.count("Site unqualified") == 3
        assert "Too few to tell" in http.get("/tasks/disease").text
        assert "AUC" not in http.get("/sample", params={"id": east[0].id}).text
        [new, north] = http.get("/api/sites", params={"task": "disease"}).json()
        assert (new["standing"]["lacking"], north["standing"]["state"]) == (8, "qualified")
        assert http.get("/api/sites", params={"task": "other"}).status_code == 404


def test_runs_that_come_by_watcher_before_their_sheet_have_their_offsets(adaptms, home, lab):
    adaptms(f"add {written(lab, known := lab.draw(10, 'east'))} --sheet {sheet_of(known)} {STATED}")
    Path("folder").mkdir()
    written(lab, new := lab.draw(4, "east"), "folder/new.pg_matrix.tsv")
    command = [ADAPTMS, "watch", "folder", "--quiet-seconds", "0.1", *STATED.split()]
    with served(home) as server, Process(command, Path("log"), {"ADAPTMS_HOME": str(home)}):
        eventually(lambda: len(results(server.hub)) == 74)
    for sample in new:
        [result] = adaptms(f"results --all --json --sample {sample.id}").rows
        assert result["provenance"]["calibration_id"] and result["standing"]["evidence"] == 10


def test_live_accuracy_judges_what_stood_when_the_label_came(hub, lab):
    arrive(hub, lab.draw(10, "east"))
    new = lab.draw(12, "east")
    arrive(hub, unlabelled(described(sample, site="typo") for sample in new))
    for sample in new:
        label(hub, sample.id, site="east")
    stood = latest(hub, new)
    before = hub.tasks.monitor("disease").live.overall
    labels_come(hub, new)
    assert all(a != b for a, b in zip(latest(hub, new), stood, strict=True))
    after = hub.tasks.monitor("disease").live.overall
    called = round(after.called * after.n - before.called * before.n)
    assert called == sum(result["status"] == "called" for result in stood) > 6


def test_the_reference_is_the_baseline_for_drift(hub, lab):
    def verdicts():
        return {group.name: group.verdict for group in hub.tasks.monitor("disease").drift.groups}

    shallow = [lab.fail(sample, 0.75) for sample in lab.draw(25, "east")]
    arrive(hub, unlabelled(shallow[:19]))
    assert verdicts() == {"east": "too_few"}
    arrive(hub, unlabelled(shallow[19:]))
    arrive(hub, unlabelled(described(sample, site="like north") for sample in lab.draw(25)))
    assert verdicts() == {"east": "alert", "like north": "steady"}


@pytest.mark.parametrize("samples", [0, 10**6])
def test_a_large_store_reports_from_one_pass_for_a_while(hub, lab, monkeypatch, samples):
    monkeypatch.setattr("adaptms.store.surveys.EXACT_UP_TO", samples)
    first = hub.tasks.monitor("disease")
    add(hub, [sample := lab.draw(1)[0]])
    hub.wait()
    assert (hub.tasks.monitor("disease") is first) == (samples == 0)
    hub.audit.withdraw([sample.id], [], "asked", "tester")
    assert hub.tasks.monitor("disease") is not first


def test_a_model_at_chance_is_not_ready(adaptms, reference):
    coins = np.random.default_rng(0).permutation(["a", "b"] * 30)
    rows = [f"{sample.id},{coin}" for sample, coin in zip(reference, coins, strict=True)]
    Path("coins.csv").write_text("\n".join(["sample,coin", *rows]))
    adaptms("label coins.csv")
    said = adaptms("task add coin --label coin --class a --class b").out
    assert "at chance" in said and "ready" not in said
    for line in ("refresh coin", "status", "models list coin"):
        assert "at chance" in adaptms(line).out
    assert "called" not in {row["status"] for row in adaptms("results --task coin --json").rows}
