"""Sites on a hub, on a simulated lab."""

from dataclasses import replace

import pytest

from adaptms.domain.events import Kind
from adaptms.domain.rules import qualification
from adaptms.domain.rules.proposals import view_of
from adaptms_services.hub import Hub
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    described,
    eventually,
    label,
    refresh,
    results,
    swapped,
)
from tests.integration.sites.steps import (
    announced,
    arrive,
    calls,
    labels_come,
    latest,
    recorded,
    state,
    unlabelled,
)


@pytest.fixture
def east(hub, lab):
    """Forty runs from a new site, whose labels have not come."""
    samples = lab.draw(40, "east")
    arrive(hub, unlabelled(samples))
    return samples


def test_a_site_qualifies_by_its_labels_and_each_step_replays(hub, east):
    before = calls(hub, east[10:])
    assert before[1] == 0
    assert {r["standing"]["state"] for r in latest(hub, east)} == {"unqualified"}
    labels_come(hub, east[:3])
    assert state(hub).standing.lacking == 5 and "5 more labelled subjects" in state(hub).reason
    labels_come(hub, east[3:10])
    assert announced(hub) == ["unqualified", "qualified"] and announced(hub, "north") == []
    right, wrong = calls(hub, east[10:])
    assert right > max(before[0], 15) and wrong <= 2
    assert {r["why"] for r in latest(hub, east)} == {"site_calibrated"}
    assert hub.tasks.standing("disease").model_version == 1
    head = hub.audit.head()
    hub.settle()
    assert hub.audit.head() == head
    checked = hub.audit.verify()
    assert checked.ok and checked.results_reproduced == len(results(hub, superseded=True))


def test_a_serving_hub_needs_no_call(home, lab):
    with Hub(home, serving=True) as hub:
        define(hub, DISEASE, min_new_labels=1000)
        add(hub, lab.draw(10, "east"))
        eventually(lambda: announced(hub)[-1:] == ["qualified"])


def test_a_clinic_that_sends_cases_keeps_its_signal(hub, lab):
    clinic = lab.draw(50, "east", case_share=0.9)
    arrive(hub, [*clinic[:10], *unlabelled(clinic[10:])])
    cases = [s for s in clinic[10:] if s.metadata["diagnosis"] == "case"]
    assert sum(r["call"] == "case" for r in latest(hub, cases)) >= 0.85 * len(cases)


@pytest.mark.parametrize("basis", ["qc", "bridging"])
def test_pools_or_bridging_runs_qualify_it_under_each_new_model(hub, lab, east, reference, basis):
    again = [lab.revisit(sample, "east", labelled=False) for sample in reference[:4]]
    arrive(hub, again if basis == "bridging" else [lab.pool("east") for _ in again])
    assert (state(hub).standing.state, state(hub).standing.basis) == ("qualified", basis)
    add(hub, lab.draw(10))
    issued = len(results(hub, east[0].id, superseded=True))
    assert refresh(hub).outcome == "promoted"
    hub.settle()
    *_, result = history = results(hub, east[0].id, superseded=True)
    assert len(history) == issued + 1 and result["standing"]["basis"] == basis
    assert announced(hub) == ["unqualified", "qualified"]


def test_another_pool_or_a_visit_a_year_later_is_no_evidence(hub, lab, east, reference):
    later = [lab.revisit(sample, "east", labelled=False) for sample in reference[:4]]
    arrive(hub, [described(sample, collected_at="2025-06-01") for sample in later])
    arrive(hub, [lab.pool("east", "local") for _ in range(4)])
    assert state(hub).calibration_id is None and state(hub).pools == 4


def test_a_new_instrument_starts_afresh_and_a_correction_scores_again(hub, lab, east):
    labels_come(hub, east[:10])
    new = [described(sample, instrument="Astral") for sample in lab.draw(3, "east")]
    arrive(hub, unlabelled(new))
    for result in latest(hub, new):
        assert result["provenance"]["calibration_id"] is None
        assert (result["standing"]["instrument"], result["standing"]["lacking"]) == ("astral", 8)
    [home] = unlabelled(lab.draw(1))
    arrive(hub, [home])
    label(hub, home.id, instrument="Astral")
    [result] = latest(hub, [home])
    assert (result["why"], result["standing"]["state"]) == ("metadata_corrected", "unqualified")


def test_a_large_site_is_not_scored_again_for_each_label(hub, east, monkeypatch):
    monkeypatch.setattr(qualification, "_LARGE_SITE", 30)
    for sample in east[:17]:
        labels_come(hub, [sample])
    assert [made.standing.evidence for made in recorded(hub, Kind.CALIBRATED)] == [4, 8, 16]


def test_under_manual_approval_a_step_waits_and_a_rejection_stands(hub, east):
    define(hub, DISEASE, approval="manual")
    labels_come(hub, east[:10])
    hub.proposals.reject(state(hub).proposal, "not yet", "tester")
    labels_come(hub, east[10:11])
    assert (state(hub).proposal, state(hub).standing.state) == (None, "unqualified")
    labels_come(hub, east[11:14])
    assert not recorded(hub, Kind.CALIBRATED)
    hub.proposals.approve(state(hub).proposal, view_of(hub.tasks.record("disease")), "ok", "tester")
    hub.settle()
    assert (state(hub).proposal, state(hub).standing.evidence) == (None, 14)


