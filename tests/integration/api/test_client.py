import http.server
import shutil
import socket
import threading

import numpy as np
import pytest

from adaptms.domain.errors import InputError, StoreBusyError
from adaptms.simulation.files import write_matrix
from adaptms_services.answers.service import Status
from adaptms_services.client import AccessError, HubUnreachableError
from adaptms_services.connecting import connect
from adaptms_services.hub import Hub
from adaptms_services.serving import serve
from adaptms_services.web import uploads
from adaptms_services.web.slices import read_slice
from tests.integration.api.served import served
from tests.integration.hub.steps import eventually


@pytest.fixture
def stranger():
    """Some other program's server, which notes what it is sent."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"status": "ok"}')

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{other.server_port}", seen
        other.shutdown()


def test_a_stale_address_neither_misleads_nor_gets_the_token(tmp_path, stranger):
    url, seen = stranger
    (tmp_path / "address").write_text(url)
    (tmp_path / "token").write_text("ams_secret")
    with connect(tmp_path) as client:
        assert client.get("/api/status", Status).serving is False
    assert seen and "ams_secret" not in str(seen)
    with pytest.raises(HubUnreachableError), connect(tmp_path, in_process=False):
        pass


def test_an_answer_of_another_shape_is_named_as_such(stranger):
    with (
        connect(None, stranger[0]) as client,
        pytest.raises(HubUnreachableError, match="not a hub"),
    ):
        client.get("/api/status", Status)


def test_a_proxy_in_the_environment_is_not_used(server, home, stranger, monkeypatch):
    url, seen = stranger
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with connect(home) as client:
        assert client.get("/api/status", Status).serving and not seen


def test_a_copy_of_a_served_home_is_another_home(server, home, tmp_path):
    for name in ("address", "token"):
        shutil.copy(home / name, tmp_path)
    with connect(tmp_path) as client:
        assert client.get("/api/status", Status).samples == 0


def test_a_remote_hub_that_is_away_is_told_from_one_that_refuses(server):
    with connect(None, server.url, "wrong") as client, pytest.raises(AccessError):
        client.get("/api/status")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with connect(None, url, "any") as client, pytest.raises(HubUnreachableError):
            client.get("/api/status")


def test_a_store_that_another_command_holds_is_waited_for(tmp_path):
    threading.Timer(0.3, Hub(tmp_path).close).start()
    with connect(tmp_path) as client:
        assert client.get("/api/tasks") == []


def test_a_delivery_is_sent_again_after_back_pressure(server, home, lab, tmp_path, monkeypatch):
    [sample] = lab.draw(1, labelled=False)
    monkeypatch.setattr(uploads, "MAX_BACKLOG", 0)
    monkeypatch.setattr(uploads, "_RETRY_SECONDS", 0)
    threading.Timer(0.1, setattr, (uploads, "MAX_BACKLOG", 100)).start()
    name = 'a "b"; c/ü.tsv'
    with connect(home) as client:
        answer = client.deliver([(write_matrix([sample], tmp_path / "m.tsv"), name)])
    assert (answer.samples, answer.files[0].name) == ([sample.id], name)


def test_an_upload_over_the_limit_is_told_so(server, home, tmp_path):
    (tmp_path / "large").write_bytes(b"x" * 2**25)
    with connect(home) as client, pytest.raises(InputError, match="over the limit"):
        client.deliver([(tmp_path / "large", "large.tsv")])


def test_a_slice_arrives_exactly(server, home):
    with connect(home) as client:
        with client.stream("GET", "/api/measurements", {"where": "Diagnosis=CASE"}) as response:
            samples, _ = read_slice(response.iter_bytes())
        with pytest.raises(InputError, match="values found: case, control"):
            client.get("/api/measurements", where="diagnosis=ill")
    stored = [s for some in server.hub.samples.measurements({"diagnosis": "case"}) for s in some]
    assert len(samples) == 15
    for sample, same in zip(samples, stored, strict=True):
        assert (sample.subject, sample.metadata) == (same.subject, same.metadata)
        assert sample.measurement.proteins == same.measurement.proteins
        assert np.array_equal(sample.measurement.values, same.measurement.values)


def test_a_second_hub_and_a_taken_port_are_explained(server, home, tmp_path):
    with pytest.raises(StoreBusyError, match=f"already serves .* at {server.url}"):
        serve(home, port=0)
    with pytest.raises(InputError, match=r"in use.*--port"):
        serve(tmp_path, port=int(server.url.split(":")[-1]))


def test_a_watched_folder_is_ingested(tmp_path, lab):
    [sample] = lab.draw(1)
    write_matrix([sample], tmp_path / "in" / "run.tsv")
    with served(tmp_path / "home", watch=tmp_path / "in", quiet_seconds=0.05) as running:
        eventually(lambda: running.hub.samples.get(sample.id))
    assert not (tmp_path / "home" / "address").exists()
