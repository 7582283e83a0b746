import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from adaptms.domain.reference import Reference
from adaptms.domain.task import Task
from adaptms.formats.delivery import load_samples
from adaptms.method.training import fit_model
from adaptms.monitoring.gate import judge
from adaptms.monitoring.held_out import held_out_scores
from adaptms.simulation.lab import Lab

LAB = Lab(7, 120, effect=2.5, site_shift=2, sites={"north": 0.5})
TASK, STAGE = LAB.tasks()[:2]
OLD, MORE, FAR = LAB.draw(60), LAB.draw(90), LAB.draw(30, "east")
CONTROLS = LAB.draw(12, case_share=0)
VISITS = [LAB.revisit(OLD[0]) for _ in range(12)]


def note(samples, **metadata):
    return [replace(s, metadata={**s.metadata, **metadata}) for s in samples]


def swap(samples, task=TASK):
    """The task's last two classes change places."""
    other = dict(zip(task.classes[-2:], task.classes[:-3:-1], strict=True))
    labels = [other.get(s.metadata[task.label], s.metadata[task.label]) for s in samples]
    return [note([s], **{task.label: label})[0] for s, label in zip(samples, labels, strict=True)]


@cache
def fitted(task, samples):
    return fit_model(Task.model_validate_json(task), Reference.of(samples))


def verdict(before, after, task=TASK, labelled_at=None, suspected=None, **settings):
    current = fitted(task.model_dump_json(), tuple(before))
    candidate = fitted(Task(**task.model_dump() | settings).model_dump_json(), tuple(after))
    known = {s.id: task.class_of(s.metadata) for s in before}
    found = judge(
        current,
        candidate,
        Reference.of(after),
        known,
        offsets=None,
        labelled_at=labelled_at or ["2025-01-01"] * len(after),
        suspected=suspected or {},
    )
    evidence = json.dumps(found.evidence.model_dump(), allow_nan=False)
    assert not any(s.id in evidence or s.id in found.reason for s in after)
    return found


