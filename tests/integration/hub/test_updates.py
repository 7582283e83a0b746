import pytest

from adaptms.domain.errors import InputError
from adaptms_services.hub import Hub
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    eventually,
    label,
    refresh,
    results,
    swapped,
)


def grow(hub, lab):
    add(hub, lab.draw(6))
    return refresh(hub)


def test_only_a_changed_reference_gives_a_new_version(hub, lab, reference):
    add(hub, lab.draw(2, labelled=False))
    label(hub, reference[0].id, freezer="B")
    assert refresh(hub).outcome == "unchanged"
    assert grow(hub, lab).model_version == 2


def test_a_schedule_waits_for_new_labels_but_not_with_a_correction(hub, lab, reference):
    define(hub, DISEASE, min_new_labels=5)
    add(hub, lab.draw(4))
    assert hub.models._refresher.refresh("disease", "tester", scheduled=True).outcome == "unchanged"
    label(hub, reference[0].id, diagnosis=None)
    assert hub.models._refresher.refresh("disease", "tester", scheduled=True).outcome == "promoted"


def test_swapped_labels_are_blocked_named_and_pass_once_mended(hub, lab, reference):
    batch = lab.draw(20)
    add(hub, map(swapped, batch))
    report = refresh(hub)
    assert (report.outcome, report.model_version) == ("blocked", 1)
    assert len({s.sample_id for s in report.suspects} & {s.id for s in batch}) >= 10
    assert "blocked" in refresh(hub).reason
    add(hub, batch)
    assert refresh(hub).outcome == "promoted"


def test_manual_approval(hub, lab, reference):
    define(hub, DISEASE, approval="manual")
    report = grow(hub, lab)
    assert (report.outcome, report.model_version) == ("proposed", 1)
    assert hub.models.promote("disease", "2", "looks right", "ana").model_version == 2
    made = hub.tasks.record("disease").decisions[-1]
    assert (made.actor, made.reason) == ("ana", "looks right")


def test_a_rollback_issues_new_results_and_holds_until_lifted(home, lab):
    with Hub(home) as hub:
        define(hub, DISEASE)
        add(hub, samples := lab.draw(30))
        refresh(hub), grow(hub, lab), grow(hub, lab)
        assert hub.models.rollback("disease", None, "doubt", "ana").model_version == 2
        hub.wait()
        assert hub.models.rollback("disease", None, "more", "ana").model_version == 1
        with pytest.raises(InputError, match="no earlier model"):
            hub.models.rollback("disease", None, "again", "ana")
        history = results(hub, samples[0].id, superseded=True)
        assert [r["provenance"]["model_version"] for r in history] == [1, 2, 3, 2, 1]
        assert len({r["result_id"] for r in history}) == 5
    with Hub(home) as hub:
        report = grow(hub, lab)
        assert (report.outcome, report.model_version) == ("proposed", 1)
        hub.models.lift_hold("disease", "cleared", "ana")
        assert refresh(hub).model_version == 4


def test_a_serving_hub_refreshes_by_itself_and_at_start_up(home, lab):
    def version():
        model = hub.tasks.record("disease").model
        return model.version if model else 0

    with Hub(home) as hub:
        add(hub, lab.draw(20))
        define(hub, DISEASE)
        hub.settle()
        add(hub, lab.draw(6))
    with Hub(home, serving=True) as hub:
        eventually(lambda: version() == 2)
        define(hub, DISEASE, every_seconds=0.2)
        add(hub, lab.draw(6))
        eventually(lambda: version() == 3)
        define(hub, changed(DISEASE, name="second"))
        eventually(lambda: len(results(hub, task="second")) == 32)


def test_a_removed_task_keeps_its_results_and_scores_no_more(hub, lab, reference):
    hub.tasks.remove("disease", "done", "ana")
    add(hub, lab.draw(2))
    assert len(results(hub)) == 40


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"label": "diagnose"}, 'no sample has a column "diagnose".*"diagnosis"'),
        ({"match": ["height"]}, '"height"'),
        ({"classifier": "oracle"}, "oracle"),
        ({"name": "b", "after": {"task": "disease", "call": "ill"}}, "never calls"),
    ],
)
def test_a_task_that_cannot_work_is_refused(hub, lab, fields, cause):
    add(hub, lab.draw(2))
    define(hub, DISEASE)
    with pytest.raises(InputError, match=cause):
        define(hub, changed(DISEASE, **fields))
