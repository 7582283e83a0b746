"""Rules that span several parts, each through the API of a whole hub."""

import json

import httpx
import pytest

from adaptms.domain.sample import SampleEvent
from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from adaptms_services.ingest.events import format_event
from adaptms_services.web.app import create_app
from adaptms_services.web.in_process import InProcess
from tests.integration.hub.steps import DISEASE, described, swapped


class Api:
    def __init__(self, hub):
        app = create_app(hub)
        headers = {"Authorization": f"Bearer {app.state.access.home_token}"}
        self.hub = hub
        self.http = httpx.Client(
            transport=InProcess(app), base_url="http://localhost", headers=headers
        )

    def __call__(self, method, path, body=None, **query):
        response = self.http.request(method, f"/api/{path}", json=body, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def lines(self, lines):
        headers = {"Content-Type": "application/x-ndjson"}
        return self.http.post("/api/events", content=b"\n".join(lines), headers=headers).json()

    def send(self, samples):
        events = (SampleEvent(s.id, s.measurement, s.metadata) for s in samples)
        assert self.lines(map(format_event, events))["refused"] == []

    def label(self, sample, **metadata):
        self("POST", "events", {"sample_id": sample.id, "metadata": metadata})

    def define(self, **fields):
        return self("POST", "tasks", {"task": DISEASE.model_dump(mode="json") | fields})

    def refresh(self):
        report = self("POST", "tasks/disease/refresh")
        self.hub.wait()
        return report

    def results(self, **query):
        self.hub.wait()
        return self("GET", "results", limit=1000, **query)["items"]


@pytest.fixture
def lab():
    return Lab(seed=1, proteins=300, effect=2.5, sites={"north": 0.5})


@pytest.fixture
def members(lab):
    return lab.draw(60)


@pytest.fixture
def api(tmp_path, members):
    with Hub(tmp_path / "home") as hub:
        api = Api(hub)
        api.send(members)
        api.define()
        api.refresh()
        yield api
        api.http.close()


def test_a_blocked_sheet_stays_blocked_under_honest_ones_and_is_listed_whole(api, lab):
    api.send(map(swapped, sheet := lab.draw(10)))
    assert api.refresh()["outcome"] == "blocked"
    api.send(lab.draw(80))
    report = api.refresh()
    assert (report["outcome"], report["model_version"]) == ("blocked", 1)
    assert {suspect["sample_id"] for suspect in report["suspects"]} == {s.id for s in sheet}
    api.send(sheet)
    assert api.refresh()["outcome"] == "promoted"
    decision = api("GET", "tasks/disease")["last_decision"]
    assert (decision["actor"], decision["requested_by"]) == ("gate", api.hub.tokens.owner.name)


def test_no_respelling_of_a_task_gets_past_the_gate_or_restarts_live_accuracy(api, lab):
    api.send(lab.draw(12))
    api.send(map(swapped, lab.draw(20)))
    assert api.refresh()["outcome"] == "blocked"
    for classes, removed in [(["Control", "case "], False), (["case", "control"], True)]:
        if removed:
            api("DELETE", "tasks/disease")
        api.define(classes=classes)
        report = api.refresh()
        assert (report["outcome"], report["model_version"]) == ("blocked", 1)
        assert api("GET", "tasks/disease/monitor")["live"]["overall"]["n"] == 32


def test_a_model_is_judged_on_its_own_question(api, lab):
    api.send(described(s, grade=s.metadata["sex"]) for s in lab.draw(8))
    api.hub.wait()
    before = api("GET", "tasks/disease/monitor")["live"]["overall"]
    assert api.define(label="grade", classes=["control", "case"])["lacks"]
    assert api("GET", "tasks/disease/monitor")["live"]["overall"] == before
    assert before["n"] == 8


def test_a_removed_tasks_model_does_not_answer_another_question(api, lab):
    api("DELETE", "tasks/disease")
    assert api.define(classes=["mild", "severe"])["model_id"] is None
    api.send(new := lab.draw(1, labelled=False))
    assert api.results(sample=new[0].id) == []


def test_a_result_is_marked_as_changed_exactly_if_it_is_up_for_review(api, lab):
    api.send(map(swapped, lab.draw(60)))
    api.refresh()
    api("POST", "tasks/disease/promote")
    api.hub.wait()
    api("POST", "tasks/disease/rollback")
    marked = {r["result_id"] for r in api.results(all=True) if r["call_changed"]}
    logged = api("GET", "ledger", kind="call_changed", limit=1000)["items"]
    assert marked == {entry["body"]["result_id"] for entry in logged} != set()


def test_only_an_admins_act_withdraws(api, members):
    gone, other = members[:2]
    api("POST", "withdraw", {"subjects": [gone.subject]})
    model_id = api("GET", "tasks/disease")["model_id"]
    api.label(other, subject=gone.subject)
    api.hub.settle()
    assert api("GET", "history/sample", id=other.id)["withdrawn"]
    api.label(other, subject=other.subject)
    assert not api("GET", "history/sample", id=other.id)["withdrawn"]
    report = api.refresh()
    assert (report["outcome"], report["model_id"]) == ("unchanged", model_id)


def test_a_bad_file_note_refuses_its_event_alone_and_a_good_one_is_a_claim(api, lab):
    notes = [{"name": ["a", "b"]}, {"size": 10**30}, {"name": "run.tsv", "sha256": "ab"}]
    samples = lab.draw(3, labelled=False)
    events = (json.loads(format_event(SampleEvent(s.id, s.measurement))) for s in samples)
    lines = [json.dumps(e | {"file": note}).encode() for e, note in zip(events, notes, strict=True)]
    receipt = api.lines(lines)
    assert (receipt["accepted"], [row["line"] for row in receipt["refused"]]) == (1, [1, 2])
    source = api.results(sample=samples[2].id)[0]["provenance"]["source"]
    assert (source["sha256"], source["claimed"]) == ("ab", ["name", "sha256"])
    assert api("POST", "withdraw", {"samples": [samples[2].id]})["source_files"] == ["run.tsv"]


def test_a_model_that_is_built_again_keeps_its_date(api, members):
    [first] = api("GET", "tasks/disease/models")
    for diagnosis in (None, members[0].metadata["diagnosis"]):
        api.label(members[0], diagnosis=diagnosis)
        report = api.refresh()
    assert report["model_id"] == first["model_id"]
    assert api("GET", "tasks/disease/models/1")["built_at"] == first["built_at"]


def test_a_version_that_was_rolled_back_from_waits_for_new_data(api, lab):
    api.send(lab.draw(6))
    assert api.refresh()["model_version"] == 2
    api("POST", "tasks/disease/rollback")
    api("POST", "tasks/disease/lift-hold")
    assert api.refresh()["model_version"] == 1
    api.send(lab.draw(6))
    assert api.refresh()["model_version"] == 3


def test_every_operation_says_what_it_answers_with(api):
    document = api.http.get("/openapi.json").json()
    free_form = {"/openapi.json", "/asyncapi.json"}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            [*contents] = operation["responses"]["200"].get("content", {}).values()
            schemas = [content["schema"].get("items", content["schema"]) for content in contents]
            named = all({"$ref", "anyOf"} & s.keys() or s["type"] == "string" for s in schemas)
            assert (named and schemas) or path in free_form, path
    references = {part.partition('"')[0] for part in json.dumps(document).split("/schemas/")[1:]}
    assert references <= document["components"]["schemas"].keys()
