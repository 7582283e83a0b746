"""A model learns from a selection, and a correction need not score everything again."""

from collections import Counter

import pytest

from adaptms.simulation.lab import Lab
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    label,
    refresh,
    results,
    swapped,
)

BOUNDED = changed(DISEASE, max_reference=60)


def learnt(hub):
    return hub._store.tasks.members(hub.tasks.record("disease").model)


def flip(hub, sample):
    label(hub, sample.id, diagnosis=swapped(sample).metadata["diagnosis"])


def test_the_selection_keeps_small_sites_rare_classes_and_subjects_whole(hub, lab):
    main, small = lab.draw(300, case_share=0.06, visits=2), lab.draw(12, "east", case_share=0)
    add(hub, [*main, *small])
    define(hub, BOUNDED, rescore="none")
    hub.build_first_models()
    before = learnt(hub)
    cases = {sample.id for sample in main if sample.metadata["diagnosis"] == "case"}
    assert 58 < len(before) <= 60 and before.keys() >= cases | {sample.id for sample in small}
    assert {
        Counter(s.id in before for s in main if s.subject == one.subject)[True] for one in main
    } == {0, 2}
    assert hub.tasks.record("disease").model.labelled == 312
    assert refresh(hub).outcome == "unchanged"
    add(hub, more := lab.draw(60, case_share=0))
    assert refresh(hub).outcome == "promoted"
    assert 0 < len(learnt(hub).keys() - before.keys()) <= 10
    assert learnt(hub).keys() - before.keys() <= {sample.id for sample in more}


def test_a_swapped_batch_is_blocked_by_rows_that_are_not_selected(hub, lab, monkeypatch):
    add(hub, lab.draw(400))
    define(hub, BOUNDED, rescore="none")
    hub.settle()
    add(hub, map(swapped, batch := lab.draw(20)))
    hub.wait()
    hub._store.tasks.model_bytes.forget()
    loaded, load = set(), hub._store.history.measurements
    monkeypatch.setattr(hub._store.history, "measurements", lambda s: loaded.update(s) or load(s))
    report = refresh(hub)
    chosen = hub._store.tasks.members(hub.tasks.record("disease").candidate)
    assert report.outcome == "blocked" and len(loaded) <= 80
    assert {suspect.sample_id for suspect in report.suspects} == {sample.id for sample in batch}
    assert 0 < sum(sample.id in chosen for sample in batch) < 5
    for sample in batch:
        if sample.id not in chosen:
            label(hub, sample.id, diagnosis=sample.metadata["diagnosis"])
    assert refresh(hub).outcome != "unchanged"


@pytest.fixture
def cohort(hub):
    add(hub, samples := Lab(seed=2, proteins=200, effect=2.5, sites={"north": 0.5}).draw(220))
    define(hub, DISEASE)
    hub.settle()
    return samples


def test_one_correction_leaves_results_standing_until_they_are_asked_for(hub, cohort):
    before = results(hub)
    flip(hub, cohort[0])
    report = refresh(hub)
    assert report.outcome == "promoted" and "results stand" in report.reason
    assert results(hub) == before and not hub.results.pending(hub.samples.ids())
    hub.results.rescore("disease", [], "tester")
    assert {(r["model_id"], r["why"]) for r in results(hub)} == {(report.model_id, "requested")}


def test_corrections_add_up_to_a_wave(hub, cohort):
    waves = []
    for sample in cohort[:3]:
        flip(hub, sample)
        waves.append({refresh(hub).model_id} == {r["model_id"] for r in results(hub)})
    assert waves == [False, False, True]


def test_a_correction_that_moves_the_scores_is_a_wave(hub, cohort, monkeypatch):
    monkeypatch.setattr("adaptms.monitoring.likeness._MEAN_MOVE", 1e-6)
    flip(hub, cohort[0])
    assert {refresh(hub).model_id} == {r["model_id"] for r in results(hub)}


def test_no_spared_result_stands_on_a_withdrawn_sample(hub, cohort):
    label(hub, cohort[0].id, diagnosis=None)
    report = refresh(hub)
    assert "results stand" in report.reason
    hub.audit.withdraw([cohort[0].id], [], "asked", "tester")
    assert {r["model_id"] for r in results(hub)} == {report.model_id}
