import re

from adaptms_services.hub import Hub
from tests.integration.control.conftest import TASK, edit, patients
from tests.integration.hub.steps import add, changed, define, label, refresh, results


def calls(hub, task="disease"):
    return {r["sample_id"]: (r["status"], r["call"]) for r in results(hub, task=task)}


def approve(api, hub, proposal):
    """Checks that what happens is what the preview said."""
    before, seen = calls(hub, proposal["task"]), api(f"/proposals/{proposal['id']}")
    api(f"/proposals/{proposal['id']}/approve", {"view": seen["view"], "reason": "checked"})
    after = calls(hub, proposal["task"])
    said = {c["sample_id"]: (c["after"]["status"], c["after"]["call"]) for c in seen["calls"]}
    pairs = ((name, before.get(name, ("", "")), now) for name, now in after.items())
    assert said == {n: now for n, was, now in pairs if was != now and "called" in (was[0], now[0])}
    return seen


def test_the_first_model_waits(hub, lab, api):
    define(hub, changed(TASK, name="second"), approval="manual")
    hub.settle()
    patients(hub, lab, 2)
    [proposal] = api("/proposals")
    assert proposal["kind"] == "first_model" and not calls(hub, "second")
    assert refresh(hub, "second").outcome == "unchanged" and api("/proposals") == [proposal]
    api(f"/proposals/{proposal['id']}/approve", {"view": 0}, 422)
    seen = approve(api, hub, proposal)
    assert seen["features"] and seen["counts"]["newly_called"]
    again = api(f"/proposals/{proposal['id']}/reject", {"reason": "no"}, 409)
    assert "was approved by" in again["error"] and hub.audit.verify().ok


def test_a_calibration_and_its_lifting_wait(hub, lab, api, admin):
    edit(hub, approval="manual")
    add(hub, lab.draw(12, "east") + lab.draw(12, "west"))
    before, path = calls(hub), "/tasks/disease/calibrations"
    east, west = (api(path, {"site": site})["proposal"] for site in ("east", "west"))
    assert calls(hub) == before and api("/tasks/disease")["calibrated_sites"] == []
    stale = api(f"/proposals/{west}")["view"]
    assert approve(api, hub, {"id": east, "task": "disease"})["samples"] == 12
    refused = api(f"/proposals/{west}/approve", {"view": stale, "reason": "seen before"}, 409)
    assert "since that preview" in refused["error"]
    assert api(path, {"site": "west"})["proposal"] != west
    assert "overtaken" in api(f"/proposals/{west}", status=409)["error"]

    lifting = admin.http.delete(f"/api{path}", params={"site": "east"}).json()["proposal"]
    assert api("/tasks/disease")["calibrated_sites"] == ["east"]
    approve(api, hub, {"id": lifting, "task": "disease"})
    assert api("/tasks/disease")["calibrated_sites"] == []


def test_an_erasure_reaches_a_proposed_calibration(hub, lab, api):
    edit(hub, approval="manual")
    add(hub, there := lab.draw(12, "east"))
    made = api("/tasks/disease/calibrations", {"site": "east"})
    hub.audit.withdraw([there[0].id], [], "asked", "ana", erase=True)
    assert api("/proposals") == [] and hub._store.tasks.artifact_seq(made["calibration_id"]) is None


def test_a_definition_waits_and_its_rejection_brings_back_the_old(hub, api):
    edit(hub, approval="manual")
    before = calls(hub)
    edit(hub, {"label": "inverted"})
    [proposal] = api("/proposals")
    seen = api(f"/proposals/{proposal['id']}")
    assert calls(hub) == before and seen["calls"][0]["change"] == "reversed"
    assert [(d["field"], d["after"]) for d in seen["definition"]] == [("label", "inverted")]
    assert "give a reason" in api("/tasks/disease/promote", {"version": 2}, 400)["error"]
    assert "name the version" in api("/tasks/disease/promote", {"reason": "x"}, 400)["error"]
    api(f"/proposals/{proposal['id']}/reject", {"reason": "the wrong column"})
    hub.settle()
    assert api("/tasks/disease")["task"]["label"] == "diagnosis" and api("/proposals") == []
    assert [m["status"] for m in api("/tasks/disease/models")] == ["in_use", "rejected"]
    assert refresh(hub).outcome == "unchanged" and calls(hub) == before


def test_nothing_unnamed_changes(adaptms):
    def shown():
        [found] = adaptms("task show disease --json").rows
        return found["task"] | found["policy"]

    start = shown()
    adaptms(
        "task edit disease --approval manual --release second_person --match age --cron",
        "0 2 * * *",
    )
    adaptms("task edit disease --every 10m --unset match")
    controlled = {"approval": "manual", "release": "second_person"}
    assert shown() == start | controlled | {"every_seconds": 600}
    adaptms("task edit disease --unset label", code=1)
    adaptms("task edit disease --unset nothing", code=1)

    again = "task add disease --label diagnosis --class control --class case --method paper"
    out = adaptms(again).out
    assert re.search(r"top +10 +-", out) and re.search(r"every_seconds +600 +3600", out)
    adaptms("task remove disease")
    adaptms(again)
    assert shown().items() >= controlled.items()
    assert adaptms("task show disease --json").rows[0]["model_version"] == 1
    assert "LOOSENS CONTROL" in adaptms("task edit disease --release manual").out


def test_the_commands(adaptms):
    adaptms("task edit disease --approval manual --label inverted")
    [proposal] = adaptms("proposals --json").rows
    unseen = adaptms(f"proposals approve {proposal['id']} --reason right", code=1)
    assert "reversed" in unseen.out and "features" in unseen.out
    command = adaptms("proposals show", proposal["id"]).out.partition("To approve: adaptms ")[2]
    assert "Approved" in adaptms(command).out and adaptms("proposals --json").rows == []
    assert "was approved" in adaptms(command, code=1).err
    adaptms("rollback", code=1)
    assert "reversed" in adaptms("promote disease 1 --reason better").out


def test_the_console(hub, admin):
    edit(hub, {"label": "inverted"}, approval="manual")
    [path] = [a for a in admin.open("/audit/proposals").all("a", "href") if "proposals/" in a]
    assert path in admin.open("/tasks/disease").all("a", "href")
    assert not admin.colleague("releaser").open(path).all("input", "name")
    page = admin.open(path)
    assert "Label diagnosis inverted" in page.text and "Reversed" in page.text
    admin.press(page, "Approve", 409, view=0, reason="from an old page")
    assert "Version 2" in admin.press(page, "Approve", reason="right").text
    admin.press(page, "Reject", 409, reason="too late")


def test_a_label_of_no_class_is_shown(adaptms, home, lab):
    from tests.integration.console.visitor import Visitor

    with Hub(home) as hub:
        for sample in patients(hub, lab, 2):
            label(hub, sample.id, diagnosis="Alzheimer")
        assert '"Alzheimer" (2 samples)' in Visitor.of(hub).open("/tasks/disease").text
    assert "Alzheimer 2" in adaptms("status").out
