import json
from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.errors import InputError
from adaptms.domain.reference import Reference
from adaptms.method.scoring import score
from adaptms.method.sites import SiteOffsets, fit_site_offsets
from adaptms.method.training import fit_model
from tests.unit.method.cohorts import (
    PROTEINS,
    draw,
    fit,
    is_case,
    risks,
    task,
    with_metadata,
    with_values,
)

# A site that makes every subject look like a case.
SITE = np.random.default_rng(5).normal(0.3, 0.1, len(PROTEINS))
SITE[10:20] += 0.25
HOME = draw(80, effect=0.2, site="home")
REFERENCE = Reference.of(HOME)


def at_site(n, seed, **settings):
    return draw(n, seed, effect=0.2, offset=SITE, site="away", **settings)


def accuracy(model, offsets):
    new = at_site(200, 9)
    return ((risks(score(new, model, [offsets] * 200)) > 0.5) == is_case(new)).mean()


def labelled(runs):
    return fit_site_offsets(task(), REFERENCE, runs, basis="labelled")


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_clinic_of_nine_cases_in_ten_keeps_its_disease_signal(method):
    model = fit(HOME, method=method)
    offsets = labelled(at_site(10, 1, labels=[1] * 9 + [0]))
    assert accuracy(model, None) < 0.7 and accuracy(model, offsets) > 0.85
    found = offsets.sets[0].shift + np.array(offsets.sets[0].values)
    assert found[10:20].mean() == pytest.approx(SITE[10:20].mean(), abs=0.07)


@pytest.mark.parametrize("basis", ["bridging", "qc"])
def test_the_same_material_at_both_sites_needs_no_labels(basis):
    here = [with_metadata(s, **{"class": None}) for s in at_site(6, 1, labels=[1] * 6, noise=0.03)]
    there = draw(6, 2, effect=0.2, labels=[1] * 6, noise=0.03)
    there = [replace(s, subject=own.subject) for s, own in zip(there, here, strict=True)]
    offsets = fit_site_offsets(task(), REFERENCE, here, basis=basis, comparators=there)
    offsets = SiteOffsets.from_json(json.loads(json.dumps(offsets.to_json(), allow_nan=False)))
    assert accuracy(fit(HOME[:60]), offsets) > 0.85


def test_a_calibration_run_s_label_does_not_reach_its_own_score():
    runs, model = at_site(10, 1), fit(HOME)
    flipped = [with_metadata(runs[0], **{"class": "case"}), *runs[1:]]
    first, second = (risks(score(runs[:2], model, [labelled(r)] * 2)) for r in (runs, flipped))
    assert first[0] == pytest.approx(second[0], abs=1e-6)
    assert first[1] != pytest.approx(second[1], abs=1e-6)


def test_a_calibrated_site_that_outgrows_the_reference_stays_right():
    offsets, joined = labelled(at_site(10, 1)), at_site(160, 2)
    reference, per_row = Reference.of(HOME[:20] + joined), [None] * 20 + [offsets] * 160
    assert accuracy(fit_model(task(), reference, cross_fit=False, offsets=per_row), offsets) > 0.85


def test_what_cannot_calibrate_is_refused():
    with pytest.raises(InputError, match="3 or more subjects"):
        labelled(at_site(2, 1))
    with pytest.raises(InputError, match="usable runs"):
        labelled([with_values(run, np.zeros_like) for run in at_site(4, 1)])
    with pytest.raises(InputError, match="same subjects"):
        fit_site_offsets(task(), REFERENCE, at_site(4, 1), basis="bridging", comparators=HOME)
