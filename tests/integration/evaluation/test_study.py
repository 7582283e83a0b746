import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.errors import InputError, NotReadyError
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.domain.task import Task
from adaptms.evaluation import experiments
from adaptms.evaluation.report import write_report
from adaptms.evaluation.study import Plan, evaluate, run_study
from adaptms.method.scoring import score
from adaptms.method.training import fit_model
from adaptms.simulation.lab import Lab

DISEASE, STAGE, _, PROGRESSION = Lab(proteins=1).tasks()
QUICK = Plan(folds=3, repeats=1, calibration_runs=0, quick=True)
MARKUP = '<img src="x">'


def own(summary, design):
    return summary["designs"][design]["pipelines"][summary["task"]["method"]]


def aucs(node):
    """Every AUC anywhere in a summary."""
    if isinstance(node, dict) and "auc" in node:
        return [node["auc"]] if "brier" in node else []  # a subgroup is too small to be held to it
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [auc for child in children for auc in aucs(child)]


def twins(samples, rng):
    """A second run of each sample, so like the first that a leak would give its label away."""
    return [
        replace(
            s,
            id=f"{s.id}-again",
            measurement=replace(m, values=m.values * rng.uniform(0.99, 1.01, len(m.values))),
        )
        for s in samples
        for m in [s.measurement]
    ]


@pytest.fixture
def browser_page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(scope="module")
def shuffled():
    """A whole study of a strong signal, with every subject in it twice and some on both sides."""
    rng = np.random.default_rng(0)
    # Without gaps, one forest serves every sample.
    lab = Lab(proteins=80, effect=3, missing=0, sites={"north": 0.5, "south": 0.5})
    first = lab.draw(120)
    reference, outside = (
        first + twins(first[40:], rng),
        twins(first[:40], rng) + lab.draw(40, "east"),
    )
    plan = Plan(folds=2, repeats=1, shuffle_labels=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "_SIZES", 2)  # each size costs five forests
        return evaluate(DISEASE, reference, {MARKUP: outside}, plan)


def test_shuffled_labels_give_chance_on_every_path(shuffled):
    shuffled = shuffled.model_dump(mode="json")
    designs = shuffled["designs"]
    assert list(designs) == ["cross_validation", "leave_one_site_out", "external"]
    assert designs["leave_one_site_out"]["calibrated"] and designs["external"]["calibrated"]
    for name, path in (designs | shuffled["experiments"]).items():
        # One AUC of 60 subjects has a standard error of 0.075.
        assert np.abs(np.array(aucs(path)) - 0.5).max() < 0.25, name
        assert np.mean(aucs(path)) == pytest.approx(0.5, abs=0.15), name
    assert np.mean(aucs(shuffled)) == pytest.approx(0.5, abs=0.1)


def test_the_shuffle_check_would_show_a_leak(monkeypatch):
    monkeypatch.setattr("adaptms.evaluation.study.specimen_rows", lambda _: [])  # twins go unseen
    rng = np.random.default_rng(0)
    first = Lab(proteins=80, effect=0, confounding=0, missing=0).draw(80, "north")
    strangers = [replace(twin, subject=twin.id) for twin in twins(first, rng)]
    assert own(run_study(DISEASE, first, {"x": strangers}, QUICK), "external")["auc"] > 0.75


def test_the_report_draws_every_chart_offline_and_keeps_text_as_text(
    shuffled, tmp_path, browser_page
):
    requests, errors = [], []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.on("pageerror", errors.append)
    address = write_report(shuffled, tmp_path).as_uri()
    browser_page.goto(address, timeout=0)  # slow on a busy machine
    assert (
        browser_page.locator("figure.chart .js-plotly-plot").count()
        == len(list(tmp_path.glob("figures/*.svg")))
        > 20
    )
    assert (requests, errors) == ([address], [])
    assert MARKUP in browser_page.inner_text("main") and not browser_page.locator("img").count()
    assert json.loads((tmp_path / "evaluation.json").read_text()) == shuffled.model_dump(
        mode="json"
    )


def test_external_results_are_those_of_the_service():
    lab = Lab(proteins=150)
    reference, outside = lab.draw(40, "north"), lab.draw(20, "south")
    summary = run_study(DISEASE, reference[::-1], {"south": outside}, QUICK)
    expected = score(outside, fit_model(DISEASE, Reference.of(reference)))
    found = summary["designs"]["external"]["predictions"]
    for prediction, outcome in zip(found, expected, strict=True):
        assert prediction["status"] == outcome.status
        assert prediction["probabilities"] == pytest.approx(outcome.probabilities, abs=1e-6)


