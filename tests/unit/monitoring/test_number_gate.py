"""The gate of a numeric task, on a simulated lab."""

import numpy as np
import pytest

from adaptms.domain.reference import Reference
from adaptms.monitoring.gate import judge
from adaptms.simulation.lab import Lab
from tests.unit.method.test_numbers import fit, labels, relabelled

LAB = Lab(seed=3, proteins=120, effect=1.5, sites={"north": 0.5})
FIRST, MORE = LAB.draw(80), LAB.draw(25)
AWAY, SEVERE = LAB.draw(25, "east"), LAB.draw(25, case_share=1)


@pytest.fixture(scope="module")
def current():
    return fit(FIRST, cross_fit=True)


def verdict(current, samples, learnt=FIRST, **fields):
    known = dict(zip([s.id for s in learnt], labels(learnt), strict=True))
    candidate, at = fit(samples, cross_fit=True, **fields), [""] * len(samples)
    return judge(
        current, candidate, Reference.of(samples), known, offsets=None, labelled_at=at, suspected={}
    )


@pytest.mark.parametrize("batch", [MORE, AWAY, SEVERE], ids=["more", "new site", "cases only"])
def test_honest_labels_pass(current, batch):
    found = verdict(current, FIRST + batch)
    assert found.passed and "Spearman" in found.reason and not found.suspects


@pytest.mark.parametrize(
    ("batch", "check", "change"),
    [
        (MORE, "scrambled", np.random.default_rng(0).permutation),
        (MORE, "reversed", lambda n: 20 - n),
        (MORE, "mis_scaled", lambda n: n / 10),
        (MORE, "mis_scaled", lambda n: n + 8),
        (AWAY, "mis_scaled", lambda n: n * 1000),
    ],
)
def test_wrong_labels_are_blocked_and_named(current, batch, check, change):
    found = verdict(current, FIRST + relabelled(batch, change(labels(batch))))
    assert not found.passed and check in {f.check for f in found.evidence.findings}
    assert found.suspects.keys() == {sample.id for sample in batch}


def test_a_correction_passes():
    wrong = FIRST + relabelled(MORE, labels(MORE) * 1000)
    assert verdict(fit(wrong, cross_fit=True), FIRST + MORE, wrong).passed


def test_one_wild_label_is_doubted_and_blocks_nothing(current):
    found = verdict(current, FIRST + relabelled(MORE, [999, *labels(MORE)[1:]]))
    assert found.passed and list(found.suspects) == [MORE[0].id]


def test_a_worse_candidate_is_blocked(current):
    signal = {p for trait in ("disease", "stage", "risk") for p in LAB.markers[trait]}
    found = verdict(current, FIRST, panel=sorted(LAB.genes.keys() - signal)[:5])
    assert not found.passed and found.evidence.metrics["spearman"].worse
