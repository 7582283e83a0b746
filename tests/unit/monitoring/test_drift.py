import json

import numpy as np
import pytest

from adaptms.domain.outcome import Quality
from adaptms.monitoring.confounders import confounding
from adaptms.monitoring.drift import drift


def keys(task, seen):
    return [alert.key for alert in drift(task, seen).alerts]


def test_a_steady_lab_raises_nothing_however_often_it_is_looked_at(task, observe):
    seen = [o for i in range(150) for o in observe(10, site="abc"[i % 3])]
    assert not [key for end in range(0, 1500, 45) for key in keys(task, seen[:end])]


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"depth": 1200}, "depth:down"),
        ({"missing": 0.25}, "missing:up"),
        ({"shift": -0.3}, "shift:down"),
        ({"cases": 1, "gap": 4}, "score:up"),
    ],
)
def test_a_lasting_change_is_raised_once(task, observe, change, key):
    seen = observe(200, site="Kiel") + observe(900, site="Kiel", **change)
    [raised] = {k for end in range(200, 1100, 37) for k in keys(task, seen[:end])}
    assert raised.startswith(f"site:kiel:{key}")
    assert keys(task, seen[:260]) == [raised]


def test_a_relapse_is_news(task, observe):
    first = observe(200) + observe(20, depth=1000)
    second = first + observe(300) + observe(20, depth=1000)
    assert len({*keys(task, first), *keys(task, second)}) == 2


def test_one_failed_run_is_no_drift(task, observe):
    seen = observe(99) + observe(1, depth=200, missing=0.9, shift=-3)
    seen[-2].probabilities, seen[-2].quality = None, Quality(depth=3)
    assert keys(task, seen) == []


def test_a_site_is_compared_with_the_reference(task, observe):
    seen = observe(20, site="Kiel", instrument="B", shift=0.45)
    found = drift(task, seen, observe(100, site="Lund", instrument="A"))
    alert = next(a for a in found.alerts if a.key.endswith(":shift:up:reference"))
    assert alert.message.startswith('Site "Kiel": the intensity')
    group = found.groups[-1]
    assert group.recent.shift - group.reference.shift == pytest.approx(0.45, abs=0.05)
    assert (group.earlier.depth, sum(group.recent.scores)) == (None, 20)
    json.dumps(found.model_dump(), allow_nan=False)


def test_a_calibration_is_no_drift(task, observe):
    before = observe(60, shift=0.45)
    for observation in before:
        observation.unqualified = True
    assert keys(task, before + observe(60)) == []


def sheet(column, *cells):
    """Each cell is (value, controls, cases)."""
    return [
        {column: value, "diagnosis": label}
        for value, *counts in cells
        for label, count in zip(("control", "case"), counts, strict=True)
        for _ in range(count)
    ]


@pytest.mark.parametrize("column", ["batch", "site", "instrument", "plex", "channel"])
def test_cases_run_apart_from_controls(task, column):
    [alert] = confounding(task, sheet(column, ("1", 20, 1), ("2", 0, 10), ("2.0", 0, 2)))
    assert alert.key == f"confounded:{column}"
    assert '"2", 12 of 12 subjects are "case"' in alert.message


def test_one_site_of_controls_among_balanced_ones(task):
    [alert] = confounding(task, sheet("site", ("a", 200, 200), ("Kiel", 20, 0), ("b", 90, 80)))
    assert '"Kiel"' in alert.message


def test_many_small_plexes_of_one_class_each(task):
    assert confounding(
        task, sheet("plex", *((str(i), i % 2 * 4, 4 - i % 2 * 4) for i in range(20)))
    )


def test_chance_mild_imbalance_and_repeat_runs_are_no_confounding(task):
    labels = np.random.default_rng(0).choice(["control", "case"], 400)
    for size in (1, 2, 10):
        assert not confounding(
            task, [{"batch": str(i // size), "diagnosis": y} for i, y in enumerate(labels)]
        )
    assert not confounding(task, sheet("site", ("a", 2000, 3000), ("b", 3000, 2000)))
    assert not confounding(
        task, [r | {"subject": r["batch"]} for r in sheet("batch", ("1", 20, 0), ("2", 0, 20))]
    )
    assert not confounding(task, [])
