from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.errors import InputError
from adaptms.method.scoring import cohort_rows, score
from tests.unit.method.cohorts import PROTEINS, draw, fit, is_case, risks, with_metadata

SAMPLES = draw(200)
AGES = np.array([float(sample.metadata["age"]) for sample in SAMPLES])
SEXES = np.array([sample.metadata["sex"] for sample in SAMPLES])
PATIENT = with_metadata(draw(1, seed=1)[0], age="60", sex="F ")


@pytest.fixture(scope="module")
def model():
    return fit(SAMPLES, cross_fit=True)


def matched(model, sample=PATIENT, **settings):
    model = model.with_matching(**settings)
    return cohort_rows(sample, model), score([sample], model)[0].provenance


@pytest.mark.parametrize("size", [1, 20])
def test_the_cohort_is_the_nearest_rows_of_each_class(model, size):
    rows, provenance = matched(model, match=["age"], cohort_size=size)
    assert provenance.cohort.per_class == {"control": size, "case": size}
    gaps, inside = abs(AGES - 60), np.isin(range(200), rows)
    for own in (is_case(SAMPLES), ~is_case(SAMPLES)):
        assert gaps[own & inside].max() <= gaps[own & ~inside].min()
    means = provenance.cohort.balance["age"].means
    assert means["case"] == pytest.approx(AGES[inside & is_case(SAMPLES)].mean())


def test_exact_matches_and_calipers_are_limits(model):
    rows, provenance = matched(model, exact=["sex"], calipers={"age": 20})
    assert rows.tolist() == np.flatnonzero((SEXES == "f") & (abs(AGES - 60) <= 20)).tolist()
    assert provenance.cohort.widened == ()


def test_widening_stops_at_the_floor_and_is_recorded(model):
    rows, provenance = matched(model, exact=["sex"], calipers={"age": 1}, cohort_floor=12)
    assert provenance.cohort.per_class == {"control": 12, "case": 12}
    assert set(SEXES[rows]) == {"f"}
    added = sum(step.added for step in provenance.cohort.widened)
    assert added == 24 - ((SEXES == "f") & (abs(AGES - 60) <= 1)).sum()
    assert any("widened" in note for note in provenance.notes)


def test_a_missing_covariate_is_skipped_and_stated(model):
    ageless = with_metadata(PATIENT, age="unknown")
    rows, provenance = matched(model, ageless, match=["age"], exact=["sex"])
    assert rows.tolist() == np.flatnonzero(SEXES == "f").tolist()
    assert provenance.cohort.missing_covariates == ("age",)


def test_a_twin_is_never_the_subject(model):
    rows, _ = matched(model, SAMPLES[0], match=["age", "sex"], cohort_size=1)
    assert len(rows) == 2 and 0 not in rows


def test_dates_are_matched_as_days():
    dated = [with_metadata(s, day=f"{1900 + i}-05-01") for i, s in enumerate(SAMPLES[:40])]
    model = fit(dated, match=["day"], cohort_size=1)
    assert cohort_rows(with_metadata(PATIENT, day="1910-11-01T09:30"), model).tolist() == [10, 11]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"match": ["bmi"]}, '"bmi"; available: "age", "sex"'),
        ({"top": 3}, "needs a refresh"),
        ({"cohort_size": 0}, "cohort_size"),
    ],
)
def test_a_what_if_names_what_it_cannot_do(model, changes, message):
    with pytest.raises(InputError, match=message):
        model.with_matching(**changes)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_reselection_finds_markers_that_cancel_in_the_whole_reference(method):
    def by_sex(n, seed, markers):
        women, men = (
            draw(n, seed, effect=markers, sex="f"),
            draw(n, seed + 1, effect=-markers, sex="m"),
        )
        return women + men

    model = fit(by_sex(40, 0, 0.3), method=method, exact=["sex"], reselect=True, top=5)
    new = [replace(sample, id="new") for sample in by_sex(10, 5, 0.3)]
    outcomes = score(new, model)
    assert ((risks(outcomes) > 0.5) == is_case(new)).mean() >= 0.9
    assert outcomes[0].provenance.reselected
    assert np.isin(outcomes[0].provenance.proteins_used, PROTEINS[10:20]).mean() > 0.8
