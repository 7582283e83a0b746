"""A backlog is read in a second process, ahead of being stored, to the same effect."""

import json

import numpy as np
import psutil
import pytest

from adaptms_services.hub import Hub
from adaptms_services.ingest import backlog
from adaptms_services.ingest.events import parse_event
from adaptms_services.messaging.redis_hub import RedisLink
from adaptms_services.messaging.streams import intake
from tests.integration.messaging.wiring import drained, entries, event_of, label_of, stored
from tests.processes import until


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(intake, "_BATCH", 8)
    monkeypatch.setattr(backlog, "_FEWEST", 1)


def run(name, intensities):
    return json.dumps({"sample_id": name, "intensities": intensities}).encode()


def ages(hub):
    return [int(entry.body["metadata"]["age"]) for entry in entries(hub, "metadata")]


def test_a_backlog_is_stored_as_single_events_are(server, hub, lab, tmp_path, monkeypatch):
    samples = lab.draw(30)
    odd = [
        run("unsorted", {"P9": 2, "Q1": None, "β-actin": 1.5, "A0": 0, "P1": float("nan")}),
        run("empty", {}),
        label_of(samples[0].id, age=99),
        event_of(samples[1]),
    ]
    good = [*map(event_of, samples[:20]), *odd, *map(event_of, samples[20:])]
    with RedisLink(hub, server.url) as link:
        until(link._intake._reader.prepare)
        monkeypatch.setattr(backlog, "parse_event", None)  # so that this process reads none
        server.send([*good[:9], b"{", run("negative", {"P1": -1}), *good[9:]])
        drained(server)
        assert ["P1 is negative" in letter.reason for letter in link.dead(5)] == [True, False]
    with Hub(tmp_path / "singly") as singly:
        for raw in good:
            singly.samples.add([parse_event(raw)], "tester")
        assert list(stored(hub).items()) == list(stored(singly).items())
        for name in singly.samples.ids():
            ours, theirs = (own.samples.get(name).measurement for own in (hub, singly))
            assert (ours.hash, ours.fingerprint, ours.source) == (
                (theirs.hash, theirs.fingerprint, theirs.source)
            )
            one = hub._store.samples.measurements([ours])[ours.seq]
            other = singly._store.samples.measurements([theirs])[theirs.seq]
            assert one.proteins == other.proteins and np.array_equal(one.values, other.values)


def test_the_reading_process_may_die_and_never_outlives_the_hub(server, hub):
    def readers():
        return {p for p in psutil.Process().children() if "spawn_main" in str(p.cmdline())}

    others = readers()
    with RedisLink(hub, server.url) as link:
        until(link._intake._reader.prepare)
        [reader] = readers() - others
        reader.suspend()
        try:
            server.send([label_of("S-1", age=age) for age in range(40)])
            until(lambda: link._intake._storing.done() is False, 10)
        finally:
            reader.kill()
        drained(server)
        assert link.status().dead == 0
    assert ages(hub) == list(range(40)) and readers() == others


def test_a_batch_that_fails_with_none_behind_it_is_taken_up_again(server, hub, monkeypatch):
    take, failed = intake.Intake._take, []

    def fail_once(self, *given, **named):
        if not failed:
            failed.append(True)
            raise intake.redis.ConnectionError
        take(self, *given, **named)

    monkeypatch.setattr(intake.Intake, "_take", fail_once)
    server.send([label_of("S-1", age=age) for age in range(8)])
    with RedisLink(hub, server.url):
        drained(server)
    assert failed and ages(hub) == list(range(8))
