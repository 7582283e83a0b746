from collections import Counter
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptms.evaluation import designs
from adaptms.evaluation.subjects import draw_subjects, link_subjects, shuffle_labels
from adaptms.simulation.lab import Lab

DISEASE, _, _, PROGRESSION = Lab(proteins=1).tasks()


def assert_apart(samples, split):
    assert {samples[row].subject for row in split.train}.isdisjoint(s.subject for s in split.test)


@given(st.integers(0, 100), st.integers(4, 40), st.integers(1, 4), st.integers(2, 7))
def test_folds_test_everyone_once_and_keep_subjects_whole(seed, n, visits, folds):
    samples = Lab(seed, 5).draw(n, visits=visits)
    splits = designs.cross_validation(
        samples, DISEASE, folds, 2, np.random.default_rng(seed)
    ).splits
    assert Counter(s.id for split in splits for s in split.test) == {s.id: 2 for s in samples}
    for split in splits:
        assert_apart(samples, split)
        assert len(split.train) + len(split.test) == n
    cases = [len({s.subject for s in x.test if DISEASE.class_of(s.metadata)}) for x in splits]
    assert max(cases) - min(cases) <= 1


def test_a_bridging_subject_is_not_learnt_from_at_the_other_site():
    lab = Lab(proteins=5)
    samples = lab.draw(6, "north") + lab.draw(3, "south") + lab.draw(3, "South ")
    samples.append(lab.revisit(samples[0], "south"))
    design = designs.leave_one_site_out(samples)
    assert [(s.name, len(s.train), len(s.test)) for s in design.splits] == [
        ("north", 6, 6),
        ("south", 5, 7),
    ]
    assert len(design.notes) == 2
    for split in design.splits:
        assert_apart(samples, split)


def test_copies_and_respellings_are_one_subject():
    a, b, c, d = Lab(proteins=20).draw(4)
    copy = replace(a, id="renamed", subject="renamed")
    respelt = replace(b, subject="RENAMED ")
    searched_again = replace(c, id=b.id)
    linked = link_subjects([a, copy, respelt, searched_again, d])
    assert [sample.subject for sample in linked] == [a.subject] * 4 + [d.subject]


def test_shuffling_moves_whole_outcomes_between_subjects():
    samples = Lab(proteins=5).draw(90, visits=3)
    shuffled = shuffle_labels(samples, PROGRESSION, np.random.default_rng(0))

    def outcomes(group):
        return [(s.metadata["outcome"], s.metadata["followup_months"]) for s in group]

    assert outcomes(shuffled) != outcomes(samples)
    assert sorted(outcomes(shuffled)) == sorted(outcomes(samples))
    assert len(set(zip([s.subject for s in shuffled], outcomes(shuffled), strict=True))) == 30


def test_shuffling_also_mixes_labels_that_change_between_visits():
    samples = [
        replace(sample, metadata={"diagnosis": DISEASE.classes[row // 100]})
        for row, sample in enumerate(Lab(proteins=5).draw(200, visits=2))
    ]
    shuffled = shuffle_labels(samples, DISEASE, np.random.default_rng(0))
    kept = np.mean([a.metadata == b.metadata for a, b in zip(samples, shuffled, strict=True)])
    assert 0.35 < kept < 0.65


def test_a_draw_keeps_the_classes_in_proportion():
    samples = Lab(proteins=5).draw(100, visits=2, case_share=0.2)
    rows = draw_subjects(samples, DISEASE, 10, np.random.default_rng(0))
    assert Counter(DISEASE.class_of(samples[row].metadata) for row in rows) == {0: 16, 1: 4}
    rows = draw_subjects(samples, DISEASE, 10, np.random.default_rng(0), even=True)
    assert Counter(DISEASE.class_of(samples[row].metadata) for row in rows) == {0: 10, 1: 10}
