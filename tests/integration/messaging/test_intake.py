import threading

import pytest

from adaptms.domain.errors import InputError, NotFoundError, StoreError
from adaptms.domain.sample import SampleEvent
from adaptms_services.ingest import backlog
from adaptms_services.ingest.events import MAX_EVENT_BYTES
from adaptms_services.messaging import redis_sender
from adaptms_services.messaging.redis_hub import RedisLink
from adaptms_services.messaging.streams import bounded, dead_letters, intake
from adaptms_services.messaging.streams.server import Server
from tests.integration.hub.steps import described, label
from tests.integration.messaging.wiring import drained, entries, event_of, label_of, stored
from tests.processes import PASSWORD, Redis, until

SAMPLES = "adaptms:samples"


def test_bad_events_become_dead_letters_and_stop_nothing(server, hub, lab):
    first, last = lab.draw(2)
    bad = {
        b'{"sample_id": "S-1", "intensi': "Invalid JSON",
        b'{"sample_id": "S-2", "data": 1}': "data: Extra inputs",
        b'{"sample_id": "S-3", "intensities": {"P1": "high"}}': "intensities.P1",
        b"\xff\xfe": "Invalid JSON",
        b"[" * 100_000: "malformed event",
        b" " * (MAX_EVENT_BYTES + 1): "the limit is",
    }
    server.send([event_of(first), *bad])  # before any hub has made its group
    server.client.xadd(SAMPLES, {"sample_id": "S-4"})
    server.send([event_of(last)])
    with RedisLink(hub, server.url) as link:
        drained(server)
        letters = link.dead(50)[::-1]
        assert link.status().dead == 7
    assert list(stored(hub)) == [first.id, last.id]
    for letter, reason in zip(letters, [*bad.values(), 'no field "json"'], strict=True):
        assert reason in letter.reason
    assert [letter.retryable for letter in letters] == [1, 1, 1, 0, 1, 0, 0]
    assert len(entries(hub, "refused")) == 7


def test_a_dead_letter_is_retried_once_its_cause_is_gone(server, hub, lab, monkeypatch):
    [sample] = lab.draw(1)
    monkeypatch.setattr("adaptms_services.ingest.events.MAX_EVENT_BYTES", 100)
    with RedisLink(hub, server.url) as link:
        server.send([event_of(sample)])
        [letter] = until(lambda: link.dead(5))
        assert "the limit is 100" in letter.reason
        with pytest.raises(NotFoundError, match="1-1"):
            link.retry_dead([letter.id, "1-1"])
        monkeypatch.undo()
        assert link.retry_dead([letter.id]) == 1
        drained(server)
        assert link.dead(5) == []
    assert hub.samples.get(sample.id).measurement.hash == sample.measurement.hash


def test_a_redelivery_neither_undoes_a_correction_nor_loses_a_refusal(
    server, hub, lab, monkeypatch
):
    mine, theirs, later = lab.draw(3)
    reused = event_of(theirs).replace(theirs.id.encode(), mine.id.encode())
    server.send([event_of(described(mine, age="50")), reused, b"{", label_of(mine.id, age=51)])

    def lose_the_connection(*_):
        link._stop.set()
        raise intake.redis.ConnectionError

    with monkeypatch.context() as patch:  # stored, and then not acknowledged
        patch.setattr(hub.samples, "refuse", lose_the_connection)
        link = RedisLink(hub, server.url)
        with link:
            until(link._stop.is_set)
    assert server.client.xpending(SAMPLES, "hub")["pending"] == 4
    label(hub, mine.id, age="52")
    server.send([event_of(later)])
    with RedisLink(hub, server.url) as link:
        drained(server)
        assert ["malformed" in letter.reason for letter in link.dead(5)] == [True]
    assert len(hub.identity.conflicts().items) == 1
    assert stored(hub)[mine.id]["age"] == "52"
    assert later.id in hub.samples.ids()


def test_entries_delivered_to_a_hub_that_died_come_first(server, hub):
    server.client.xgroup_create(SAMPLES, "hub", "0", mkstream=True)
    server.send([label_of("S-1", age=age, **{f"seen{age}": 1}) for age in range(5)])
    server.client.xreadgroup("hub", "hub", {SAMPLES: ">"}, count=3)
    with RedisLink(hub, server.url):
        drained(server)
    ages = [e.body["metadata"]["age"] for e in entries(hub, "metadata")]
    assert ages == list("01234")


def test_an_event_that_keeps_crashing_ingest_is_given_up(server, hub, monkeypatch):
    tries, parse = [], backlog.parse_event

    def parse_or_crash(raw):
        if b"poison" in raw:
            tries.append(raw)
            raise MemoryError
        return parse(raw)

    monkeypatch.setattr(backlog, "parse_event", parse_or_crash)
    server.send([label_of(name, age=1) for name in ("before", "poison", "after")])
    with RedisLink(hub, server.url) as link:
        drained(server)
        assert list(stored(hub)) == ["before", "after"]
        assert len(tries) == 1 + intake.MAX_TRIES
        monkeypatch.undo()
        assert link.retry_dead(None) == 1
        drained(server)
    assert "poison" in stored(hub)


