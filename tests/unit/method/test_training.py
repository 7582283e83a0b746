import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr, ttest_ind
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score

from adaptms.domain.errors import InputError, NotReadyError
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.method.factors import Factors
from adaptms.method.model import Model
from adaptms.method.scoring import cohort_rows, score
from adaptms.method.selection import significance
from tests.unit.method.cohorts import (
    PROTEINS,
    auc,
    draw,
    fit,
    is_case,
    risks,
    with_metadata,
    with_values,
)

METHODS = pytest.mark.parametrize("method", ["auto", "paper"])
SAMPLES, NEW = draw(40), draw(60, seed=1)


def test_a_task_says_what_it_lacks():
    with pytest.raises(NotReadyError, match='"case" has 4'):
        fit(draw(9))


def test_unlabelled_rows_are_left_out_in_order():
    model = fit([with_metadata(NEW[0], **{"class": None}), *SAMPLES])
    assert model.sample_ids == [sample.id for sample in SAMPLES]


@METHODS
def test_bytes_are_lossless_and_ids_follow_content(method):
    settings = {"method": method, "cross_fit": True, "match": ["age"], "cohort_size": 10, "top": 5}
    model = fit([with_metadata(s, surname="Secret") for s in SAMPLES], **settings)
    loaded = Model.from_bytes(model.to_bytes())
    assert loaded.id == model.id == fit(SAMPLES, **settings).id != fit(SAMPLES[2:], **settings).id
    assert score(NEW[:3] + SAMPLES[:3], loaded) == score(NEW[:3] + SAMPLES[:3], model)
    assert loaded.summary() == model.summary()
    assert b"Secret" not in model.to_bytes()
    assert loaded.table.values.shape[1] < len(PROTEINS) / 2


def test_damaged_or_newer_bytes_are_refused():
    newer = io.BytesIO()
    np.savez(newer, format=99)
    with pytest.raises(InputError, match="format 99"):
        Model.from_bytes(newer.getvalue())
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(fit(SAMPLES).to_bytes()[:-500])


@METHODS
def test_neither_pseudonyms_nor_cross_fitting_change_the_numbers(method):
    renamed = [replace(s, id=f"z{99 - i}", subject=f"y{99 - i}") for i, s in enumerate(SAMPLES)]
    first, second = (fit(own, method=method, cross_fit=True) for own in (SAMPLES, renamed))
    assert (first.held_out() == second.held_out()).all()
    assert score(NEW, first) == score(NEW, second) == score(NEW, fit(SAMPLES, method=method))


@METHODS
def test_held_out_is_what_members_are_scored(method):
    model = fit(SAMPLES, method=method, cross_fit=True, match=["age"], cohort_size=10)
    assert model.held_out()[:, 1] == pytest.approx(risks(score(SAMPLES, model)), abs=1e-4)
    expected = roc_auc_score(is_case(SAMPLES), model.held_out()[:, 1])
    assert model.summary().metrics.auc == pytest.approx(expected)


@METHODS
@pytest.mark.parametrize("subjects", [10, 30])
def test_a_subjects_own_rows_never_inform_their_score(method, subjects):
    visit = replace(NEW[0], subject=SAMPLES[0].subject)
    reference = [*SAMPLES[:subjects], visit]
    spoilt = [with_values(s, np.flip) if s.subject == visit.subject else s for s in reference]
    model, other = (fit(own, method=method, cross_fit=True) for own in (reference, spoilt))
    known_by = [
        replace(NEW[2], subject=visit.subject),
        replace(NEW[2], id=visit.id),
        replace(NEW[2], relatives=(visit.id,)),
    ]
    outcomes = score(known_by, model)
    assert risks(outcomes) == pytest.approx(risks(score(known_by, other)), abs=1e-6)
    assert all(outcome.provenance.cross_fitted for outcome in outcomes)
    assert {0, subjects}.isdisjoint(cohort_rows(known_by[2], model))
    assert risks(score(NEW, model)) != pytest.approx(risks(score(NEW, other)), abs=1e-6)


@METHODS
def test_members_score_at_chance_on_noise(method):
    aucs, statuses = [], []
    for seed in range(10):
        samples = draw(47, seed, effect=0, labels=[0] * 29 + [1] * 18)
        outcomes = score(samples, fit(samples, method=method, cross_fit=True, top=10))
        aucs.append(auc(samples, outcomes))
        statuses += [outcome.status for outcome in outcomes]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.08)
    assert method == "paper" or statuses.count("called") < 0.1 * len(statuses)


