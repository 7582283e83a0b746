from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.sample import Measurement
from adaptms.method import metrics
from adaptms.simulation.lab import Lab
from adaptms.store.ledger import now
from adaptms_services.hub import Hub
from adaptms_services.scoring.dispatcher import MAX_TRIES
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    cohort_of,
    define,
    described,
    label,
    refresh,
    results,
)


def test_a_sample_that_came_before_any_model_is_scored_once_there_is_one(hub, lab):
    [early] = lab.draw(1, labelled=False)
    add(hub, [early])
    define(hub, DISEASE)
    assert '"case" has 0' in refresh(hub).reason
    assert results(hub) == []
    add(hub, lab.draw(20))
    hub.settle()
    [result] = results(hub, early.id)
    assert result["why"] == "first_model"
    assert sum(result["probabilities"].values()) == pytest.approx(1)
    assert result["provenance"]["measurement"]["sha256"] == early.measurement.hash
    assert result["provenance"]["software"]["adaptms"]


def test_too_few_proteins_is_a_no_call_with_its_reason(hub, lab, reference):
    [sample] = lab.draw(1)
    few = Measurement(sample.measurement.proteins[:2], sample.measurement.values[:2])
    add(hub, [replace(sample, measurement=few)])
    [result] = results(hub, sample.id)
    assert (result["status"], result["probabilities"]) == ("no_call", None)
    assert result["reason"]


def test_what_rescores_a_sample_and_what_does_not(hub, lab):
    add(hub, lab.draw(40))
    define(hub, changed(DISEASE, match=["age"], cohort_size=12, cohort_floor=12))
    [sample] = lab.draw(1, labelled=False)
    hub.settle()
    add(hub, [sample])
    hub.wait()
    label(hub, sample.id, diagnosis="case", freezer="B")
    hub.wait()
    label(hub, sample.id, age="25")
    hub.wait()
    add(hub, [replace(sample, measurement=lab.reinject(sample).measurement, metadata={})])
    history = results(hub, sample.id, superseded=True)
    assert [r["why"] for r in history] == ["new_sample", "metadata_corrected", "new_measurement"]
    assert [r["supersedes"] for r in history] == [None, *(r["result_id"] for r in history[:2])]
    cohorts = [cohort_of(hub, r) for r in history]
    assert cohorts[0] != cohorts[1]
    assert len(cohorts[0]) == history[0]["provenance"]["cohort"]["size"]


@pytest.mark.parametrize(("policy", "rescored"), [("all", 43), ("unlabelled", 3), ("none", 0)])
def test_the_policy_says_what_a_promotion_rescores(hub, lab, reference, policy, rescored):
    define(hub, DISEASE, rescore=policy)
    add(hub, lab.draw(3, labelled=False))
    old = {result["sample_id"] for result in results(hub)}
    add(hub, lab.draw(10))
    assert refresh(hub).outcome == "promoted"
    assert sum(r["why"] == "promoted" and r["sample_id"] in old for r in results(hub)) == rescored
    for _ in range(2):
        hub.results.rescore(None, [], "tester")
        assert {r["provenance"]["model_version"] for r in results(hub)} == {2}
    assert len(results(hub, superseded=True)) == 2 * 53


def test_a_labelled_sample_is_scored_before_it_is_learnt_from(hub, lab, reference):
    add(hub, lab.draw(12))
    refresh(hub)
    live = hub.tasks.monitor("disease").live
    assert live.overall.n == 12
    assert live.overall.auc > 0.8


def test_members_with_noise_for_labels_score_at_chance(hub):
    samples = Lab(seed=3, proteins=300, effect=0, confounding=0).draw(240, visits=3)
    add(hub, samples)
    define(hub, DISEASE)
    hub.settle()
    scored = {r["sample_id"]: r["probabilities"] for r in results(hub) if r["probabilities"]}
    truth = np.array([DISEASE.class_of(s.metadata) for s in samples if s.id in scored])
    table = np.array([list(scored[s.id].values()) for s in samples if s.id in scored])
    assert len(truth) > 230
    assert abs(metrics.auc(truth, table) - 0.5) < 0.15  # 80 subjects: the error is about 0.06


