"""The pack's statistics, against hand calculations, scipy and simulation."""

import numpy as np
import pytest
from scipy.stats import binomtest

from adaptms.domain.outcome import Estimate
from adaptms.domain.task import Task
from adaptms.evaluation import intervals
from adaptms.evaluation.cohort import Member, cohort_of, cohort_table
from adaptms.evaluation.diagnostic import diagnostic
from adaptms.evaluation.intervals import Share
from adaptms.evaluation.subgroups import subgroups
from adaptms.evaluation.summary import Prediction

TASK = Task(name="t", label="dx", classes=("well", "ill"))


def predicted(subject, label, risk=None, status="called", **fields):
    return Prediction(
        **{"sample_id": subject, "subject": subject, "label": label, "status": status} | fields,
        call=None if risk is None else TASK.classes[risk > 0.5],
        probabilities=None if risk is None else {"well": 1 - risk, "ill": risk},
        reason=None,
        features_used=5,
        features_missing=0,
    )


def of_class(label, right, wrong, uncertain, refused):
    """The uncertain ones lean the right way."""
    risk = 0.9 if label == "ill" else 0.1
    kinds = [(risk, "called")] * right + [(1 - risk, "called")] * wrong
    kinds += [(0.3 + risk * 0.4, "uncertain")] * uncertain + [(None, "no_call")] * refused
    return [predicted(f"{label}{i}", label, *kind) for i, kind in enumerate(kinds)]


CLINIC = of_class("ill", 12, 2, 4, 2) + of_class("well", 30, 4, 5, 1)


def test_each_counting_of_uncertain_and_no_call():
    found = diagnostic(CLINIC, TASK, 0.1)["ill"]
    assert {how: (r.sensitivity.value, r.specificity.value) for how, r in found.rates.items()} == {
        "called": pytest.approx((12 / 14, 30 / 34)),
        "strict": pytest.approx((12 / 20, 30 / 40)),
        "likeliest": pytest.approx((16 / 20, 35 / 40)),
    }
    called, wilson = found.rates["called"], binomtest(12, 14).proportion_ci(method="wilson")
    assert (called.sensitivity.low, called.sensitivity.high) == pytest.approx(wilson, abs=1e-6)
    assert called.ppv.value == pytest.approx(0.1 * 0.6 / (0.1 * 0.6 + 0.9 * 0.1))
    assert called.npv.value == pytest.approx(0.9 * 0.75 / (0.9 * 0.75 + 0.1 * 0.1))


def test_at_the_tested_prevalence_the_figures_are_plain_counts():
    found = diagnostic(CLINIC, TASK, None)["ill"]
    assert not found.prevalence_stated
    assert found.rates["called"].ppv.value == pytest.approx(12 / 16)
    [point] = [point for point in found.net_benefit if point.threshold == 0.2]
    assert point.model == pytest.approx((16 - 9 * 0.25) / 60)
    assert point.everyone == pytest.approx((20 - 40 * 0.25) / 60)


def test_more_runs_of_a_subject_change_no_figure_and_narrow_no_interval():
    once, often = (diagnostic(runs, TASK, 0.1)["ill"] for runs in (CLINIC, CLINIC + CLINIC[:3] * 9))
    assert once.rates == often.rates
    assert [p.model for p in once.net_benefit] == pytest.approx(
        [p.model for p in often.net_benefit]
    )


@pytest.mark.parametrize(("true", "false"), [(0.8, 0.15), (0.6, 0.03)])
def test_intervals_hold_the_truth_when_subjects_have_unequal_runs(true, false):
    rng, held = np.random.default_rng(0), []
    for _ in range(150):
        shares = []
        for rate, count in ((true, 25), (false, 40)):
            own, runs = rng.beta(0.2 * rate, 0.2 * (1 - rate), count), rng.integers(1, 8, count)
            shares.append(Share(np.mean(rng.binomial(runs, own) / runs), count))
        rate, ppv = intervals.wilson(shares[0]), intervals.balance(*shares)
        held.append((rate.low <= true <= rate.high, ppv.low <= true / (true + false) <= ppv.high))
    assert np.mean(held, axis=0).min() > 0.93


def test_no_error_in_a_few_subjects_is_no_certainty():
    ppv = diagnostic(of_class("ill", 6, 0, 0, 0) + of_class("well", 6, 0, 0, 0), TASK, 0.1)
    assert ppv["ill"].rates["called"].ppv.value == 1 > 0.3 > ppv["ill"].rates["called"].ppv.low
    assert intervals.correlation(1.0, 6).low < 0.9


def test_subgroups_of_estimates_leave_nobody_out():
    task = Task(name="t", label="score", numeric=True)
    runs = [
        predicted(
            str(i),
            float(i),
            estimate=Estimate(
                value=i + off, low=i + off - 2, high=i + off + 2, level=0.9, baseline=0
            ),
            site="near" if off == 1 else "far",
            age=None if i == 0 else 20 + i,
        )
        for i in range(20)
        for off in [1 if i % 2 else -3]
    ]
    runs.append(predicted("x", 5.0, status="no_call", site="Far ", age=90))
    groups = {(g.by, g.name): g for g in subgroups(runs, task, "site")}
    far, near = groups["site", "far"], groups["site", "near"]
    assert (far.subjects, far.no_call, groups["age", "not stated"].subjects) == (11, 1 / 11, 1)
    assert [m.value for m in far.measures.values()] == pytest.approx([1, 3, -3, 0])
    assert [m.value for m in near.measures.values()] == pytest.approx([1, 1, 1, 1])
    assert sum(g.subjects for g in groups.values() if g.by == "age") == 21


def test_the_cohort_table_counts_subjects_however_they_are_spelt():
    members = [
        *[Member("a", "ill", {"age": "80", "sex": "F"}, 100)] * 5,
        Member("b", "ill", {"age": "60", "sex": "female "}, 200),
        Member("b", "well", {"age": "60", "sex": "f"}, 200),
        Member("c", "well", {"age": "40.0", "sex": "Male"}, 300),
        Member("d", "well", {"age": ">89"}, 400),
    ]
    table = cohort_table(cohort_of(members, ["well", "ill"], []), "")
    assert table.rows[:-1] == [
        ["Subjects", "", 3, 2, 4],
        ["Runs", "", 3, 6, 9],
        ["Age", "median (quartiles)", "50 (45 to 55)", "70 (65 to 75)", "60 (50 to 70)"],
        ["Age", "not stated", "1 (33%)", "0 (0%)", "1 (25%)"],
        ["Sex", "female", "1 (33%)", "2 (100%)", "2 (50%)"],
        ["Sex", "male", "1 (33%)", "0 (0%)", "1 (25%)"],
        ["Sex", "not stated", "1 (33%)", "0 (0%)", "1 (25%)"],
    ]
