"""What is checked before any long work: the samples, their folds and their confounders."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptms.discovery.confounding import check_confounding
from adaptms.discovery.dataset import build_dataset, missingness, split_strata
from adaptms.discovery.folds import plan_folds
from adaptms.discovery.settings import Settings, Variant
from adaptms.discovery.workflow import run_fold
from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement, Sample

PROTEINS = [f"P{i:02d}" for i in range(20)]


def samples(count=40, subject=lambda i: i, **columns):
    """Each column is a function of the sample's number."""
    columns = {"diagnosis": lambda i: "ab"[i % 2]} | columns
    rng = np.random.default_rng(0)
    return [
        Sample(
            f"s{i:02d}",
            f"u{subject(i)}",
            Measurement.of(PROTEINS, rng.lognormal(10, 0.3, 20)),
            {name: str(value(i)) for name, value in columns.items() if value(i) is not None},
        )
        for i in range(count)
    ]


def design(members, **options):
    settings = Settings(**{"label": "diagnosis", "classes": ("a", "b"), "repeats": 2} | options)
    data = build_dataset(split_strata(members, settings)[""], {}, settings)
    return data, check_confounding(data, settings), plan_folds(data, settings), settings


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        ([], {}, "no samples"),
        (samples(), {"label": "dx"}, 'no column "dx"; found "diagnosis"'),
        (samples(diagnosis=lambda i: "a"), {}, 'only one class, "a"'),
        (samples(8), {}, 'class "a" has 4 subjects.*--folds 4'),
        (samples(subject=lambda i: i % 8), {}, "too few samples for 5 folds"),
        (samples(8), {"folds": 2}, "leaves 2 subjects"),
        (samples(plex=lambda i: i % 2), {}, "identical to a batch.*--batch none"),
        (samples(plex=lambda i: i % 10), {}, "--group-by plex --no-combat"),
        (samples(plex=lambda i: i // 10, batch=lambda i: i % 2), {}, 'column "batch"'),
        (samples(site=lambda i: "x"), {"group_by": "site"}, "none can be left out"),
        (samples(site=lambda i: i % 3 or None), {"group_by": "site"}, '14 samples have no "site"'),
    ],
)
def test_bad_designs_are_refused_with_their_cause(members, options, message):
    with pytest.raises(InputError, match=message):
        design(members, **options)


def test_a_run_that_is_there_twice_under_two_subjects_counts_once():
    data, *_ = design([*samples(), replace(samples()[0], id="z", subject="z")])
    assert data.reference.sample_ids == design(samples())[0].reference.sample_ids


def test_the_advised_ways_past_a_confounded_batch_work_and_warn():
    _, [warning], _, _ = design(samples(plex=lambda i: i % 2), batch="none")
    assert "coincides with the plex" in warning
    _, [warning], _, _ = design(samples(plex=lambda i: i % 10), group_by="plex", combat=False)
    assert "coincides with the plex" in warning


@pytest.mark.parametrize("plexes", [1, 4])
def test_a_class_in_channels_of_its_own_is_analysed_with_a_warning(plexes):
    members = samples(10 * plexes, channel=lambda i: f"{127 + i % 10 // 2}{'NC'[i % 2]}")
    _, [warning], _, _ = design(members)
    assert '"a" is alone in the N channels' in warning


def test_only_a_strong_tie_to_a_site_is_reported():
    assert design(samples(site=lambda i: i // 10))[1] == []
    [warning] = design(samples(site=lambda i: i % 2 if i > 3 else i // 2))[1]
    assert "strongly tied to the site" in warning


def test_the_flow_counts_each_step():
    labels = {0: None, 1: "other", 2: " A ", 3: "B"}
    members = samples(diagnosis=lambda i: labels.get(i, "ab"[i % 2]), plex=lambda i: i // 20)
    for i, lacking in {4: 15, **dict.fromkeys(range(20, 40), 2)}.items():
        old = members[i].measurement
        members[i] = replace(
            members[i], measurement=Measurement.of(PROTEINS[lacking:], old.values[lacking:])
        )
    data, *_ = design(members)
    counts = [(step.samples, step.features) for step in data.flow]
    assert counts == [(40, 20), (39, 20), (38, 20), (37, 20), (37, 18), (37, 18)]
    assert list(data.outliers) == ["s04"]
    assert (missingness(data)[1].within, missingness(data)[1].across) == pytest.approx((0, 0.1))


@given(st.sampled_from(["subject", "plex", "site"]), st.integers(0, 99), st.booleans())
def test_no_subject_or_group_is_on_both_sides(group_by, seed, shuffle):
    members = samples(60, lambda i: i % 50, plex=lambda i: i // 6, site=lambda i: i // 20)
    data, _, folds, _ = design(members, group_by=group_by, seed=seed, shuffle_labels=shuffle)
    assert len(folds) == ((6 if shuffle else 3) if group_by == "site" else 10)
    for fold in folds:
        for names in (data.subjects, data.column(group_by)):
            assert set(names[fold.train]) & set(names[fold.test]) <= {""}
    assert sorted(i for fold in folds if fold.repeat == 1 for i in fold.test) == list(range(60))


def test_nothing_learnt_in_a_fold_depends_on_the_held_out_samples():
    data, _, [fold, *_], settings = design(samples(plex=lambda i: i // 10), keep=8, trials=2)
    variants = [Variant("mice", True, True)]
    [(_, before)] = run_fold(data, fold, settings, variants)

    values, truth = data.reference.values.copy(), fold.truth.copy()
    values[fold.test[1:], :10] = np.nan
    values[fold.test[1:], 10:] -= np.arange(10)
    truth[fold.test] = 1 - truth[fold.test]
    changed = replace(data, reference=replace(data.reference, values=values), truth=truth)
    [(_, after)] = run_fold(changed, fold._replace(truth=truth), settings, variants)

    assert (after.selected, after.parameters) == (before.selected, before.parameters)
    for name, rows in after.probabilities.items():
        assert rows[0] == before.probabilities[name][0]
        assert rows[1:] != before.probabilities[name][1:]
