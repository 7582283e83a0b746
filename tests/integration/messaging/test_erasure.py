import orjson
import pytest

from adaptms.audit.backup import restore
from adaptms_services.app.tokens import hash_of
from adaptms_services.hub import Hub
from adaptms_services.messaging.redis_hub import RedisLink
from tests.integration.hub.steps import add, described
from tests.integration.messaging.wiring import (
    drained,
    event_of,
    label_of,
    model_of,
    published,
    recorded,
    working,
)
from tests.processes import Redis, until

RESULTS = "adaptms:results"
# Large nodes and no compression: a deleted entry's bytes would stay, and would be seen.
TELLING = ["--stream-node-max-bytes", "1mb", "--rdbcompression", "no"]


def on_disk(server):
    return b"".join(path.read_bytes() for path in server.folder.rglob("*") if path.is_file())


def rewritten(server):
    until(lambda: server.client.exists("adaptms:erasures", "adaptms:rewrite") == 1)
    until(lambda: not server.client.exists("adaptms:rewrite"))


@pytest.mark.parametrize("linked", [True, False])
def test_an_erasure_reaches_redis_its_files_and_the_workers(tmp_path, hub, reference, linked):
    gone, old_model = reference[7], model_of(hub)

    def erase():
        hub.audit.withdraw([gone.id], [], "consent withdrawn", "tester", erase=True)

    with Redis(tmp_path, *TELLING) as server, working(server.url) as worker:
        client = server.client
        client.xgroup_create(RESULTS, "lims", "0", mkstream=True)
        with RedisLink(hub, server.url):
            server.send([event_of(gone)[:-1], b"{"])
            published(server, hub)
            client.xreadgroup("lims", "a", {RESULTS: ">"}, count=20)
            client.save()
            assert gone.subject.encode() in on_disk(server) and old_model in worker.scorer._cache
            if linked:
                erase()
                until(lambda: client.exists("adaptms:erasures"))
        if not linked:
            erase()
        with RedisLink(hub, server.url):
            server.send([label_of(gone.id, subject=gone.subject)])
            assert published(server, hub) == recorded(hub)
            rewritten(server)
        until(lambda: old_model not in worker.scorer._cache)
        assert not client.hexists("adaptms:bundles", old_model)
        assert gone.subject.encode() not in on_disk(server)
        assert [letter["event"] for letter in server.read("adaptms:dead")] == ["{", None]
        assert client.xpending(RESULTS, "lims")["pending"] == 19


def test_no_dead_letter_keeps_an_erased_subjects_data(tmp_path, hub, lab):
    add(hub, [described(sample, subject="Müller 77") for sample in lab.draw(1)])
    theirs = [
        '{"sample_id": "new-1", "metadata": {"subject": "Müller 77", "note": "PRIVATE"}, "x": 1}',
        '{"sample_id": "new-2", "metadata": {"Subject": "m\\u00fcller 77", "note": "PRIVATE"',
        "{'sample_id': 'new-3', 'metadata': {'patient': 'Müller 77', 'note': 'PRIVATE'}}",
    ]
    anothers = '{"sample_id": "new-4", "metadata": {"subject": "Müller 771", "age": "77"}, "x": 1}'
    with Redis(tmp_path, *TELLING) as server, RedisLink(hub, server.url) as link:
        server.send([*theirs, anothers])
        drained(server)
        server.client.xdel("adaptms:dead", link.dead(9)[-1].id)  # as a retry does
        server.client.save()
        hub.audit.withdraw([], ["Müller 77"], "", "tester", erase=True)
        rewritten(server)
        assert b"PRIVATE" not in on_disk(server)
        server.send(theirs)
        drained(server)
        rewritten(server)
        assert b"PRIVATE" not in on_disk(server)
        assert [letter.event for letter in link.dead(9)] == [None, None, None, anothers]


def test_a_restore_does_not_undo_what_redis_knows_was_retracted(
    server, hub, lab, reference, tmp_path
):
    erased, withdrawn, later = reference[3], reference[4], lab.draw(1)[0]
    token = hash_of(hub.tokens.add("former admin", "admin", "tester").token)
    hub.audit.backup(tmp_path / "backup")
    with RedisLink(hub, server.url):
        add(hub, [later])
        hub.audit.withdraw([later.id], [erased.subject], "", "tester", erase=True)
        hub.audit.withdraw([withdrawn.id], [], "", "tester")
        hub.tokens.revoke("former admin", "tester")
        until(lambda: server.client.scard("adaptms:retractions") == 4)
    restore(tmp_path / "backup", tmp_path / "restored")
    with Hub(tmp_path / "restored") as restored:
        assert restored.samples.get(erased.id)
        with RedisLink(restored, server.url) as link:
            [said] = link.status().warnings
            assert "erasure of 2" in said and "withdrawal of 1" in said
            assert not restored.tokens.holder(token) and not restored.samples.get(erased.id)
            assert restored.samples.get(withdrawn.id).withdrawn
            server.send([event_of(later), label_of("new", subject=erased.subject)])
            drained(server)
            assert ["was erased" in letter.reason for letter in link.dead(9)] == [True, True]
            restored.wait()
        head = restored.audit.head()
        with RedisLink(restored, server.url) as link:
            assert not link.status().warnings and restored.audit.head() == head
        assert restored.audit.verify().ok
        assert erased.subject.encode() not in orjson.dumps(recorded(restored))
