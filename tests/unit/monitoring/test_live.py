import json

import pytest
from sklearn.metrics import roc_auc_score

from adaptms.domain.task import Task
from adaptms.monitoring.live import live_accuracy


def test_figures_overall_per_model_and_per_site(task, observe):
    early, late = (
        observe(200, gap=0, model="a", site="Kiel"),
        observe(200, gap=3, model="b", site="kiel "),
    )
    other = observe(10, cases=0, model="b", site="Ulm")
    live = live_accuracy(task, early + late + other)

    def expected(seen):
        truth = [o.metadata["diagnosis"] == "case" for o in seen]
        return pytest.approx(roc_auc_score(truth, [o.probabilities["case"] for o in seen]))

    assert live.overall.auc == expected(early + late + other)
    assert {m.model_id: m.auc for m in live.models} == {
        "a": expected(early),
        "b": expected(late + other),
    }
    assert {s.site: s.auc for s in live.sites} == {
        "Kiel": expected(early + late),
        "Ulm": None,
    }
    assert live.curve[0].auc < 0.7 < 0.9 < live.curve[-1].auc
    assert live.curve[-1].labelled == 410
    assert live.roc["case"].true_positive[-1] == 1
    assert sum(live.calibration["case"].counts) == 410


def test_only_labelled_results_with_probabilities_are_judged(task, observe):
    seen = observe(20) + observe(5, diagnosis="")
    seen[0].status, seen[0].probabilities = "no_call", None
    seen[1].probabilities = {"mild": 0.5, "severe": 0.5}  # from before the task was redefined
    seen[2].probabilities = {"CASE": 0.5, "Control": 0.5}
    overall = live_accuracy(task, seen).overall
    assert (overall.results, overall.n, overall.no_call) == (25, 18, 1)


def test_repeat_visits_do_not_narrow_the_interval(task, observe):
    seen = observe(40, gap=1)
    once, often = (live_accuracy(task, seen * times).overall for times in (1, 5))
    assert often.auc_low == pytest.approx(once.auc_low)


@pytest.mark.parametrize("n", [0, 1, 2, 50])
def test_any_size_gives_plain_json(task, observe, n):
    live = live_accuracy(task, observe(n, site="a"))
    assert json.loads(json.dumps(live.model_dump(), allow_nan=False))["overall"]["n"] == n


def test_three_classes(observe):
    task, seen = Task(name="t", label="stage", classes=("a", "b", "c")), observe(30)
    for i, observation in enumerate(seen):
        observation.metadata = {"stage": "abc"[i % 3]}
        observation.probabilities = {c: 0.8 if c == "abc"[i % 3] else 0.1 for c in "cab"}
    live = live_accuracy(task, seen)
    assert live.overall.auc == live.overall.balanced_accuracy == 1
    assert list(live.roc) == ["a", "b", "c"]
