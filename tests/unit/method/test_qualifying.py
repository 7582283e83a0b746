import json
from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement
from adaptms.domain.standing import Drift, Origin
from adaptms.method.model import Model
from adaptms.method.qualifying import find_drift, qualify, standing
from adaptms.method.scoring import score
from adaptms.method.sites import SiteOffsets
from tests.unit.method.cohorts import (
    ABUNDANCE,
    PROTEINS,
    auc,
    draw,
    fit,
    is_case,
    risks,
    task,
    with_metadata,
    with_values,
)

# Sites that make every subject look like a case: one shows in every protein, the other does not.
QUIET = 0.12 * np.isin(np.arange(len(PROTEINS)), range(10, 20))
LOUD = QUIET + np.random.default_rng(5).normal(0.3, 0.3, len(PROTEINS)) * (QUIET == 0)
HOME = draw(80, site="home", instrument="A")
AWAY = Origin("away", "")


def away(n, seed, offset=QUIET, **settings):
    return draw(n, seed, offset=offset, site="Away", **settings)


def anonymous(samples):
    return [with_metadata(sample, site=None, instrument=None) for sample in samples]


def calls(samples, outcomes):
    """The share called, and that of the worse class wrongly called."""
    called = np.array([outcome.status == "called" for outcome in outcomes])
    truth = np.array([sample.metadata["class"] for sample in samples])
    wrong = called & (truth != [outcome.call for outcome in outcomes])
    return called.mean(), max(wrong[truth == name].mean() for name in set(truth))


@pytest.fixture(scope="module")
def model():
    return fit(HOME, cross_fit=True)


def test_a_new_site_is_unqualified_and_says_so(model):
    new = away(200, 1)
    outcomes = score(new, model)
    passing_for_home = score([with_metadata(s, site="home") for s in new], model)
    assert calls(new, passing_for_home)[1] > 0.3 and calls(new, outcomes)[1] < 0.1
    assert (abs(risks(outcomes) - 0.5) < abs(risks(passing_for_home) - 0.5)).all()
    for outcome in outcomes:
        assert (outcome.standing.state, outcome.standing.lacking) == ("unqualified", 8)
        assert 'site "away" is not qualified' in (outcome.reason or outcome.provenance.notes[0])
        assert outcome.reason_code in ("unqualified_site", None)


@pytest.mark.parametrize(
    ("stated", "state"),
    [
        ({"site": "HOME ", "instrument": "a"}, "qualified"),
        ({"site": "home"}, "qualified"),
        ({}, "qualified"),
        ({"site": "home", "instrument": "B"}, "unqualified"),
        ({"site": "away", "instrument": "A"}, "unqualified"),
    ],
)
def test_a_standing_belongs_to_a_site_and_instrument(model, stated, state):
    assert score(draw(1, 1, **stated), model)[0].standing.state == state


def test_paper_keeps_its_probabilities_at_a_new_site_and_makes_no_call():
    model, new = fit(HOME, method="paper"), away(40, 1)
    outcomes = score(new, model)
    assert risks(outcomes) == pytest.approx(risks(score(anonymous(new), model)))
    assert {outcome.reason_code for outcome in outcomes} == {"unqualified_site"}


def test_a_run_unlike_the_reference_is_unqualified_without_a_site_column():
    new = anonymous(away(100, 1, LOUD))
    outcomes = score(new, fit(anonymous(HOME)))
    assert {outcome.reason_code for outcome in outcomes} <= {"unlike_reference", None}
    assert calls(new, outcomes)[1] < 0.1


@pytest.mark.parametrize("offset", [QUIET, LOUD], ids=["quiet", "loud"])
@pytest.mark.parametrize("cases", [5, 9])
@pytest.mark.parametrize("refreshed", [False, True])
def test_ten_labels_qualify_a_site_whatever_its_case_mix(model, offset, cases, refreshed):
    new, figures = away(120, 1, offset), []
    for seed in range(2, 6):  # `alpha` bounds the mean over the subjects who happen to come first
        labelled, offsets = away(10, seed, offset, labels=[1] * cases + [0] * (10 - cases)), None
        if refreshed:
            model = Model.from_bytes(fit(HOME + labelled).to_bytes())
        else:
            text = json.dumps(qualify(model, labelled).to_json(), allow_nan=False)
            offsets = SiteOffsets.from_json(json.loads(text))
        assert standing(model, AWAY, offsets).state == "qualified"
        outcomes = score(new, model, [offsets] * len(new))
        figures.append([*calls(new, outcomes), ((risks(outcomes) > 0.5) == is_case(new)).mean()])
    called, wrong, right = np.mean(figures, axis=0)
    assert called > 0.5 and wrong <= 0.1 and right > 0.82


def test_uncertainty_falls_with_each_label_and_stays_higher_for_one_class(model):
    found = [standing(model, AWAY, qualify(model, away(n, 2))) for n in (1, 2, 4, 8)]
    assert [own.lacking for own in found] == [7, 6, 4, 0]
    assert (np.diff([own.uncertainty for own in (standing(model, AWAY), *found)]) < 0).all()
    cases = standing(model, AWAY, qualify(model, away(8, 2, labels=[1] * 8)))
    assert cases.uncertainty > 1.3 * found[-1].uncertainty


