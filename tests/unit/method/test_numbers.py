"""Numeric tasks, on a simulated lab."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from adaptms import AdaptiveRegressor
from adaptms.domain.errors import NotReadyError
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.domain.standing import Drift
from adaptms.domain.task import Task
from adaptms.method.linear import LinearRefitter
from adaptms.method.metrics import estimate_accuracy
from adaptms.method.model import Model
from adaptms.method.qualifying import find_drift, qualify
from adaptms.method.ranks import Ranks
from adaptms.method.refit import Rows
from adaptms.method.scoring import score
from adaptms.method.training import fit_model
from adaptms.simulation.lab import Lab

LAB = Lab(seed=2, proteins=200, effect=1.5, site_shift=2, sites={"north": 0.5})
KNOWN, NEW, AWAY = LAB.draw(120), LAB.draw(300), LAB.draw(200, "east")


def task(**fields):
    return Task(**{"name": "t", "label": "severity", "numeric": True} | fields)


def fit(samples, cross_fit=False, **fields):
    return fit_model(task(**fields), Reference.of(samples), cross_fit=cross_fit)


def labels(samples):
    return np.array([float(sample.metadata["severity"]) for sample in samples])


def relabelled(samples, numbers):
    pairs = zip(samples, numbers, strict=True)
    return [replace(s, metadata={**s.metadata, "severity": str(n)}) for s, n in pairs]


def accuracy(samples, outcomes):
    return estimate_accuracy(labels(samples), np.array([outcome.answer for outcome in outcomes]))


@pytest.fixture(scope="module")
def model():
    return Model.from_bytes(fit(KNOWN, cross_fit=True).to_bytes())


def test_estimates_follow_the_label_and_intervals_keep_their_level(model):
    outcomes = score(NEW, model)
    found = accuracy(NEW, outcomes)
    assert found.spearman > 0.8 and 0.85 <= found.coverage <= 0.95
    assert np.mean([outcome.status == "called" for outcome in outcomes]) > 0.95
    assert (outcomes[0].call, outcomes[0].probabilities) == (None, None)
    assert score(NEW[:1], model)[0].answer == pytest.approx(outcomes[0].answer, abs=1e-9)


def test_members_are_scored_without_their_own_label(model):
    outcomes = score(KNOWN, model)
    assert all(outcome.provenance.cross_fitted for outcome in outcomes)
    assert np.array([o.answer for o in outcomes]) == pytest.approx(model.held_out(), abs=1e-3)


@pytest.mark.parametrize("matched", [False, True])
def test_a_refit_is_ridge_regression_on_the_proteins_measured(matched):
    rng = np.random.default_rng(0)
    design, truth, weights = rng.normal(size=(40, 15)), rng.normal(size=40), rng.random(40)
    x, rows = rng.normal(size=(1, 15)), np.arange(25 if matched else 40)
    x[0, :4] = np.nan
    cohort = Rows(rows, weights[rows]) if matched else None
    found, parts = LinearRefitter(design, truth, weights, 0).predict(x, [cohort])
    ridge = Ridge(4).fit(design[rows, 4:], truth[rows], weights[rows])
    assert found[0] == pytest.approx(ridge.predict(x[:, 4:]))
    assert parts[0, 0, 4:] == pytest.approx(ridge.coef_ * x[0, 4:])


def test_contributions_add_up_to_the_estimate():
    model = fit(KNOWN, panel=LAB.markers["disease"][:15], covariates=["age"], match=["age"])
    for outcome in score(NEW[:10] + AWAY[:10], model):
        total = outcome.estimate.baseline + sum(c.contribution for c in outcome.contributions)
        assert total == pytest.approx(outcome.estimate.value)
        assert outcome.provenance.cohort.per_class == {"lower half": 25, "upper half": 25}


def test_a_new_site_is_uncertain_and_wider_until_its_labels_come(model):
    rest = AWAY[12:]
    before = score(rest, model)
    assert {(o.status, o.reason_code) for o in before} == {("uncertain", "unqualified_site")}
    after = score(rest, model, [qualify(model, AWAY[:12])] * len(rest))
    assert np.mean([outcome.status == "called" for outcome in after]) > 0.9
    arrived, qualified = accuracy(rest, before), accuracy(rest, after)
    assert arrived.coverage > 0.9 and qualified.coverage > 0.85
    assert qualified.width < 0.8 * arrived.width


def test_a_sites_offset_is_learnt(model):
    harsher = relabelled(AWAY, labels(AWAY) + 5)
    assert accuracy(harsher[20:], score(harsher[20:], model)).bias < -2.5
    offsets = [qualify(model, harsher[:20])] * 180
    assert abs(accuracy(harsher[20:], score(harsher[20:], model, offsets)).bias) < 1.5


def test_fewer_proteins_widen_the_interval(model):
    def shallow(sample):
        run = sample.measurement
        seen = np.arange(len(run.values)) % 5 < 2
        return replace(sample, measurement=Measurement.of(run.proteins, run.values * seen))

    found = accuracy(NEW, score(list(map(shallow, NEW)), model))
    assert found.coverage > 0.85 and found.width > 1.15 * accuracy(NEW, score(NEW, model)).width


def test_intervals_that_miss_are_drift(model):
    outcomes = score(NEW[:40], model)
    assert find_drift(model.task, list(zip(outcomes, labels(NEW), strict=False))) is None
    missed = list(zip(outcomes, labels(NEW) + 7, strict=False))
    assert find_drift(model.task, missed) is Drift.ERRORS


def test_no_estimate_is_called_without_the_evidence():
    noise = fit(relabelled(KNOWN, np.random.default_rng(0).permutation(labels(KNOWN))))
    assert noise.at_chance and {o.reason_code for o in score(NEW[:20], noise)} == {"at_chance"}
    assert score(NEW[:1], fit(KNOWN[:12], alpha=0.05))[0].reason_code == "small_reference"
    with pytest.raises(NotReadyError, match="is not 3: has 2"):
        fit(relabelled(KNOWN[:20], [1, 2] + [3] * 18))


@pytest.mark.parametrize("change", [lambda n: n * 1e-9, lambda n: n * 1e9 - 5e9, np.exp])
def test_the_labels_unit_and_skew_leave_the_order_alone(change):
    plain, other = (fit(relabelled(KNOWN, f(labels(KNOWN)))) for f in (lambda n: n, change))
    one, two = ([o.estimate.value for o in score(NEW[:40], model)] for model in (plain, other))
    assert pd.Series(one).corr(pd.Series(two), method="spearman") > 0.995


@given(st.lists(st.integers(-5, 1000), min_size=2, max_size=60).filter(lambda n: len(set(n)) > 1))
def test_ranks_rise_and_lead_back(numbers):
    numbers = np.sort(numbers).astype(float)
    ranks = Ranks.fit(numbers, np.ones(len(numbers)))
    assert (np.diff(ranks.numbers) > 0).all() and (np.diff(ranks.scores) > 0).all()
    assert ranks.number(ranks.score(numbers)) == pytest.approx(numbers, abs=1e-9)


def test_the_regressor_passes_the_estimator_checks():
    check_estimator(AdaptiveRegressor(), on_skip=None)


def test_the_regressor_gives_what_the_workers_give():
    known, new = (Reference.of(own) for own in (KNOWN, NEW[:10]))
    X, unseen = (pd.DataFrame(own.values, columns=own.proteins) for own in (known, new))
    regressor = AdaptiveRegressor().fit(X, labels(KNOWN))
    found = np.c_[regressor.predict(unseen), regressor.predict_interval(unseen)]
    assert found == pytest.approx(
        np.array([o.answer for o in score(NEW[:10], fit(KNOWN))]), abs=1e-3
    )
    with pytest.warns(match="10 of 10 rows cannot be scored"):
        assert np.isnan(regressor.predict(unseen.iloc[:, :3])).all()
