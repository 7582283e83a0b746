import json
import re
import zipfile

import pytest

from adaptms.domain.state import Stated
from adaptms_services.hub import Hub
from tests.integration.control.conftest import edit, patients
from tests.integration.hub.steps import add, label, results
from tests.unit.reports.test_tables import read_csv


def fhir_status(api, sample):
    bundle = api("/export", format="fhir", sample=sample.id)
    [status] = {entry["resource"]["status"] for entry in bundle["entry"]}
    return status


def announced(hub):
    found = hub.streams.messages("events", hub.streams.seqs("events", 0))
    return [e for _, text in found if "state" in (e := json.loads(text))["body"]]


def test_without_the_setting_a_result_is_final_and_as_recorded(hub, lab, api):
    [sample] = patients(hub, lab, 1)
    [result] = api("/results", sample=sample.id)["items"]
    assert result == results(hub, sample.id)[0] and result["state"] == "final"
    assert fhir_status(api, sample) == "final" and api("/releases")["total"] == 0
    assert "no release" in api("/releases", {"results": [result["result_id"]]}, 409)["error"]


def test_a_released_result_stands_until_it_is_amended(hub, lab, api, admin):
    edit(hub, release="manual")
    sample, other = patients(hub, lab, 2)
    assert api("/releases")["total"] == 2 and fhir_status(api, sample) == "preliminary"
    [first] = api("/results", sample=sample.id)["items"]
    body, ana = {"results": [first["result_id"]]}, admin.colleague("releaser")
    api("/releases", body, 403, who=admin.colleague("submitter"))
    assert api("/releases", body, who=ana)[0]["state"] == "released"
    assert api("/releases", body, 409)["code"] == "conflict"
    stale, then = api("/releases")["items"][0]["result_id"], hub.audit.search(limit=1).items[0].at

    edit(hub, {"label": "inverted"})
    assert "since you looked" in api("/releases", {"results": [stale]}, 409)["error"]
    [stands] = api("/results", sample=sample.id)["items"]
    assert stands["state"] == "released" and stands["released_by"] == "a releaser"
    assert {k: v for k, v in stands.items() if v != first[k]}.keys() <= Stated.model_fields.keys()
    newer = api(f"/results/{stands['newer_result']}")
    assert (newer["state"], newer["status"]) == ("preliminary", "called")
    assert newer["call"] != first["call"] and fhir_status(api, sample) == "final"
    [row] = read_csv(admin.http.get("/api/export", params={"sample": sample.id}).content)
    assert (row["result_id"], row["state"]) == (first["result_id"], "released")
    for path, query in (("/api/report", "sample"), ("/sample", "id")):
        assert f"{first['call']} " in (text := admin.open(path, **{query: sample.id}).text)
        assert "Released by a releaser" in text
    [visit] = api("/history/subject", id=sample.subject)["tasks"][0]["visits"]
    assert visit["result_id"] == first["result_id"]
    assert [r["sample_id"] for r in api("/changes")["items"]] == [sample.id]  # not `other`
    assert "amend it" in api("/releases", {"results": [newer["result_id"]]}, 409)["error"]

    amend = f"/results/{newer['result_id']}/amend"
    api(amend, {"reason": " "}, 422)
    api(amend, {"reason": "a better model"}, who=ana)
    api(amend, {"reason": "again"}, 409)
    [amended] = api("/results", sample=sample.id)["items"]
    assert (amended["call"], amended["state_reason"]) == (newer["call"], "a better model")
    assert fhir_status(api, sample) == "amended" and api("/changes")["total"] == 0
    assert api(f"/results/{first['result_id']}")["state"] == "superseded"
    assert api("/results", sample=sample.id, as_of=then)["items"] == [
        stands | {"newer_result": None}
    ]
    assert [(e["kind"], e["actor"]) for e in announced(hub)] == [
        ("released", "a releaser"), ("amended", "a releaser"),
    ]  # fmt: skip
    assert {r["state"] for r in results(hub, sample.id, superseded=True)} == {"preliminary"}
    assert api("/results", sample=other.id)["items"][0]["state"] == "preliminary"
    stands = hub.audit.query("SELECT seq FROM results WHERE stands ORDER BY seq").rows
    assert [seq for (seq,) in stands] == hub.results.choose() and hub.audit.verify().ok


def test_the_sender_cannot_be_the_second_person(hub, lab, api, admin):
    edit(hub, release="second_person")
    ana = admin.colleague("releaser")
    hub.samples.add([next(lab.arrivals(1))], "A Releaser")
    patients(hub, lab, 1)
    own, other = api("/releases", who=ana)["items"]
    assert "someone else" in own["objection"] and other["objection"] is None
    done = api("/releases", {"results": [own["result_id"], other["result_id"]]}, who=ana)
    assert [one["state"] for one in done] == ["preliminary", "released"]


