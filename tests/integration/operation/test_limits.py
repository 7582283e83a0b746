"""No input that is accepted makes a store too large to open, or a refresh too large to run."""

import os
from pathlib import Path

import orjson
import pytest

from adaptms.domain.events import Described
from adaptms.simulation.files import as_event
from adaptms.store.references import load_reference
from adaptms_services.hub import Hub
from adaptms_services.ingest import limits
from adaptms_services.watcher.loop import Watcher
from tests.integration.hub.steps import label


def send(server, events):
    with server.owner() as client:
        lines = b"\n".join(map(orjson.dumps, events))
        headers = {"Content-Type": "application/jsonl"}
        return client.post("/api/events", content=lines, headers=headers).json()


def strange(name, count, **more):
    intensities = {f"{name}-{i}": 1000.0 + i for i in range(count)}
    return {"sample_id": name, "intensities": intensities, **more}


@pytest.mark.parametrize(("value", "accepted"), [("x", 2), ("x" * 2000, 0)])
def test_a_samples_metadata_is_bounded_over_all_its_events(server, value, accepted):
    columns = [{f"c{event}_{i}": value for i in range(500)} for event in range(4)]
    events = [{"sample_id": "wide", "metadata": metadata} for metadata in columns]
    answer = send(server, [*events, {"sample_id": "next", "metadata": {"age": 70}}])
    assert answer["accepted"] == accepted + 1
    assert all("limits are 1,000 and 100,000" in line["error"] for line in answer["refused"])
    assert len(server.hub.samples.history("next").metadata) == 1


def test_a_sheet_has_the_same_limits_and_its_other_rows_are_stored(adaptms, home):
    with Hub(home) as hub:
        first, second = hub.samples.ids()[:2]
    Path("notes.tsv").write_text(f"sample\tnote\n{first}\t{'x' * 100_001}\n{second}\tfine\n")
    assert f'"{first}" would have' in adaptms("label notes.tsv", code=1).err
    with Hub(home) as hub:
        assert [hub.samples.get(s).metadata.get("note") for s in (first, second)] == [None, "fine"]


def test_a_sample_stored_past_the_limits_can_be_corrected_but_not_widened(home):
    with Hub(home) as hub:
        metadata = {f"c{i}": "x" for i in range(2000)}
        hub._store.append([Described(sample_id="old", metadata=metadata)], "0.1.0")
        assert label(hub, "old", c1="longer")[0].metadata_changed
        assert label(hub, "old", more="x")[0].error


def test_a_run_with_too_many_new_ids_is_refused_alone(server, lab):
    known = len(server.hub._store.samples.vocabulary)
    answer = send(server, [strange("junk", 300_000), *map(as_event, lab.draw(2))])
    assert answer["accepted"] == 2 and "limit is 250,000" in answer["refused"][0]["error"]
    assert len(server.hub._store.samples.vocabulary) == known


def test_once_many_ids_are_known_only_ordinary_runs_add_more(server, lab, monkeypatch):
    monkeypatch.setattr(limits, "KNOWN_IDS", 5000)
    again = strange("a", 3000) | {"sample_id": "again"}
    long = {"sample_id": "long", "intensities": {"P" * 300_000: 1.0}}
    events = [strange("a", 3000), strange("b", 3000), strange("c", 3000), again, long]
    answer = send(server, [*events, strange("usual", 50)])
    assert [line["line"] for line in answer["refused"]] == [3, 5]


def test_runs_with_ids_of_their_own_do_not_widen_a_reference(server):
    hub, store = server.hub, server.hub._store
    before = load_reference(store, list(store.samples))
    junk = [strange(f"junk{i}", 10_000, metadata={"diagnosis": "case"}) for i in range(5)]
    assert send(server, junk)["accepted"] == 5
    after = load_reference(store, list(store.samples))
    assert set(after.proteins) <= set(before.proteins) and len(after.proteins) > 100
    hub.models.refresh("disease", "tester")
    assert hub.audit.verify().ok


@pytest.mark.parametrize("line", ["status", "watch . --url http://127.0.0.1:1"])
def test_a_home_is_private_where_chmod_does_nothing(adaptms, monkeypatch, line):
    monkeypatch.setattr(Path, "chmod", lambda *_: None)  # as on Windows
    monkeypatch.setattr(Watcher, "run", lambda _: None)
    before = os.umask(0)
    try:
        adaptms(f"{line} --home new")
    finally:
        os.umask(before)
    assert Path("new").stat().st_mode & 0o777 == 0o700
