import shutil
import subprocess

import pytest

from adaptms.audit.backup import restore
from adaptms.domain.errors import InputError, StoreBusyError
from adaptms_services.hub import Hub
from adaptms_services.messaging import asyncapi
from adaptms_services.messaging.redis_hub import RedisLink
from adaptms_services.messaging.streams import feeds, lease, outbox
from tests.integration.hub.steps import add
from tests.integration.messaging.wiring import (
    drained,
    event_of,
    published,
    recorded,
    working,
)
from tests.processes import PASSWORD, Redis, free_port, until

RESULTS = "adaptms:results"


def ids_on(server):
    return [entry_id.decode() for entry_id, _ in server.client.xrange(RESULTS)]


def test_results_are_published_once_under_their_ledger_numbers(
    server, hub, lab, reference, monkeypatch
):
    monkeypatch.setattr(outbox, "_MAX_HELD", 3)  # as if Redis were slow
    for _ in range(2):
        with RedisLink(hub, server.url), working(server.url):
            server.send(map(event_of, lab.draw(4)))
            assert published(server, hub) == recorded(hub)
    assert ids_on(server) == [f"1-{result['seq']}" for result in recorded(hub)]
    assert len(recorded(hub)) == 28


def test_the_asyncapi_document_names_every_field(server, hub, reference):
    with RedisLink(hub, server.url), working(server.url):
        server.send([b"{"])
        published(server, hub)
    document = asyncapi.document()
    components = document["components"]
    assert len(document["channels"]) == 4
    for stream in document["channels"].keys() - {"adaptms:samples"}:
        name = components["messages"][f"{stream}:Message"]["payload"]["$ref"].rpartition("/")[2]
        schema, found = components["schemas"][name], server.read(stream)[0]
        assert set(schema["required"]) <= set(found) <= set(schema["properties"])
        assert schema["properties"].keys() - found.keys() <= {"estimate", "details_missing"}


def test_a_redis_that_comes_back_with_less_is_filled_up(server, hub, lab, reference, tmp_path):
    with RedisLink(hub, server.url), working(server.url):
        published(server, hub)
        server.kill()
        shutil.copytree(server.folder, tmp_path / "earlier")
        server.start().ready()
        server.send(map(event_of, lab.draw(3)))
        published(server, hub)
        server.kill()
        shutil.rmtree(server.folder)
        (tmp_path / "earlier").rename(server.folder)
        server.start().ready()
        add(hub, lab.draw(3))
        assert published(server, hub) == recorded(hub)


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_restored_store_goes_on_under_the_next_epoch(
    server, hub, lab, reference, tmp_path, trimmed
):
    with RedisLink(hub, server.url), working(server.url):
        published(server, hub)
        hub.audit.backup(tmp_path / "backup")
        server.send(map(event_of, lab.draw(3)))
        published(server, hub)
    if trimmed:
        server.client.xtrim(RESULTS, 2, approximate=False)
    before = server.read()
    restore(tmp_path / "backup", tmp_path / "restored")
    with Hub(tmp_path / "restored") as restored:
        add(restored, lab.draw(5))  # away from Redis, so that the same numbers are used again
        restored.wait()
        with RedisLink(restored, server.url):
            assert published(server, restored) == before + recorded(restored)[20:]
            assert [i[:2] for i in ids_on(server)[-6:]] == ["1-"] + ["2-"] * 5
            server.client.flushall()
            published(server, restored)
            assert {i[:2] for i in ids_on(server)} == {"2-"}


def test_another_store_and_a_running_copy_are_refused(server, hub, tmp_path, lab, monkeypatch):
    add(hub, lab.draw(1))
    hub.audit.backup(tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "copy")
    with RedisLink(hub, server.url), Hub(tmp_path / "copy") as copy, Hub(tmp_path / "b") as other:
        monkeypatch.setattr(lease, "SILENCE_SECONDS", 1)
        with pytest.raises(StoreBusyError, match="Stop that hub"), RedisLink(copy, server.url):
            pass
        with pytest.raises(InputError, match="another database"), RedisLink(other, server.url):
            pass
        with RedisLink(other, f"{server.url}/1") as link:
            assert link.status().connected


def test_trimming_waits_for_a_consumer_group_up_to_a_bound(
    tmp_path, hub, lab, monkeypatch, reference
):
    monkeypatch.setattr(feeds, "KEPT", 25)
    monkeypatch.setattr(feeds, "KEPT_UNREAD", 50)
    with Redis(tmp_path, "--stream-node-max-entries", 1) as server:
        client = server.client
        client.xgroup_create(RESULTS, "lims", "0", mkstream=True)
        with RedisLink(hub, server.url), working(server.url):
            published(server, hub)
            [(_, read)] = client.xreadgroup("lims", "a", {RESULTS: ">"}, count=10)
            client.xack(RESULTS, "lims", *[entry_id for entry_id, _ in read[:5]])
            add(hub, lab.draw(25))
            published(server, hub)
            until(lambda: server.read() == recorded(hub)[5:])
            add(hub, lab.draw(25))
            published(server, hub)
            until(lambda: server.read() == recorded(hub)[-50:])
            client.xgroup_destroy(RESULTS, "lims")
            until(lambda: server.read() == recorded(hub)[-25:])
            client.flushall()
            assert published(server, hub) == recorded(hub)[-25:]


def test_tls_and_passwords(tmp_path, hub, lab, reference, caplog):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out",
         certificate, "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True, capture_output=True,
    )  # fmt: skip
    options = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    with Redis(tmp_path, *options, "--tls-auth-clients", "no") as server:
        untrusted = f"rediss://:{PASSWORD}@127.0.0.1:{port}"
        url = f"{untrusted}?ssl_ca_certs={certificate}"
        for wrong, advice in [
            (untrusted, "ssl_ca_certs"),
            (url.replace(PASSWORD, f"{PASSWORD}x"), "password"),
            (f"redis://127.0.0.1:{server.port}", "password"),
        ]:
            with pytest.raises(InputError, match=advice) as raised, RedisLink(hub, wrong):
                pass
            assert PASSWORD not in str(raised.value)
        with RedisLink(hub, url) as link, working(url):
            server.send(map(event_of, lab.draw(1)))
            drained(server)
            assert len(published(server, hub)) == 21
            server.kill()
            status = until(lambda: link.status().problem and link.status())
    assert not status.connected and f"127.0.0.1:{port}" in caplog.text
    assert PASSWORD not in caplog.text + str(status)


def test_a_local_socket(tmp_path_factory, hub, reference):
    folder = tmp_path_factory.mktemp("socket")  # a socket's path must be short
    url = f"unix://:{PASSWORD}@{folder / 's'}"
    with Redis(folder, "--unixsocket", folder / "s") as server, RedisLink(hub, url), working(url):
        assert len(published(server, hub)) == len(reference)
