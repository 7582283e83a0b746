import json
import re
from itertools import islice

import pytest
from prometheus_client.parser import text_string_to_metric_families

from adaptms.simulation.files import as_event, write_matrix
from adaptms_services.ingest import lines
from adaptms_services.ingest.events import MAX_EVENT_BYTES
from adaptms_services.web import uploads
from tests.integration.hub.steps import eventually

LINES = {"Content-Type": "application/x-ndjson"}


def post(client, lab, n=1):
    samples = lab.draw(n, labelled=False)
    for sample in samples:
        assert client.post("/api/events", json=as_event(sample)).json()["measurement"] == "new"
    return [sample.id for sample in samples]


def walk(client, path, **query):
    page = client.get(path, params=query).json()
    following = page["next"] and walk(client, path, **query | {"cursor": page["next"]})
    return page["items"] + (following or [])


def data_of(feed):
    return (json.loads(line[5:]) for line in feed.iter_lines() if line.startswith("data:"))


@pytest.mark.parametrize("path", ["/api/results", "/api/samples", "/api/ledger"])
def test_pages_add_up_to_the_whole(server, owner, path):
    server.hub.wait()
    whole = owner.get(path, params={"limit": 1000}).json()
    assert whole["next"] is None and len(whole["items"]) >= 30
    assert walk(owner, path, limit=10) == whole["items"]


def test_results_are_the_recorded_bytes(server, owner):
    results = server.hub.results
    server.hub.wait()
    recorded = [found.json for found in results.read(results.choose(superseded=True))]
    standing = results.choose()
    assert owner.get("/api/results.jsonl").content.splitlines() == [
        r.json for r in results.read(standing)
    ]
    served = owner.get("/api/results.jsonl?all=true").content
    assert served.replace(b'"superseded"', b'"final"').splitlines() == recorded
    assert served.count(b'"superseded"') == len(recorded) - len(standing) > 0
    first = json.loads(served.splitlines()[0])
    assert owner.get(f"/api/results/{first['result_id']}").json() == first
    cohort = owner.get(f"/api/results/{first['result_id']}/cohort").json()["samples"]
    assert cohort and first["sample_id"] not in cohort


def test_the_feed_is_live_and_resumes_without_gap_or_repeat(server, owner, lab):
    server.hub.wait()
    with owner.stream("GET", "/api/feed") as feed:
        sent = post(owner, lab)
        seen = next(data_of(feed))
    sent += post(owner, lab, 3)
    with owner.stream("GET", "/api/feed", headers={"Last-Event-ID": str(seen["seq"])}) as feed:
        later = list(islice(data_of(feed), 3))
    assert [result["sample_id"] for result in (seen, *later)] == sent
    eventually(lambda: "adaptms_feeds 0.0" in owner.get("/metrics").text)


def test_a_bad_line_is_named_and_stops_no_other(server, owner, lab):
    first, last = (json.dumps(as_event(s)) for s in lab.draw(2, labelled=False))
    body = "\r\n".join([first, "{oops", "", '{"sample_id": "F1", "metadata": {"a": 1}}', last])
    answer = owner.post("/api/events", content=body, headers=LINES).json()
    assert answer["accepted"] == 2
    assert [(r["line"], r["error"][:9]) for r in answer["refused"]] == [
        (2, "malformed"),
        (4, "sample_id"),
    ]
    assert owner.get("/api/status").json()["refused"][0]["name"] == "event on line 4"


def test_an_overlong_line_is_one_refusal(tmp_path):
    (tmp_path / "lines").write_bytes(b"a\n" + b"x" * 3 * MAX_EVENT_BYTES + b"\nb")
    with (tmp_path / "lines").open("rb") as file:
        sizes = [(number, len(line)) for number, line in lines._lines(file)]
    assert sizes == [(1, 1), (2, MAX_EVENT_BYTES + 2), (3, 1)]


def test_a_flood_is_asked_to_come_back(server, owner, lab, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BACKLOG", 0)
    head = server.hub.audit.head()
    for path in ("/api/events", "/api/files", "/api/score"):
        refusal = owner.post(path, json=as_event(lab.draw(1)[0]))
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "5")
    assert server.hub.audit.search(kinds=["measurement"]).items[0].seq <= head.seq