def test_a_blocked_refresh_stops_no_site_but_its_doubted_labels_do_not_count(hub, lab, east):
    west = lab.draw(30, "west")
    arrive(hub, [*map(swapped, west)])
    assert calls(hub, west)[1] <= 3
    assert refresh(hub).outcome == "blocked"
    labels_come(hub, east[:10])
    assert (state(hub).standing.state, state(hub, "west").calibration_id) == ("qualified", None)
    labels_come(hub, west)
    assert state(hub, "west").standing.state == "qualified"


def test_a_corrected_label_reaches_the_calibration(hub, east):
    labels_come(hub, east[:10])
    before = state(hub).calibration_id
    labels_come(hub, [swapped(east[0])])
    assert state(hub).calibration_id != before


@pytest.mark.parametrize("erase", [False, True])
def test_a_withdrawal_reaches_the_calibration(hub, east, erase):
    labels_come(hub, east[:8])
    before = state(hub).calibration_id
    report = hub.audit.withdraw([east[0].id], [], "asked", "tester", erase=erase)
    assert east[-1].id in {result.sample_id for result in report.results}
    hub.settle()
    assert state(hub).standing.lacking == 1
    assert east[0].id not in recorded(hub, Kind.CALIBRATED)[-1].samples
    assert before not in {r["provenance"]["calibration_id"] for r in latest(hub, east[1:])}
    checked = hub.audit.verify()
    assert checked.ok and bool(checked.not_replayable) == erase


def test_drifting_runs_lose_the_standing_from_there_on_and_labels_regain_it(home, lab):
    def elsewhere(n):
        return [described(sample, site="north") for sample in lab.draw(n, "after a repair")]

    with Hub(home) as hub:
        arrive(hub, unlabelled(sound := lab.draw(10)))
        kept = latest(hub, sound)
        arrive(hub, unlabelled(moved := elsewhere(30)))
        assert (state(hub, "north").standing.drift, calls(hub, moved)[1]) == ("runs", 0)
        assert {r["standing"]["state"] for r in latest(hub, moved)} == {"drifted"}
    with Hub(home) as hub:
        labels_come(hub, moved[:12])
        assert announced(hub, "north") == ["drifted", "qualified"]
        assert latest(hub, sound) == kept and calls(hub, moved[12:])[0] > 9
        assert refresh(hub).outcome == "promoted"
        hub.settle()
        assert announced(hub, "north") == ["drifted", "qualified"] and hub.audit.verify().ok


def test_its_own_earlier_pools_regain_it(hub, lab):
    arrive(hub, unlabelled(described(s, site="north") for s in lab.draw(20, "moved")))
    arrive(hub, [described(lab.pool("moved"), site="north") for _ in range(3)])
    assert announced(hub, "north") == ["drifted", "qualified"]


def test_wrong_calls_lose_the_standing_without_waiting_for_approval(hub, lab):
    define(hub, DISEASE, approval="manual")
    looking_well = lab.draw(12, case_share=0)
    arrive(hub, unlabelled(looking_well))
    labels_come(hub, map(swapped, looking_well))
    assert state(hub, "north").standing.drift == "errors"


def test_a_steady_site_keeps_its_standing(hub, lab):
    for _ in range(5):
        arrive(hub, unlabelled(batch := lab.draw(20)))
        labels_come(hub, batch)
    assert not recorded(hub, Kind.STANDING) and not recorded(hub, Kind.CALIBRATED)


def test_a_lift_stands_until_it_is_calibrated_by_hand(hub, east):
    labels_come(hub, east[:10])
    hub.sites.lift("disease", "East", "tester")
    labels_come(hub, east[10:20])
    assert (state(hub).lifted, state(hub).standing.state) == (True, "unqualified")
    hub.sites.calibrate("disease", "East", "labelled", "tester")
    labels_come(hub, east[20:])
    assert (state(hub).lifted, state(hub).standing.evidence) == (False, 40)


def test_runs_that_a_person_paired_serve_the_next_model_too(hub, lab, east):
    def anonymous(site):
        pools = [lab.pool(site, "unnamed") for _ in range(3)]
        return [replace(p, id=f"{site}{i}", metadata={"site": site}) for i, p in enumerate(pools)]

    here, there = anonymous("east"), anonymous("north")
    arrive(hub, here + there)
    names = {"samples": [s.id for s in here], "comparators": [s.id for s in there]}
    hub.sites.calibrate("disease", "east", "qc", "tester", **names)
    add(hub, lab.draw(10))
    assert refresh(hub).outcome == "promoted"
    assert (state(hub).standing.state, state(hub).standing.basis) == ("qualified", "qc")


def test_under_the_published_method_a_calibration_by_hand_corrects_the_reference(hub, east):
    define(hub, changed(DISEASE, name="paper", method="paper", top=10))
    hub.tasks.remove("disease", "one is enough", "tester")
    hub.settle()
    labels_come(hub, east[:10])
    assert state(hub).standing.state == "unqualified"
    made = hub.sites.calibrate("paper", "east", "labelled", "tester")
    assert state(hub).standing.state == "qualified"
    assert refresh(hub, "paper").outcome == "promoted"
    assert hub.tasks.record("paper").model.calibrations == {"east": made.calibration_id}
    hub.settle()
    assert state(hub).standing.state == "qualified" and hub.audit.verify().ok


def test_calibrating_a_site_takes_each_instrument_by_itself(hub, lab):
    for name in ("A", "B"):
        add(hub, [described(sample, instrument=name) for sample in lab.draw(4, "east")])
    made = hub.sites.calibrate("disease", "east", "labelled", "tester")
    assert [(s.instrument, s.evidence) for s in made.standings] == [("a", 4), ("b", 4)]
    hub.sites.lift("disease", "east", "tester", "b")
    assert [state(hub, "east", name).lifted for name in "AB"] == [False, True]