def test_a_sample_linked_to_a_member_later_is_kept_from_that_members_label(hub, lab):
    samples = lab.draw(30)
    anonymous = [replace(s, metadata={"diagnosis": s.metadata["diagnosis"]}) for s in samples]
    add(hub, anonymous)
    define(hub, DISEASE)
    hub.settle()
    visit = lab.revisit(samples[0], labelled=False)
    label(hub, samples[0].id, subject=visit.subject)
    add(hub, [visit])
    [result] = results(hub, visit.id)
    assert samples[0].id not in cohort_of(hub, result)


def test_a_task_runs_only_on_anothers_call_and_is_retracted_with_it(hub, lab):
    samples = lab.draw(60)
    add(hub, samples)
    for task in lab.tasks():
        if task.name in ("disease", "subtype"):
            define(hub, task)
    hub.settle()
    called = {
        r["sample_id"]: r["call"] for r in results(hub, task="disease") if r["status"] == "called"
    }
    cases = {name for name, call in called.items() if call == "case"}
    assert cases == {r["sample_id"] for r in results(hub, task="subtype")} != set()
    control = next(s for s in samples if called.get(s.id) == "control")
    add(hub, [replace(control, id=min(cases), metadata={})], revises=True)
    [retraction] = results(hub, min(cases), "subtype")
    assert (retraction["status"], retraction["why"]) == ("no_call", "applicability_changed")
    assert retraction["call_changed"] and not hub.reviews.page().total  # its diagnosis is known


def test_a_filter_keeps_a_task_to_its_biofluid(hub, lab):
    add(hub, [described(s, biofluid="CSF") for s in lab.draw(20)])
    define(hub, changed(DISEASE, where={"biofluid": "csf"}))
    hub.settle()
    other, unknown = lab.draw(2)
    add(hub, [described(other, biofluid="plasma"), unknown])
    assert (len(results(hub, other.id)), len(results(hub, unknown.id))) == (0, 1)


def test_new_samples_go_before_rescoring_and_a_duplicate_answer_is_dropped(hub, lab):
    add(hub, lab.draw(30))
    define(hub, DISEASE)
    hub.build_first_models()
    while batch := hub.dispatcher.take(0):
        hub.dispatcher.finish([hub._scorer.run(batch)])
    define(hub, changed(DISEASE, classes=["case", "control"]))
    hub.build_first_models()
    assert hub.dispatcher.backlog().rescoring == 30
    [sample] = lab.draw(1, labelled=False)
    add(hub, [sample])
    batch = hub.dispatcher.take(0)
    assert [r.sample.measurement.hash for r in batch.requests] == [sample.measurement.hash]
    answer = hub._scorer.run(batch)
    hub.dispatcher.finish([answer, answer])
    hub.dispatcher.finish([answer])
    assert len(hub.results.choose([sample.id], superseded=True)) == 1


def test_unfinished_jobs_are_found_again_after_a_restart(home, lab):
    with Hub(home) as hub:
        add(hub, lab.draw(20))
        define(hub, DISEASE)
        hub.build_first_models()
        assert hub.dispatcher.take(0).requests
    for _ in range(2):
        with Hub(home) as hub:
            assert len(results(hub, superseded=True)) == 20


def test_a_job_that_keeps_killing_workers_ends_as_a_no_call_and_can_be_retried(hub, lab):
    samples = lab.draw(20)
    add(hub, samples)
    define(hub, DISEASE)
    hub.build_first_models()
    poison, losses = samples[7], 0
    while batch := hub.dispatcher.take(0):
        if any(r.sample.measurement.hash == poison.measurement.hash for r in batch.requests):
            hub.dispatcher.lost(batch.id, "its worker died")
            losses += 1
        else:
            hub.dispatcher.finish([hub._scorer.run(batch)])
    assert losses == MAX_TRIES
    assert [r["sample_id"] for r in results(hub) if r["reason_code"] == "failed"] == [poison.id]
    hub.results.rescore(None, [poison.id], "tester")
    assert results(hub, poison.id)[0]["probabilities"]