def test_a_corrected_subject_holds_a_released_result(hub, lab, api):
    edit(hub, release="manual")
    [sample] = patients(hub, lab, 1)
    api("/releases", {"results": [api("/releases")["items"][0]["result_id"]]})
    for subject, state in (("another", "on_hold"), (sample.subject, "released"), ("x", "on_hold")):
        label(hub, sample.id, subject=subject)
        hub.settle()
        assert api("/results", sample=sample.id)["items"][0]["state"] == state
        assert announced(hub)[-1]["body"]["state"] == state
    [waiting] = api("/releases")["items"]
    assert waiting["amends"] and fhir_status(api, sample) == "preliminary"
    api(f"/results/{waiting['result_id']}/amend", {"reason": "the wrong subject"})
    hub.settle()
    assert fhir_status(api, sample) == "amended" and len(announced(hub)) == 5


def test_a_failed_pool_holds_final_and_released_results_alike(hub, lab, api):
    def states():
        hub.settle()
        return [api("/results", sample=s.id)["items"][0]["state"] for s in (final, early, waiting)]

    for _ in range(6):
        add(hub, [lab.pool()])
    [final] = patients(hub, lab, 1)
    edit(hub, release="manual")
    early, waiting = patients(hub, lab, 2)
    first, second = api("/releases")["items"]
    assert first["awaits_pool"]
    api("/releases", {"results": [first["result_id"]]})
    add(hub, [lab.fail(lab.pool())])
    assert states() == ["on_hold"] * 3 and fhir_status(api, early) == "preliminary"
    assert "on hold" in api("/releases", {"results": [second["result_id"]]}, 409)["error"]
    [late] = patients(hub, lab, 1)
    assert results(hub, late.id)[0]["state"] == "on_hold"  # as it was issued

    add(hub, [lab.pool()])
    hub.settle()
    api(f"/qc/holds/{api('/qc/holds')[0]['hold_id']}/clear", {"reason": "a bad vial"})
    assert states() == ["final", "released", "preliminary"]
    assert [e["body"]["state"] for e in announced(hub)] == [
        "released", *["on_hold"] * 3, "final", "released", "preliminary", "preliminary",
    ]  # fmt: skip
    assert not api("/releases")["items"][0]["awaits_pool"]


def test_a_release_outlasts_the_setting_a_restart_and_no_erasure(home, lab):
    with Hub(home) as hub:
        edit(hub, release="manual")
        kept, gone = patients(hub, lab, 2)
        edit(hub, {"top": 8})  # so that the released is neither the first nor the latest
        hub.releases.release([w.result_id for w in hub.releases.waiting("ana").items], "", "ana")
        edit(hub, {"label": "inverted"}, release="automatic")
        hub.audit.withdraw([gone.id], [], "asked", "ana", erase=True)
        before = list(hub.results.present(hub.results.choose())), hub.reviews.page()
    with Hub(home) as hub:
        assert (list(hub.results.present(hub.results.choose())), hub.reviews.page()) == before
        [result] = hub.results.present(hub.results.choose([kept.id]))
        assert (result.parsed().state, result.parsed().provenance.model_version) == ("released", 2)
        assert [review.sample_id for review in hub.reviews.page().items] == [kept.id]


def test_the_commands(adaptms, home, lab):
    assert "preliminary until" in adaptms("task edit disease --release manual").out
    with Hub(home) as hub:
        first, *others = patients(hub, lab, 4)
    assert (
        len(adaptms("release --json").rows) == adaptms("status --json").rows[0]["to_release"] == 4
    )
    assert "preliminary" in adaptms("results --sample", first.id).out
    assert "Released: 1." in adaptms("release", first.id).out
    adaptms("release", first.id, code=1)
    assert {row["sample_id"] for row in adaptms("release --all --json").rows} == {
        s.id for s in others
    }
    assert "no released result with a newer" in adaptms("amend --reason x", first.id, code=1).err
    adaptms("task edit disease --label inverted")
    assert re.search("called (.*) is now called (?!\\1)", adaptms("amend --reason x", first.id).out)
    assert "amended" in adaptms("history", first.id).out
    adaptms("bundle b.zip --sample", first.id), adaptms("verify b.zip")
    with zipfile.ZipFile("b.zip") as bundle:
        kinds = {entry["kind"] for entry in json.loads(bundle.read("manifest.json"))["entries"]}
    assert kinds >= {"released", "amended"}


def test_the_console(hub, lab, admin):
    admin.press("/tasks/disease/edit?release=manual", "Save")
    admin.open("/tasks/disease/edit", 400, release="never")
    first, *_ = patients(hub, lab, 3)
    assert "Preliminary" in admin.open("/samples").text and "to release" in admin.open("/").text
    assert "nobody has released it" in admin.open("/api/report", sample=first.id).text
    assert not admin.colleague("submitter").open("/audit/release").ticks
    ticked = admin.open("/audit/release").ticks
    assert (
        len(ticked) == 3
        and "No result is waiting" in admin.press("/audit/release", "Release", result=ticked).text
    )
    edit(hub, {"label": "inverted"})
    page = admin.open("/sample", id=first.id)
    admin.press(page, "Amend", 422, reason=" ")
    assert ": it was wrong." in admin.press(page, "Amend", reason="it was wrong").text


@pytest.mark.parametrize("ids", [[], ["none"], ["\x00" * 3]])
def test_what_is_no_result_is_refused(admin, ids):
    assert admin.http.post("/api/releases", json={"results": ids}).status_code in (404, 422)