def test_a_store_that_cannot_be_written_is_waited_for(server, hub, monkeypatch):
    tries = []

    def full(*_):
        tries.append(1)
        raise StoreError("No space left on device")

    monkeypatch.setattr(intake, "_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(hub._store._ledger, "append", full)
    server.send([label_of("S-1", age=1), b"{", label_of("S-1", age=2)])
    with RedisLink(hub, server.url) as link:
        until(lambda: len(tries) > 3 * intake.MAX_TRIES)
        status = link.status()
        assert (status.unread, status.dead) == (3, 0)
        assert "No space" in status.problem
        monkeypatch.undo()
        drained(server)
        until(lambda: link.status().problem is None)
        assert link.status().dead == 1
    assert stored(hub)["S-1"] == {"age": "2"}


def test_dead_letters_are_bounded_in_bytes(server, hub, monkeypatch):
    monkeypatch.setattr(dead_letters, "MAX_BYTES", 500_000)
    server.send([b"x" * 50_000] * 30)
    with RedisLink(hub, server.url):
        drained(server)
    assert 0 < server.client.memory_usage("adaptms:dead", samples=0) <= 500_000
    assert len(entries(hub, "refused")) == 30


def test_the_sender_waits_while_the_hub_is_behind(server, hub, lab, monkeypatch):
    monkeypatch.setattr(redis_sender, "MAX_UNREAD", 5)
    events = [SampleEvent(s.id, s.measurement, s.metadata) for s in lab.draw(12)]
    sending = threading.Thread(target=redis_sender.send, args=(server.url, events))
    sending.start()
    until(lambda: server.client.xlen(SAMPLES) == 5)
    sending.join(0.2)
    assert sending.is_alive() and server.client.xlen(SAMPLES) == 5
    with RedisLink(hub, server.url):
        sending.join()
        drained(server)
    assert hub.samples.ids() == [event.sample_id for event in events]
    server.close()
    with pytest.raises(ConnectionError, match=f"127.0.0.1:{server.port}") as raised:
        redis_sender.send(server.url, events)
    assert PASSWORD not in str(raised.value)


def test_a_flood_is_refused_to_its_sender_and_the_hub_drains_it(tmp_path, hub, lab):
    with Redis(tmp_path, "--maxmemory", "3mb") as server:
        accepted = []
        with pytest.raises(intake.redis.OutOfMemoryError):
            for sample in lab.draw(200):
                server.send([event_of(sample) + b" " * 50_000])
                accepted.append(sample.id)
        with RedisLink(hub, server.url):
            drained(server)
    assert accepted and hub.samples.ids() == accepted


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:6379",
        "http://:secret@127.0.0.1",
        "redis://:sec/ret@127.0.0.1",
        "redis://:1234/secret@127.0.0.1",
        "redis://:secret#x@127.0.0.1",
        "redis://:secret@127.0.0.1:port",
        "redis://:secret@127.0.0.1?unheard_of=1",
    ],
)
def test_an_unreadable_url_is_refused_without_showing_it(url):
    with pytest.raises(InputError, match="percent-encoded") as raised:
        Server(url)
    assert "sec" not in str(raised.value) and raised.value.__context__ is None


def test_a_watchers_latest_report_reaches_the_hub_once(server, hub):
    reports = []
    for raw in (b"earlier", b"latest"):
        redis_sender.report(server.url, "instrument-1", raw)
    with RedisLink(hub, server.url, reports.append):
        until(lambda: reports)
    assert reports == [b"latest"] and not server.client.exists("adaptms:watchers")


def test_a_batch_too_large_for_one_read_is_taken_singly_and_in_order(server, hub, monkeypatch):
    monkeypatch.setattr(bounded, "MAX_REPLY_BYTES", 100_000)
    singly, peek = [], intake.Intake._peek
    monkeypatch.setattr(intake.Intake, "_peek", lambda *a: singly.append(a) or peek(*a))
    names = [f"S-{i}" for i in range(8)]
    server.send([label_of(name, age=1) + b" " * 50_000 for name in names])
    with RedisLink(hub, server.url) as link:
        drained(server)
        assert link.status().problem is None
    assert list(stored(hub)) == names and len(singly) == len(names)


def test_a_delivery_that_was_lost_on_its_way_is_not_overtaken(server, hub):
    with RedisLink(hub, server.url):
        server.send([label_of("S-1", age=0)])
        drained(server)
        lost = server.client.pipeline().xadd(SAMPLES, {"json": label_of("S-1", age=1)})
        lost.xreadgroup("hub", "hub", {SAMPLES: ">"}).execute()
        server.send([label_of("S-1", age=2)])
        drained(server)
    assert [entry.body["metadata"]["age"] for entry in entries(hub, "metadata")] == list("012")