def test_subjects_merged_since_the_refresh_get_no_call():
    merged = replace(SAMPLES[0], relatives=tuple(sample.id for sample in SAMPLES))
    [outcome] = score([merged], fit(SAMPLES, cross_fit=True))
    assert outcome.status == "no_call" and "next refresh" in outcome.reason
    assert score(SAMPLES[:1], fit(SAMPLES))[0].status == "no_call"


def test_proteins_rank_as_their_p_values_do():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 15, 200))
    values[:, 3:][rng.random((2, 12, 200)) < rng.random(200)] = np.nan
    ours = significance(np.isfinite(values).sum(1), np.nansum(values, 1), np.nansum(values**2, 1))
    assert spearmanr(ours, -ttest_ind(*values, nan_policy="omit").pvalue).statistic > 0.999


def test_paper_fills_the_reference_as_scikit_learn_does():
    [pipeline] = fit(SAMPLES, method="paper").pipelines
    values = Reference.of(SAMPLES).values.astype(float)
    expected = KNNImputer().fit_transform(values)[:, pipeline.features]
    gaps = np.isnan(values[:, pipeline.features])
    assert pipeline.imputed == pytest.approx(expected[gaps], abs=1e-5)


@pytest.mark.parametrize(("selector", "classes"), [("ttest", 3), ("anova", 3), ("forest", 2)])
def test_every_selector_finds_the_markers(selector, classes):
    model = fit(draw(60, effect=0.3, classes=classes), classes=classes, selector=selector, top=10)
    stable = {f.protein for f in model.summary().features if f.stability >= 0.5}
    assert len(stable & set(PROTEINS[10 : 10 * classes])) >= 7
    new = draw(30, seed=1, effect=0.3, classes=classes)
    calls = [o.call == s.metadata["class"] for s, o in zip(new, score(new, model), strict=True)]
    assert np.mean(calls) > 0.9


def test_a_panel_replaces_selection():
    summary = fit(SAMPLES, panel=["P011", "X;P012", "GP013", "absent"]).summary()
    assert [feature.protein for feature in summary.features] == ["P011", "P012", "P013"]
    assert "absent" in summary.notes[0]
    with pytest.raises(NotReadyError, match="no protein of the panel"):
        fit(SAMPLES, panel=["absent"])


def test_one_marker_is_not_drowned_by_the_long_lists():
    marker = 0.35 * np.eye(10)[1]
    new = draw(300, seed=1, effect=marker)
    assert auc(new, score(new, fit(draw(80, effect=marker)))) > 0.9  # 0.95 is the most possible


def test_a_nuisance_factor_is_found_from_the_proteins_that_a_run_has():
    rng = np.random.default_rng(1)
    labels, amounts = np.arange(120) % 2, rng.normal(size=120)
    values = np.outer(amounts, rng.normal(0, 0.7, 80)) + rng.normal(0, 0.7, (120, 80))
    values[:, :10] += 4 * labels[:, None]  # the disease is larger, and is no nuisance
    factors = Factors.fit(values[:60], labels[:60], np.ones(60))
    new = np.where(rng.random((60, 80)) < 0.5, np.nan, values[60:])
    assert abs(np.corrcoef(factors.scores(new)[:, 0], amounts[60:])[0, 1]) > 0.9
    assert Factors.fit(values[:60, :20], labels[:60], np.ones(60)) is None


def test_a_protein_with_one_value_throughout_is_no_feature():
    def filled(sample):
        run = sample.measurement
        values = run.values * (2 if sample.metadata["class"] == "case" else 1)
        return replace(sample, measurement=Measurement.of([*run.proteins, "Z"], [*values, 1e5]))

    assert "Z" not in [own.protein for own in fit(list(map(filled, SAMPLES))).summary().features]


def test_a_model_at_chance_says_so_and_makes_no_call():
    models = [fit(draw(60, seed, effect=0)) for seed in range(2, 7)]
    at_chance = [model for model in models if model.summary().at_chance]
    assert len(at_chance) >= 4 and not fit(SAMPLES).summary().at_chance
    assert "chance" in at_chance[0].summary().notes[0]
    assert {outcome.reason_code for outcome in score(NEW, at_chance[0])} == {"at_chance"}