HONEST = {
    "growth": (OLD, OLD + MORE),
    "a shifted site": (OLD, OLD + FAR),
    "a shifted site that is not named": (OLD, OLD + note(FAR, site="north")),
    "controls only": (OLD, OLD + CONTROLS),
    "one wrong subject's many visits": (OLD, OLD + swap(VISITS)),
    "learnt errors mended": (swap(OLD[:12]) + OLD[12:], OLD),
    "most labels mended": (swap(OLD[:38]) + OLD[38:], OLD),
    "a learnt swapped site mended": (OLD + swap(FAR), OLD + FAR),
    "fewer samples": (OLD, OLD[5:]),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_updates_pass(name):
    found = verdict(*HONEST[name])
    assert found.passed, found.reason


def test_growth_from_five_per_class_without_signal_is_never_held_up():
    lab = Lab(1, 60, effect=0, confounding=0, sites={"north": 0.5})
    samples = lab.draw(10) + lab.draw(150)
    for before, after in ((10, 14), (14, 40), (10, 160), (40, 160)):
        found = verdict(samples[:before], samples[:after])
        assert found.passed
        assert found.evidence.unchecked == after - before


def test_a_few_errors_pass_and_are_named():
    found = verdict(OLD, OLD + swap(MORE[:3]) + MORE[3:40])
    assert found.passed
    named = set(found.suspects)
    assert len(named & {s.id for s in MORE[:3]}) >= 2
    assert len(named) <= 4


OLD_CONTROLS = [s for s in OLD if s.metadata["diagnosis"] == "control"][:10]
SWAPPED = {  # the samples that stay honest, and those that are swapped
    "ten new": (OLD, MORE[:10]),
    "more than the reference": (OLD, MORE),
    "at a new site": (OLD, FAR),
    "new controls as cases": (OLD, CONTROLS),
    "ten relabelled": (OLD[10:], OLD[:10]),
    "all relabelled": ([], OLD),
    "controls relabelled": ([s for s in OLD if s not in OLD_CONTROLS], OLD_CONTROLS),
    "ten after honest growth": (OLD + MORE[10:], MORE[:10]),
}


@pytest.mark.parametrize("name", SWAPPED)
def test_swapped_labels_are_stopped_and_named(name):
    honest, wrong = SWAPPED[name]
    found = verdict(OLD, honest + swap(wrong))
    assert not found.passed
    assert "look swapped" in found.reason
    truth = {s.id: s.metadata["diagnosis"] for s in wrong}
    doubted = {name: s for name, s in found.suspects.items() if s.looks_like}
    right = [name for name, s in doubted.items() if truth.get(name) == s.looks_like != s.label]
    assert len(right) >= 0.7 * max(len(wrong), len(doubted))
    assert truth.keys() <= found.suspects.keys()


def test_a_batch_scattered_among_honest_ones_is_found_by_its_column():
    new = [swap(note([s], batch="B7"))[0] if i % 9 == 0 else s for i, s in enumerate(MORE)]
    assert '10 new samples at site "north" of batch "B7"' in verdict(OLD, OLD + new).reason


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_swapped_sheet_is_not_diluted_by_later_honest_ones(one_by_one):
    new = [swap([s])[0] if i % 9 == 0 else s for i, s in enumerate(MORE)]
    days = [
        f"2025-01-0{2 + i % 9 % 8 if i % 9 else 1}T10:00:00.{i * one_by_one:03}" for i in range(90)
    ]
    found = verdict(OLD, OLD + new, labelled_at=["2024-01-01"] * len(OLD) + days)
    assert '10 new samples at site "north" labelled' in found.reason


def test_a_swapped_sheet_is_listed_whole_and_named():
    lab = Lab(3, 120, effect=1.5)
    old, sheet, honest = lab.draw(100), swap(lab.draw(49)), lab.draw(60)
    days = ["2025-01-01"] * 100 + ["2025-01-02"] * 49 + ["2025-01-03"] * 60
    found = verdict(old, old + sheet + honest, labelled_at=days)
    assert "labelled at 2025-01-02" in found.reason
    assert {name for name, s in found.suspects.items() if s.batch} == {s.id for s in sheet}
    assert any(found.suspects[s.id].looks_like is None for s in sheet)  # scores alone miss some


def test_a_blocked_batch_stays_blocked_until_it_is_mended():
    """Its labels have since been given again, in one sheet with many honest ones."""
    wrong = MORE[::15]
    suspects = verdict(OLD, OLD + swap(wrong)).suspects
    diluted = OLD + [swap([s])[0] if s in wrong else s for s in MORE]
    assert verdict(OLD, diluted).passed  # as a few ordinary errors would
    for _ in range(2):
        found = verdict(OLD, diluted, suspected=suspects)
        suspects = found.suspects
        assert not found.passed
        assert {name for name, s in suspects.items() if s.batch} == {s.id for s in wrong}
    assert verdict(OLD, OLD + MORE, suspected=suspects).passed
    assert verdict(diluted, diluted + CONTROLS, suspected=suspects).passed  # promoted by hand


def test_the_candidate_speaks_where_the_current_model_is_too_small_to():
    few = OLD_CONTROLS[:5] + [s for s in OLD if s.metadata["diagnosis"] == "case"][:5]
    noise = [replace(s, measurement=m.measurement) for s, m in zip(few, CONTROLS, strict=False)]
    assert not verdict(noise, noise + MORE + swap(note(OLD[40:], batch="1"))).passed


def test_two_of_three_classes_swapped():
    old = OLD + MORE[:30]
    assert verdict(old, old + MORE[30:], STAGE).passed
    found = verdict(old, old + swap(MORE[30:], STAGE), STAGE)
    assert not found.passed
    assert set(found.evidence.findings[0].classes) == {"early", "late"}


def test_a_batch_that_was_learnt_under_a_wrong_label_can_be_mended():
    """The batch differs in a few proteins only, by which the current model tells its label."""

    def marked(sample):
        run = sample.measurement
        gain = np.where(np.isin(run.proteins, list(LAB.genes)[::6]), 30, 1)
        return replace(sample, measurement=replace(run, values=run.values * gain))

    batch = [marked(s) for s in MORE if s.metadata["diagnosis"] == "control"][:20]
    assert verdict(OLD + swap(batch), OLD + batch).passed


def test_settings_pass_unless_they_are_worse():
    assert verdict(OLD, OLD, top=40, classes=("case", "Control"), prevalence={"case": 0.01}).passed
    idle = [p for p in LAB.genes if not any(p in moved for moved in LAB.markers.values())]
    found = verdict(OLD, OLD, panel=idle[:15])
    assert not found.passed
    assert found.evidence.metrics["auc"].worse


def test_scores_are_at_equal_priors():
    reference, unseen = Reference.of(OLD + MORE[:5]), np.arange(65) >= 60
    plain, rare = (
        held_out_scores(fitted(task.model_dump_json(), tuple(OLD)), reference, unseen)
        for task in (TASK, Task(**TASK.model_dump() | {"prevalence": {"case": 0.01}}))
    )
    assert rare == pytest.approx(plain)


def test_replicates_that_vouched_for_each_other_set_no_standard():
    noise = Lab(2, 60, effect=0, confounding=0).draw(20)
    runs = [replace(s, id=f"{s.id}-{i}") for s in noise for i in range(4)]
    found = verdict([replace(s, subject=s.id) for s in runs], runs)
    assert found.passed


def test_berlin_joins_honestly_but_not_swapped(data):
    task = Task(name="ad", label="diagnosis", classes=("control", "AD"))
    folder = data / "ad_csf"
    sweden, berlin = (
        [
            s
            for s in load_samples([folder / name], folder / "samples.tsv")[0]
            if "diagnosis" in s.metadata
        ]
        for name in ("sweden.pg_matrix.tsv", "runs/berlin_vs_sweden")
    )
    assert verdict(sweden, sweden + berlin, task).passed
    assert not verdict(sweden, sweden + swap(berlin, task), task).passed