def test_a_site_calibration_is_pinned_and_can_be_lifted(hub, lab, reference):
    used, others = lab.draw(10, "east"), lab.draw(3, "east", labelled=False)
    add(hub, used + others)
    hub.wait()
    made = hub.sites.calibrate("disease", "East", "labelled", "tester")
    pinned = {r["sample_id"] for r in results(hub) if r["provenance"]["calibration_id"]}
    assert pinned == {s.id for s in used + others}
    [result] = results(hub, others[0].id)
    assert (result["why"], result["provenance"]["calibration_id"]) == (
        "site_calibrated",
        made.calibration_id,
    )
    hub.sites.lift("disease", "east", "tester")
    first, second, third = results(hub, others[0].id, superseded=True)
    assert third["probabilities"] == pytest.approx(first["probabilities"], abs=1e-6)
    assert second["probabilities"] != first["probabilities"]


def test_both_timelines_and_what_was_known_on_a_date(hub, lab, reference):
    define(hub, DISEASE, rescore="none")
    [first] = lab.draw(1, labelled=False)
    add(hub, [first])
    hub.wait()
    then = now()
    label(hub, first.id, diagnosis="case")
    add(hub, lab.draw(10))
    refresh(hub)
    add(hub, [second := lab.revisit(first, labelled=False)])
    hub.wait()
    [task] = hub.courses.subject(first.subject).tasks
    assert [(v.sample_id, v.issued) for v in task.visits] == [
        (first.id, False),
        (second.id, True),
    ]
    assert {v.model_id for v in task.visits} == {task.model_id}
    [past] = hub.courses.subject(first.subject, as_of=then).tasks
    assert (past.model_version, [v.label for v in past.visits]) == (1, [None])
    assert "diagnosis" not in hub.samples.history(first.id, then).metadata
    assert hub.courses.subject(first.subject, as_of="2001-01-01").model_dump() == {
        "subject": first.subject,
        "samples": [],
        "tasks": [],
    }
    assert len(results(hub, as_of=then)) == 41
    assert results(hub, as_of="2001-01-01") == []


def test_a_what_if_is_not_issued(hub, reference):
    head = hub.audit.head()
    twin = hub.previews.what_if(
        reference[0].id, "disease", {"match": ["age"], "cohort_size": 6, "cohort_floor": 6}
    )
    assert twin.provenance.cohort.size == 12
    assert hub.audit.head() == head


def test_a_panel_chosen_with_the_members_labels_does_not_score_them(hub):
    samples = Lab(seed=4, proteins=1500, effect=0, confounding=0, missing=0).draw(60, "north")
    truth = np.array([DISEASE.class_of(sample.metadata) for sample in samples])
    values = np.log([sample.measurement.values for sample in samples])
    values -= values.mean(axis=1, keepdims=True)
    gaps = np.abs(values[truth == 1].mean(0) - values[truth == 0].mean(0)) / values.std(0)
    panel = [samples[0].measurement.proteins[i] for i in np.argsort(-gaps)[:20]]
    add(hub, samples)
    define(hub, changed(DISEASE, name="unaware", panel=panel))
    define(hub, changed(DISEASE, panel=panel, study={"subjects": [s.subject for s in samples]}))
    hub.settle()

    def auc(task):
        scored = {r["sample_id"]: r["probabilities"].values() for r in results(hub, task=task)}
        return metrics.auc(truth, np.array([list(scored[sample.id]) for sample in samples]))

    assert auc("disease") < 0.7 < 0.8 < auc("unaware")
    model = hub.tasks.record("disease").model
    assert {feature.protein for feature in model.summary.features} == set(panel)


def test_a_run_without_any_protein_is_scored_after_a_restart(home, lab):
    samples = lab.draw(25)
    with Hub(home) as hub:
        add(
            hub, [*samples[1:], replace(samples[0], id="empty", measurement=Measurement.of([], []))]
        )
    with Hub(home) as hub:
        define(hub, changed(DISEASE, method="paper"))
        hub.build_first_models()
        assert hub.wait(timeout=60)
        assert results(hub, "empty")[0]["status"] == "no_call"
        assert hub.audit.verify(hub.results.choose(["empty"])).ok
