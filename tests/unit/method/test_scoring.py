import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from adaptms.domain.errors import InputError, NotReadyError
from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.evaluation.baseline import Baseline
from adaptms.method.classifiers import check_classifier
from adaptms.method.scoring import cohort_values, score
from tests.unit.method.cohorts import (
    ABUNDANCE,
    PROTEINS,
    auc,
    draw,
    fit,
    is_case,
    risks,
    with_metadata,
    with_values,
)

SAMPLES, NEW = draw(130), draw(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit(SAMPLES)


def in_quantity(sample, quantity):
    return replace(sample, measurement=replace(sample.measurement, quantity=quantity))


def test_paper_is_the_plain_scikit_learn_refit():
    samples = draw(50, labels=[0] * 30 + [1] * 20)
    reference = Reference.of(samples)
    frame = pd.DataFrame(reference.values.astype(float), columns=reference.proteins)
    baseline = Baseline.build(frame, is_case(samples), top=len(PROTEINS))
    outcomes = score(NEW[:4], fit(samples, method="paper", top=len(PROTEINS)))
    for sample, ours in zip(NEW[:4], risks(outcomes), strict=True):
        run = pd.Series(np.log10(sample.measurement.values), sample.measurement.proteins)
        tight = LogisticRegression(solver="newton-cholesky", tol=1e-12)
        tight.fit(baseline.reference[run.index].to_numpy(), baseline.labels)
        assert ours == pytest.approx(tight.predict_proba([run])[0, 1], abs=1e-6)
        assert ours == pytest.approx(baseline.refit_and_predict(run)[1], abs=0.01)


@pytest.mark.parametrize(
    "settings", [{}, {"method": "paper"}, {"exact": ["sex"]}, {"match": ["age"]}, {"classes": 3}]
)
def test_a_result_does_not_depend_on_its_batch(settings):
    model = fit(draw(150, classes=settings.get("classes", 2)), **settings)
    together = score(NEW, model)[:40]
    alone = [score([sample], model)[0] for sample in NEW[:40]]
    assert risks(together) == pytest.approx(risks(alone), abs=3e-7)
    assert [(o.status, o.call) for o in together] == [(o.status, o.call) for o in alone]


def test_a_sample_on_a_threshold_gets_the_same_status_in_any_batch(model):
    [pipeline], [alone] = model.pipelines, score(NEW[:1], model)
    edge = replace(pipeline.calibration, thresholds=np.array(list(alone.probabilities.values())))
    model = replace(model, pipelines=[replace(pipeline, calibration=edge)])
    assert score(NEW[:9], model)[0] == score(NEW[:1], model)[0]


def test_loading_changes_nothing(model):
    scaled = [with_values(sample, lambda values: values * 1e4) for sample in NEW]
    assert risks(score(scaled, model)) == pytest.approx(risks(score(NEW, model)), abs=1e-6)


def test_probabilities_are_calibrated_and_sets_cover_each_class():
    model = fit(draw(400, effect=0.08, labels=[0, 0, 0, 1] * 100))
    new = draw(1000, seed=2, effect=0.08)
    outcomes, truth = score(new, model), is_case(new)
    risk = risks(outcomes)
    for side in (risk < 0.3, risk > 0.7, risk >= 0):
        assert risk[side].mean() == pytest.approx(truth[side].mean(), abs=0.07)
    for name, own in (("case", truth), ("control", ~truth)):
        covered = np.array([name in outcome.provenance.plausible for outcome in outcomes])
        assert covered[own].mean() > 0.85
    assert 0.3 < np.mean([outcome.status == "called" for outcome in outcomes]) < 0.9


def test_a_prevalence_shifts_the_odds(model):
    even, rare = (risks(score(NEW, m)) for m in (model, fit(SAMPLES, prevalence={"case": 0.1})))
    assert rare / (1 - rare) == pytest.approx(even / (1 - even) / 9)


def test_an_outcome_is_plain_json_and_explains_itself(model):
    empty = with_values(NEW[0], np.zeros_like)
    case, refused = score([NEW[1], empty], model)
    for outcome in (case, refused):
        assert Outcome.model_validate_json(outcome.model_dump_json()) == outcome
    strongest = case.contributions[0]
    assert len(case.contributions) == 20
    assert strongest.protein in PROTEINS[10:20] and strongest.gene[1:] == strongest.protein
    used, missing = case.provenance.proteins_used, case.provenance.proteins_missing
    assert set(used) <= set(NEW[1].measurement.proteins) and set(missing).isdisjoint(used)
    assert len(used) + len(missing) == len(model.summary().features)
    shown = cohort_values(NEW[1], model, [strongest.protein, "unknown"])
    [(protein, boxes)] = shown.items()
    assert boxes.sample == pytest.approx(strongest.value)
    assert boxes.classes["case"][2] > boxes.classes["control"][2]
    assert boxes.classes["control"][2] == pytest.approx(ABUNDANCE[int(protein[1:])], abs=0.08)


def test_another_search_s_groups_give_the_same_result(model):
    measured = NEW[0].measurement
    respelt = Measurement.of([f"{p};Q{p}" for p in measured.proteins], measured.values)
    same, other = score([NEW[0], replace(NEW[0], measurement=respelt)], model)
    assert other.probabilities == pytest.approx(same.probabilities)
    assert other.provenance.regrouped.matched["P011"] == "P011;QP011"


@pytest.mark.parametrize("method", ["auto", "paper"])
@pytest.mark.parametrize(
    ("spoil", "code", "reason"),
    [
        (np.zeros_like, "too_few_proteins", "too few usable"),
        (
            lambda values: values * (values > np.quantile(values, 0.9)),
            "too_few_proteins",
            "too few usable",
        ),
        (np.log2, "other_scale", "another scale"),
        (np.flip, "other_profile", "another biofluid"),
        (
            lambda values: values * 10.0 ** (np.arange(len(values)) % 2),
            "far_from_reference",
            "far from",
        ),
    ],
)
def test_a_bad_run_gets_no_call_and_spares_its_batch(method, spoil, code, reason):
    tight = draw(42, noise=0.075)
    good, bad = score([tight[40], with_values(tight[41], spoil)], fit(tight[:40], method=method))
    assert good.probabilities
    assert (bad.status, bad.call, bad.probabilities) == ("no_call", None, None)
    assert bad.reason_code == code and reason in bad.reason


def test_paper_refuses_another_unit():
    [outcome] = score([with_values(NEW[0], lambda v: v / 1e3)], fit(SAMPLES, method="paper"))
    assert "does not normalise" in outcome.reason


def test_only_two_stated_quantities_conflict():
    model = fit([in_quantity(sample, "lfq") for sample in SAMPLES[:30]])
    sent = [in_quantity(NEW[0], quantity) for quantity in ("lfq", "unspecified", "ibaq")]
    assert [o.status == "no_call" for o in score(sent, model)] == [False, False, True]


def test_flat_ratios_are_scored_and_raw_intensities_among_them_are_not():
    model = fit(draw(80, offset=-ABUNDANCE))
    ratios = draw(60, seed=1, offset=-ABUNDANCE)
    assert auc(ratios, score(ratios, model)) > 0.9
    assert "another scale" in score(NEW[:1], model)[0].reason


def test_a_filter_excludes_another_biofluid_and_notes_an_unknown_one():
    model = fit(draw(30, fluid="CSF"), where={"fluid": "csf"})
    unknown, other = score([NEW[0], with_metadata(NEW[0], fluid="plasma")], model)
    assert unknown.probabilities and "fluid" in unknown.provenance.notes[0]
    assert other.status == "no_call" and "plasma" in other.reason


def test_covariates_are_features_and_a_missing_one_is_left_out():
    def marked(samples):
        cases = is_case(samples).tolist()
        return [
            with_metadata(s, crp=str(i % 5 + 4 * case), gene="yn"[case and i % 3 > 0])
            for i, (s, case) in enumerate(zip(samples, cases, strict=True))
        ]

    model = fit(marked(draw(80, effect=0)), covariates=["crp", "gene"], top=5)
    new = marked(draw(60, seed=1, effect=0))
    outcomes = score(new, model)
    assert auc(new, outcomes) > 0.9
    assert ("crp", 5) in [(c.protein, c.value) for c in outcomes[1].contributions]
    [without] = score([with_metadata(new[0], crp="n/a")], model)
    assert without.probabilities and 'without "crp"' in without.provenance.notes[0]


@pytest.mark.parametrize("classifier", ["forest", "xgboost", "bayes"])
def test_other_classifiers_refit_reproducibly(classifier, tmp_path, monkeypatch):
    if classifier == "xgboost":
        pytest.importorskip("xgboost")
    package = tmp_path / "plugin-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    registration = "[adaptms.classifiers]\nbayes = sklearn.naive_bayes:GaussianNB\n"
    (package / "entry_points.txt").write_text(registration)
    monkeypatch.syspath_prepend(tmp_path)
    model = fit(draw(40, effect=0.6), classifier=classifier, top=10)
    new = draw(4, seed=1, effect=0.6)
    outcomes = score(new, model)
    assert [outcome.call for outcome in outcomes] == ["control", "case"] * 2
    assert score(new[3:], model) == outcomes[3:]


def test_an_unknown_classifier_is_named_with_the_choices():
    with pytest.raises(InputError, match=r'"svm".*logistic, forest, xgboost'):
        check_classifier("svm")


def test_scoring_imports_neither_scikit_learn_nor_pandas():
    code = (
        "import sys, adaptms.method.scoring; sys.exit(bool({'sklearn', 'pandas'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@given(
    seed=st.integers(0, 1000),
    proteins=st.sampled_from([1, 2, 12, 60]),
    missing=st.sampled_from([0, 0.3, 0.7]),
    spread=st.sampled_from([0, 0.2, 5]),
    classes=st.sampled_from([2, 3]),
    method=st.sampled_from(["auto", "paper"]),
    options=st.sampled_from(
        [
            {},
            {"match": ["age", "absent"], "cohort_size": 1, "covariates": ["age", "sex", "absent"]},
            {"exact": ["age"], "calipers": {"sex": 1}, "cohort_floor": 5, "reselect": True},
        ]
    ),
)
def test_odd_references_and_samples_give_plain_outcomes(
    seed, proteins, missing, spread, classes, method, options
):
    rng = np.random.default_rng(seed)

    def odd(sample):
        logs = ABUNDANCE[:proteins] + rng.normal(0, spread, proteins)
        values = 10**logs * (rng.random(proteins) >= missing)
        age = rng.choice(["50", "61.5", "70", "1e99", "?", ""], p=[0.3, 0.3, 0.3, 0.03, 0.03, 0.04])
        sample = replace(sample, measurement=Measurement.of(PROTEINS[:proteins], values))
        return with_metadata(sample, age=str(age) or None)

    samples = [odd(sample) for sample in draw(5 * classes + seed % 9, classes=classes)]
    try:
        model = fit(samples, classes=classes, method=method, cross_fit=True, **options)
    except NotReadyError:
        assert missing or not spread
        return
    json.dumps([model.summary().model_dump(), model.held_out().tolist()], allow_nan=False)
    huge = with_values(
        odd(NEW[0]), lambda values: values * 1e250 ** (rng.random(len(values)) < 0.1)
    )
    for outcome in score([*samples, huge, *map(odd, NEW[:4])], model):
        json.dumps(outcome.model_dump(), allow_nan=False)
        assert bool(outcome.reason) == bool(outcome.reason_code) == (outcome.status != "called")
