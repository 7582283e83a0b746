"""A hub with a certificate, and the commands, watcher and browser that reach it."""

import ssl
import time
from datetime import datetime
from pathlib import Path

import httpx
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from adaptms.simulation.files import write_matrix
from adaptms_services import serving
from adaptms_services.cli.watch import _secured
from adaptms_services.tls import Certificate, is_loopback
from tests.integration.api.served import served
from tests.processes import ADAPTMS, Hub, Process, until


@pytest.fixture
def ca(home):
    """Writes ca.pem, an unrelated other.pem, and cert.pem with key.pem for `localhost`."""
    (ca := trustme.CA()).cert_pem.write_to_path("ca.pem")
    trustme.CA().cert_pem.write_to_path("other.pem")
    issued = ca.issue_cert("localhost")
    issued.cert_chain_pems[0].write_to_path("cert.pem")
    issued.private_key_pem.write_to_path("key.pem")
    return ca


@pytest.fixture
def secure(home, ca):
    tls = Certificate(Path("cert.pem"), Path("key.pem"))
    with served(home, tls=tls, allowed_hosts=["localhost"]) as running:
        yield running


def test_a_command_trusts_only_the_ca_that_it_is_given(adaptms, home, secure, monkeypatch):
    monkeypatch.setenv("ADAPTMS_TOKEN", (home / "token").read_text().strip())
    status = f"status --json --url {secure.url}"
    assert adaptms(f"{status} --ca-file ca.pem").rows[0]["samples"] == 30
    for line, cause in {
        status: "is not trusted, so nothing was sent",
        f"{status} --ca-file other.pem": "is not trusted",
        f"{status.replace('localhost', '127.0.0.1')} --ca-file ca.pem": "mismatch",
        status.replace("https", "http"): "write https://",
        f"{status.replace('https', 'http')} --ca-file ca.pem": "is not encrypted",
        f"{status} --ca-file key.pem": "holds no PEM certificate",
        f"{status} --ca-file none.pem": "none.pem: No such file",
    }.items():
        assert cause in adaptms(line, code=1).err


def test_the_sign_in_link_gives_a_secure_cookie(secure):
    trust = ssl.create_default_context(cafile="ca.pem")
    with httpx.Client(verify=trust, trust_env=False) as browser:
        assert secure.link.startswith("https://localhost:")
        assert "; Secure" in browser.get(secure.link).headers["set-cookie"]
        assert browser.get(f"{secure.url}/api/status").status_code == 200
        signed_out = browser.post(f"{secure.url}/sign-out", headers={"Origin": secure.url})
        assert signed_out.status_code == 303
        assert browser.get(f"{secure.url}/api/status").status_code == 401


def test_a_homes_own_commands_need_no_ca_even_once_the_certificate_has_expired(adaptms, home, ca):
    issued = ca.create_child_ca().issue_cert("elsewhere.test", not_after=datetime(2020, 1, 1))
    issued.private_key_and_cert_chain_pem.write_to_path("both.pem")
    with served(home, tls=Certificate(Path("both.pem"))):
        assert adaptms("status --json").rows[0]["url"].startswith("https://127.0.0.1:")
        assert "PRIVATE" not in (home / "certificate").read_text()


def test_an_idle_connection_does_not_hold_up_the_end(home, ca):
    trust = ssl.create_default_context(cafile="ca.pem")
    tls = Certificate(Path("cert.pem"), Path("key.pem"))
    with httpx.Client(verify=trust, trust_env=False) as idle:
        with served(home, tls=tls, allowed_hosts=["localhost"]) as running:
            assert idle.get(f"{running.url}/health").status_code == 200
            asked = time.monotonic()
        assert time.monotonic() - asked < serving._DRAIN_SECONDS


def test_a_watcher_delivers_over_tls_and_keeps_its_files_until_it_trusts(tmp_path, home, ca, lab):
    write_matrix(lab.draw(3), tmp_path / "share" / "report.pg_matrix.tsv")
    hub = Hub(tmp_path, home=home)
    hub.command += ["--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    hub.answers = (home / "address").exists
    with hub:
        url = f"https://localhost:{hub.port}"
        command = [ADAPTMS, "watch", "share", "--quiet-seconds", "0.1", "--url", url]
        env = {"ADAPTMS_HOME": "pc", "ADAPTMS_TOKEN": (home / "token").read_text().strip()}
        with Process(command, tmp_path / "doubting.log", env) as watcher:
            until(lambda: "is not trusted" in watcher.output())
        with Process(command, tmp_path / "watch.log", env | {"ADAPTMS_CA_FILE": "ca.pem"}):
            until(lambda: '"samples":33' in hub.cli("status", "--json").stdout.replace(" ", ""))
        assert hub.stop() == 0 and "Traceback" not in hub.output()


def test_files_that_cannot_serve_are_named_before_the_hub_starts(adaptms, ca):
    ca.issue_cert("localhost").private_key_pem.write_to_path("another.pem")
    key = serialization.load_pem_private_key(Path("key.pem").read_bytes(), None)
    locked = serialization.BestAvailableEncryption(b"secret")
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("locked.pem").write_bytes(key.private_bytes(pem, pkcs8, locked))
    for options, cause in {
        "--tls-key key.pem": "give --tls-cert too",
        "--tls-cert cert.pem": "Name it with --tls-key",
        "--tls-cert key.pem --tls-key cert.pem": "key.pem holds no PEM certificate",
        "--tls-cert cert.pem --tls-key another.pem": "KEY_VALUES_MISMATCH",
        "--tls-cert cert.pem --tls-key locked.pem": "has a password",
        "--tls-cert cert.pem --tls-key none.pem": "none.pem: No such file",
    }.items():
        assert cause in adaptms(f"serve --port 0 {options}", code=1).err


@pytest.mark.parametrize(("local", "tls", "said"), [(1, 0, False), (0, 0, True), (0, 1, False)])
def test_a_hub_open_to_a_network_without_tls_says_so(
    home, ca, monkeypatch, caplog, local, tls, said
):
    monkeypatch.setattr(serving, "is_loopback", lambda _: local)  # the test stays on loopback
    with served(home, tls=Certificate(Path("cert.pem"), Path("key.pem")) if tls else None):
        assert ("without TLS" in caplog.text) == said


def test_a_watcher_says_when_its_link_is_in_the_clear(ca, caplog):
    assert [*map(is_loopback, ["localhost", "::1", "0.0.0.0", "hub"])] == [True, True, False, False]
    _secured("http://localhost:8000", None)
    assert _secured("rediss://hub", Path("ca.pem")) == "rediss://hub?ssl_ca_certs=ca.pem"
    assert not caplog.text
    _secured("redis://:secret@hub", None)
    assert "to hub in the clear" in caplog.text and "secret" not in caplog.text