def test_an_upload_s_name_is_only_text(server, owner, lab, tmp_path):
    samples, name = lab.draw(2, labelled=False), "../../<b>é.tsv"
    matrix = write_matrix(samples, tmp_path / "m.tsv").read_bytes()
    files = [("files", (name, matrix)), ("files", ("cut.tsv", matrix[:20]))]
    assert owner.post("/api/inspect", files=files).json()["files"][0]["report"]["proteins"] > 50
    assert samples[0].id not in server.hub.samples.ids()
    answer = owner.post("/api/score", files=files).json()
    assert [r["provenance"]["source"]["name"] for r in answer["results"]] == [name, name]
    assert answer["errors"][0].startswith("cut.tsv")
    home = server.hub.home
    assert not list(home.parent.rglob("*.tsv")) and not list((home / "scratch").iterdir())


def test_an_upload_that_is_cut_short_stores_nothing(server, owner, lab, tmp_path):
    [sample] = lab.draw(1, labelled=False)
    start = b'--b\r\nContent-Disposition: form-data; name="files"; filename="m.tsv"\r\n\r\n'
    body = start + write_matrix([sample], tmp_path / "m.tsv").read_bytes()
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert "cut short" in owner.post("/api/files", content=body, headers=headers).json()["error"]
    assert sample.id not in server.hub.samples.ids()


def test_a_what_if_issues_nothing(server, owner):
    server.hub.wait()
    before = owner.get("/api/results.jsonl?all=true").content
    asked = {"sample": "SIM-000001", "task": "disease", "matching": {"match": ["age"]}}
    assert owner.post("/api/what-if", json=asked).json()["issued"] is False
    assert owner.get("/api/results.jsonl?all=true").content == before


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/api/results?task=x", None, 404, 'no task "x"'),
        ("GET", "/api/results?as_of=soon", None, 400, "not a date"),
        ("GET", "/api/results?limit=0", None, 422, "limit"),
        ("GET", "/api/ledger?cursor=" + "9" * 30, None, 422, "cursor"),
        ("GET", "/api/bundle", None, 400, "name the result"),
        ("GET", "/api/dead", None, 409, "--redis"),
        ("GET", "/api/nothing", None, 404, "Not Found"),
        ("POST", "/api/files", {}, 415, "multipart"),
        ("POST", "/api/files?scale=log3", {}, 422, "scale"),
        ("POST", "/api/tasks", {"task": {"name": "a b"}}, 422, "task.name"),
        ("POST", "/api/tasks/disease/promote", {"versoin": 1}, 422, "versoin"),
        ("POST", "/api/what-if", {"sample": "", "task": "", "matching": {"self": 1}}, 400, "self"),
    ],
)
def test_a_failure_says_why(owner, method, path, body, status, cause):
    response = owner.request(method, path, json=body)
    assert response.status_code == status and cause in response.json()["error"]


def test_health_is_open_and_metrics_count(server, owner, anonymous, lab):
    assert anonymous.get("/health").json() == {"status": "ok"}
    assert anonymous.get("/health/ready").json()["ready"] is True
    server.hub.wait(post(owner, lab))
    text = owner.get("/metrics").text
    found = {s.name: s.value for f in text_string_to_metric_families(text) for s in f.samples}
    assert found["adaptms_samples"] == len(server.hub.samples.ids())
    assert found["adaptms_result_seconds_count"] >= 1 and found["adaptms_model_version"] == 2
    assert 'route="/api/events"' in text and "SIM-" not in text


def test_the_api_describes_itself_without_an_outside_host(owner):
    paths = owner.get("/openapi.json").json()["paths"]
    assert paths["/api/files"]["post"]["x-role"] == "submitter"
    assert paths["/api/backup"]["get"]["security"] == [{"token": []}]
    page = owner.get("/docs").text
    assert all(path in page for path in paths) and not re.search(r"https?://|<script", page)
    assert "adaptms:results" in owner.get("/asyncapi.json").text
