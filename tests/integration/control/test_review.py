import random
from types import SimpleNamespace

from adaptms.domain.change import CHANGES
from adaptms.domain.events import CallChanged, ChangeAcknowledged, ResultIssued
from adaptms.domain.rules.changes import Said, changes_call
from adaptms.store.reviews import Reviews
from adaptms_services.hub import Hub
from tests.integration.control.conftest import edit, patients
from tests.integration.hub.steps import add, label


def test_one_item_for_each_sample_which_closes_if_the_call_returns(hub, lab, api):
    samples = patients(hub, lab)
    called = {r["sample_id"] for r in api("/results")["items"][-6:] if r["status"] == "called"}
    edit(hub, {"label": "inverted"})
    found = api("/changes")
    assert {item["sample_id"] for item in found["items"]} == called and len(called) > 3
    assert found["total"] == found["counts"]["reversed"] == len(called)
    [summary, _] = api("/promotions")
    assert summary["rescored"] == 46 and summary["changes"]["reversed"] > len(called)

    seen, known, *_ = found["items"]
    api(f"/changes/{seen['seq']}/acknowledge", {})
    [sample] = [s for s in samples if s.id == known["sample_id"]]
    add(hub, [visit := lab.revisit(sample, labelled=False)])
    label(hub, visit.id, inverted="case")
    assert api("/changes")["total"] == len(called) - 2
    assert api("/changes", sample=seen["sample_id"], acknowledged=True)["total"] == 1

    hub.models.rollback("disease", "1", "wrong", "ana")
    hub.wait()
    again = [item for item in api("/changes")["items"] if item["sample_id"] != visit.id]
    assert [(i["sample_id"], i["before"]) for i in again] == [(seen["sample_id"], seen["now"])]


def test_an_item_returns_when_the_diagnosis_turns_out_to_be_another_subjects(hub, lab, api):
    patients(hub, lab)
    edit(hub, {"label": "inverted"})
    before = api("/changes")["items"]
    subject = hub.samples.get(before[0]["sample_id"]).metadata["subject"]
    label(hub, "not-yet-run", subject=subject, inverted="case")
    assert api("/changes")["items"] == before[1:]
    label(hub, "not-yet-run", subject="somebody else")
    assert api("/changes")["items"] == before


def test_reversals_come_first_across_pages(adaptms, home, lab):
    with Hub(home) as hub:
        patients(hub, lab, 8)
        edit(hub, {"label": "inverted"})
        for review in hub.reviews.page(change="reversed").items[:3]:
            label(hub, review.sample_id, fluid="urine")
        for sample_id in hub.samples.ids()[:40]:
            label(hub, sample_id, fluid="csf")
        edit(hub, {"where": {"fluid": "csf"}})
        whole, paged, cursor = hub.reviews.page(), [], None
        while not paged or cursor:
            page = hub.reviews.page(cursor, 2)
            paged, cursor = paged + page.items, page.next
    kinds = [review.change for review in whole.items]
    assert (
        paged == whole.items
        and kinds == sorted(kinds, key=CHANGES.index)
        and whole.counts["taken_back"] == 3
    )
    assert f"In all {whole.total}: " in adaptms("changes").out
    assert len(adaptms("changes acknowledge --all --change taken_back --json").rows) == 3
    assert {row["change"] for row in adaptms("changes --json").rows} == {"reversed"}
    assert "promoted by gate" in adaptms("changes summary").out


def test_a_weakened_call_waits_only_if_it_was_released(hub, lab, api):
    patients(hub, lab)
    edit(hub, release="manual")
    [sample] = [r for r in api("/results")["items"][-6:] if r["status"] == "called"][:1]
    api("/releases", {"results": [sample["result_id"]]})
    edit(hub, {"alpha": 0.001})  # too few subjects to rule out any class
    found, weakened = api("/changes"), api("/changes", change="weakened")["total"]
    assert [(i["sample_id"], i["change"]) for i in found["items"]] == [
        (sample["sample_id"], "weakened")
    ]
    assert found["aside"] == weakened - 1 > 0


def test_whatever_the_course_a_call_that_no_longer_holds_is_open():
    """Against the rule told plainly: a person holds the last call that needed no review."""
    rng = random.Random(0)
    outcomes = [Said(s, c) for s in ("called", "uncertain") for c in "AB"] + [Said("no_call", None)]
    for _ in range(300):
        results = SimpleNamespace(first=lambda *_: None)
        reviews, previous, held = Reviews(None, None, results), None, None
        for seq in range(1, 30, 2):
            now = rng.choice(outcomes)
            about = {"task_name": "t", "sample_id": "s", "result_id": str(seq), **now._asdict()}
            about["why"] = "promoted"
            results.latest = lambda *_, now=now: now
            changed = previous and changes_call(previous, reviews.baseline("t", "s"), now)
            reviews.apply(ResultIssued.model_construct(seq=seq, **about))
            if changed:
                before = {"previous_status": previous.status, "previous_call": previous.call}
                reviews.apply(CallChanged.model_construct(seq=seq + 1, **about, **before))
            previous, found = now, reviews.open()
            if held and held != now:
                [item] = found
                assert (item.before, item.after) == (held, now)
                assert now.status != "called" or reviews.change(item.seq).after == now
            elif held:
                assert not found
            if found and rng.random() < 0.3:
                seen = {"task_name": "t", "sample_id": "s", "change_seq": found[0].seq, "note": ""}
                reviews.apply(ChangeAcknowledged(**seen))
                found = reviews.open()
                assert not found
            if not found:
                held = now if now.status == "called" else None