@pytest.mark.parametrize("task", [DISEASE, STAGE, PROGRESSION], ids=lambda task: task.name)
def test_a_real_signal_is_found_by_every_design(task, tmp_path):
    lab = Lab(proteins=150, effect=2)
    summary = evaluate(task, lab.draw(90), {"east": lab.draw(40, "east")}, QUICK)
    assert len(summary.designs) == 3
    assert all(design.own.auc > 0.8 for design in summary.designs.values())
    assert task.classes[-1] in write_report(summary, tmp_path).read_text(encoding="utf-8")[:40_000]


def test_accuracy_rises_with_the_simulated_cohort():
    lab = Lab(proteins=1000)
    outside = {"new": lab.draw(100)}
    plan = replace(QUICK, folds=2, site_column="none")
    few, many = (own(run_study(DISEASE, lab.draw(n), outside, plan), "external") for n in (20, 300))
    assert many["auc"] > max(few["auc"] + 0.1, 0.85)


def test_a_failed_run_counts_and_an_unlabelled_one_does_not():
    lab = Lab(proteins=150, effect=3)
    reference, outside = lab.draw(30, "north"), lab.draw(10, "north")
    outside[0] = replace(outside[0], measurement=Measurement(["P1"], np.ones(1)))
    summary = run_study(DISEASE, reference, {"x": outside + lab.draw(3, labelled=False)}, QUICK)
    found = own(summary, "external")
    assert (found["n"], found["no_call"], summary["external"]["x"]["left_out"]) == (10, 0.1, 3)
    assert found["brier"] >= 0.025


def test_a_site_that_leaves_no_model_counts_as_no_calls():
    lab = Lab(proteins=100)
    samples = lab.draw(30, "north") + lab.draw(8, "south", case_share=0)
    design = run_study(DISEASE, samples, plan=QUICK)["designs"]["leave_one_site_out"]
    assert design["splits"]["north"]["no_call"] == 1 > design["splits"]["south"]["no_call"]
    assert design["splits"]["south"]["auc"] is None
    assert "without north" in design["notes"][0]


def test_calibration_runs_leave_the_test_with_their_subjects():
    lab = Lab(proteins=100)
    outside = {"east": lab.draw(60, "east", visits=2)}
    summary = run_study(DISEASE, lab.draw(30, "north"), outside, replace(QUICK, calibration_runs=9))
    assert summary["designs"]["external"]["calibrated"]["east"]["n"] == 60 - 2 * 9


def test_subjects_who_chose_the_panel_are_not_tested():
    lab = Lab(proteins=100)
    samples = lab.draw(40, "north")
    chose = {"subjects": [sample.subject for sample in samples[:25]]}
    task = Task(**DISEASE.model_dump() | {"panel": lab.markers["disease"], "study": chose})
    tested = run_study(task, samples, plan=QUICK)["designs"]["cross_validation"]["predictions"]
    assert {p["sample_id"] for p in tested} == {sample.id for sample in samples[25:]}
    with pytest.raises(NotReadyError, match="choose the panel"):
        run_study(task, samples[:25], plan=QUICK)


def test_without_xgboost_the_study_says_so(monkeypatch):
    monkeypatch.setattr(experiments, "has_xgboost", lambda: False)
    monkeypatch.setattr(experiments, "_SIZES", 2)
    monkeypatch.setattr(experiments, "grid", lambda *_: [])  # seconds of forests
    summary = run_study(DISEASE, Lab(proteins=60).draw(24, "north"), plan=Plan(folds=2, repeats=1))
    assert list(summary["designs"]["cross_validation"]["pipelines"]) == [
        "auto",
        "paper",
        "fixed_panel",
    ]
    assert any("XGBoost was skipped" in note for note in summary["notes"])


def test_unusable_input_names_its_cause():
    samples = Lab(proteins=50).draw(30, "north")
    with pytest.raises(NotReadyError, match=r"needs 5 measured subjects.*--folds"):
        run_study(DISEASE, samples[:10], plan=QUICK)
    with pytest.raises(NotReadyError, match="30 reference samples are of subjects who are tested"):
        run_study(DISEASE, samples, {"same": samples}, QUICK)
    with pytest.raises(InputError, match=r'no sample has "state".*diagnosis'):
        run_study(Task(name="t", label="state", classes=("a", "b")), samples)
    with pytest.raises(InputError, match='"diagnosis" has case, control'):
        run_study(Task(name="t", label="diagnosis", classes=("a", "b")), samples)
    with pytest.raises(InputError, match="folds must be at least 2"):
        Plan(folds=1)
