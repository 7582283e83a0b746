import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from adaptms.domain.errors import InputError
from adaptms_services.messaging import webhooks
from adaptms_services.messaging.webhooks import delivering
from tests.integration.hub.steps import DISEASE, add, changed, define, eventually


class Failing(BaseHTTPRequestHandler):
    """Fails its first request, then accepts."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, body))
        self.send_response(503 if len(self.server.requests) == 1 else 204)
        self.end_headers()


class Dripping(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(None)
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while True:
                self.wfile.write(b"a")
                time.sleep(0.05)


@contextmanager
def receiving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def receiver():
    with receiving(Failing) as server:
        yield server


def test_a_receiver_that_drips_holds_up_neither_the_others_nor_the_end(
    hub, lab, receiver, monkeypatch
):
    monkeypatch.setattr(webhooks, "DEADLINE_SECONDS", 3600)
    with receiving(Dripping) as slow:
        for url in (slow.url, receiver.url):
            hub.webhooks.add(url, "ana")
        with delivering(hub):
            add(hub, lab.draw(20))
            define(hub, changed(DISEASE, method="paper"))
            hub.build_first_models()
            eventually(lambda: slow.requests and len(receiver.requests) == 2)
        monkeypatch.setattr(webhooks, "DEADLINE_SECONDS", 0.2)
        with delivering(hub):
            assert eventually(lambda: hub.webhooks.in_force()[0].error) == "no answer within 0.2 s"


def test_an_event_from_before_the_start_is_signed_retried_and_sent_no_more(hub, lab, receiver):
    url = receiver.url
    secret = hub.webhooks.add(url, "ana").secret
    add(hub, lab.draw(12))
    define(hub, DISEASE)
    hub.build_first_models()
    with delivering(hub):
        eventually(lambda: hub.webhooks.in_force()[0].delivered_seq == hub.audit.head().seq)
    with delivering(hub):
        pass
    (_, failed), (headers, body) = receiver.requests
    assert (failed, json.loads(body)["kind"]) == (body, "promoted")
    signed = headers["Adaptms-Timestamp"].encode() + b"." + body
    expected = hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()
    assert headers["Adaptms-Signature"] == f"sha256={expected}"
    hub.webhooks.remove(url, "ana")
    assert hub.webhooks.in_force() == []


def test_an_address_must_be_http(hub):
    with pytest.raises(InputError, match="https://"):
        hub.webhooks.add("lims/hook", "ana")
