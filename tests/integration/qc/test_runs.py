"""Failed and contaminated runs."""

from dataclasses import replace

import numpy as np

from adaptms.domain.sample import Measurement
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.cli.inputs import load_inputs
from tests.integration.hub.steps import DISEASE, add, define, described, results


def spoilt(lab):
    """Thirty good runs, three that have failed in different ways, and a labelled pool."""
    runs = lab.draw(33)
    proteins, values = runs[1].measurement.proteins, runs[1].measurement.values
    runs[0] = lab.fail(runs[0])
    runs[1] = replace(runs[1], measurement=Measurement.of(proteins, np.log2(values)))
    shuffled = np.random.default_rng(0).permutation(runs[2].measurement.values)
    runs[2] = replace(runs[2], measurement=Measurement(runs[2].measurement.proteins, shuffled))
    return [*runs, described(lab.pool(), diagnosis="case")]


def test_failed_runs_are_listed_and_not_learnt_from(hub, admin, lab):
    add(hub, runs := spoilt(lab))
    define(hub, DISEASE)
    hub.settle()
    assert hub.tasks.record("disease").model.summary.samples == 30
    assert admin.http.get("/api/tasks/disease/monitor").json()["live"]["overall"]["n"] == 0
    assert hub.tasks.monitor("disease").drift.groups == []
    left_out = admin.http.get("/api/qc").json()["left_out"]
    assert [run["sample_id"] for run in left_out] == [run.id for run in runs[:3]]
    assert "Another scale" in admin.http.get("/qc").text


def test_nor_does_a_study_learn_from_them(lab, tmp_path, capsys):
    runs = spoilt(lab)
    files = [write_matrix(runs, tmp_path / "runs.tsv")], write_sheet(runs, tmp_path / "sheet.tsv")
    samples, _ = load_inputs(None, *files, None, None)
    assert [sample.id for sample in samples] == [run.id for run in runs[3:33]]
    assert capsys.readouterr().err.count("Left out") == 3


def test_a_call_that_blood_has_decided_is_not_called_and_replays(hub, admin):
    # The cases' tubes happen to be a little bloodier, and nothing else tells them apart.
    lab = Lab(seed=2, proteins=60, effect=0, confounding=0, sites={"north": 0.5})
    shares = {"case": 0.002, "control": 0.001}
    add(hub, [lab.haemolyse(s, shares[s.metadata["diagnosis"]]) for s in lab.draw(60)])
    define(hub, DISEASE)
    hub.settle()
    [control] = lab.draw(1, case_share=0, labelled=False)
    add(hub, [lab.haemolyse(control, 0.05)])
    [result] = results(hub, control.id)
    assert result["probabilities"]["case"] > 0.8
    assert (result["status"], result["reason_code"]) == ("uncertain", "contaminated")
    assert "P68871" in result["provenance"]["doubted_proteins"]
    assert hub.previews.what_if(control.id, "disease", {}).status == "uncertain"
    assert hub.audit.verify().ok


def test_the_flag_goes_with_a_call_that_stands_and_not_with_another_fluid(
    hub, admin, lab, reference
):
    case, other = lab.draw(2, case_share=1, labelled=False)
    values = np.random.default_rng(0).permutation(other.measurement.values)
    other = replace(other, measurement=Measurement(other.measurement.proteins, values))
    add(hub, [lab.haemolyse(case), lab.haemolyse(other, 0.03)])
    [result], [refused] = results(hub, case.id), results(hub, other.id)
    assert (result["status"], result["quality"]["contaminated"]) == ("called", ["haemolysis"])
    assert (refused["status"], refused["quality"]["contaminated"]) == ("no_call", [])
    pages = {"/subject": {"id": case.subject}, "/samples": {"q": case.id}, "/live": {}}
    pages["/api/export"] = {"format": "fhir"}
    for path, query in pages.items():
        assert "haemolysis" in admin.http.get(path, params=query).text.lower(), path