def test_a_site_s_runs_join_the_reference_without_harm(model):
    joined = fit(HOME + away(10, 2, LOUD, labels=[1] * 9 + [0]))
    at_home, there = draw(300, 3, site="home"), away(300, 4, LOUD)
    for new in (at_home, there, anonymous(there)):
        assert auc(new, score(new, joined)) > auc(new, score(new, model)) - 0.01


def test_three_classes_qualify():
    model = fit(draw(120, classes=3, effect=0.2, site="home"), classes=3)
    new = away(150, 1, classes=3, effect=0.2)
    offsets = qualify(model, away(12, 2, classes=3, effect=0.2))
    called, wrong = calls(new, score(new, model, [offsets] * 150))
    assert calls(new, score(new, model))[1] < 0.1 and called > 0.5 and wrong < 0.1


@pytest.mark.parametrize("basis", ["bridging", "qc"])
def test_the_same_material_at_both_sites_qualifies_without_labels(model, basis):
    here = anonymous(away(4, 2, LOUD, labels=[1] * 4, noise=0.03))
    here = [with_metadata(run, **{"class": None}) for run in here]
    there = draw(4, 3, labels=[1] * 4, noise=0.03, site="home")
    there = [replace(run, subject=own.subject) for run, own in zip(there, here, strict=True)]
    offsets, new = qualify(model, here, basis=basis, comparators=there), away(200, 1, LOUD)
    outcomes = score(new, model, [offsets] * 200)
    assert (outcomes[0].standing.state, outcomes[0].standing.basis) == ("qualified", basis)
    assert ((risks(outcomes) > 0.5) == is_case(new)).mean() > 0.85
    assert calls(new, outcomes)[1] < 0.1
    with pytest.raises(InputError, match="qualified"):
        qualify(model, here, basis=basis, comparators=away(4, 3))


@pytest.mark.parametrize("learnt", [0, 4])
def test_a_subject_s_label_never_reaches_their_own_score(learnt):
    runs = away(10, 2)
    model = fit(HOME + runs[:learnt], cross_fit=True)
    for index in (0, 9):
        flipped = list(runs)
        flipped[index] = with_metadata(runs[index], **{"class": ("case", "control")[index % 2]})
        first, second = (
            risks(score(runs, model, [qualify(model, own)] * 10)) for own in (runs, flipped)
        )
        assert first[index] == second[index] and (first != second).any()


def test_a_calibration_is_for_one_model(model):
    offsets, other = qualify(model, away(10, 2)), fit(HOME[:60] + away(8, 3))
    assert score(away(3, 1), other, [offsets] * 3) == score(away(3, 1), other)
    assert standing(other, AWAY).state == "qualified"
    assert standing(other, AWAY, replace(offsets, supersedes=True)).state == "unqualified"


def test_failed_runs_are_no_evidence(model):
    failed = [with_values(run, np.zeros_like) for run in away(4, 3)]
    assert standing(model, AWAY, qualify(model, away(3, 2) + failed)).evidence == 3
    with pytest.raises(InputError, match="no usable run"):
        qualify(model, failed)


@pytest.mark.parametrize(("offset", "drift"), [(0, None), (QUIET, "errors"), (LOUD, "runs")])
def test_drift_shows_in_runs_or_in_errors(model, offset, drift):
    new = draw(60, 1, offset=offset, site="home")
    results = list(zip(score(new, model), is_case(new).astype(int).tolist(), strict=True))
    assert find_drift(task(), results) == drift
    assert find_drift(task(), results[:4]) is None


def test_a_drifted_site_is_scored_as_on_arrival(model):
    lost = SiteOffsets.from_json(json.loads(json.dumps(SiteOffsets.drifted(Drift.RUNS).to_json())))
    outcomes = score(draw(20, 1, site="home"), model, [lost] * 20)
    assert risks(outcomes) == pytest.approx(risks(score(draw(20, 1, site="new"), model)))
    assert {outcome.standing.state for outcome in outcomes} == {"drifted"}
    assert {outcome.reason_code for outcome in outcomes} - {None} == {"drifted_site"}


def test_a_site_that_cannot_be_told_from_the_disease_is_not_qualified():
    model = fit(draw(20, labels=[0] * 20, site="home") + away(20, 1, LOUD, labels=[1] * 20))
    assert {site.state for site in model.summary().sites} == {"unqualified"}
    assert "cannot be told from the disease" in model.summary().notes[0]


def test_a_panel_with_another_spread_is_scored_as_from_a_new_site():
    def panel(samples):
        cut = []
        for sample in samples:
            run = sample.measurement
            kept = sum(protein < PROTEINS[24] for protein in run.proteins)
            cut.append(
                replace(sample, measurement=Measurement(run.proteins[:kept], run.values[:kept]))
            )
        return cut

    model = fit(panel(draw(80, effect=0.2)))
    new = panel(draw(60, 1, effect=0.2, offset=-0.75 * (ABUNDANCE - 6.5)))
    outcomes = score(new, model)
    assert {outcome.standing.state for outcome in outcomes} == {"unqualified"}
    assert auc(new, outcomes) > 0.7
    assert score([with_values(panel(draw(1, 1))[0], np.log2)], model)[0].status == "no_call"
