import getpass
import logging
import re
import socket
from typing import get_args

import pytest
from fastapi.routing import iter_route_contexts

from adaptms.simulation.files import as_event
from adaptms_services.hub import Hub
from adaptms_services.logs import JsonFormatter
from adaptms_services.web import access
from adaptms_services.web.app import create_app

OPEN = {"/", "/sign-in", "/static/{name}", "/health", "/health/ready", "/ready"}
OPEN |= {"/session", "/sign-out"}  # of the asker's own session, which may have ended
# Written out, so that a route cannot lower its own bar. Any other change is for an admin.
ANYONE_POSTS = {"/api/verify", "/api/what-if", "/audit/verify", "/sample/verify"}
SUBMITTERS = {
    "/api/files", "/api/score", "/api/inspect", "/api/events", "/api/changes/{seq}/acknowledge",
    "/start", "/audit/acknowledge", "/api/conflicts/{conflict}", "/api/twins/separate",
}  # fmt: skip
SUBMITTERS_POST = {"/api/watchers", "/samples/conflicts", "/samples/twins", "/samples/refused"}
RELEASERS = {"/api/releases", "/api/results/{result_id}/amend", "/audit/release", "/audit/amend"}
RELEASERS |= {"/api/qc/holds/{hold_id}/clear", "/qc/clear"}
ADMINS_READ = {
    "/api/measurements", "/api/bundle", "/api/backup", "/api/tokens", "/api/webhooks",
    "/api/dead", "/start/task", "/api/tasks/{name}/validation", "/samples/withdraw",
    "/tasks/{name}/remove", "/tasks/{name}/edit", "/sites/calibration", "/audit/bundle",
    "/audit/access", "/start/question",
}  # fmt: skip


def role_for(method, path):
    if method == "POST" and path in RELEASERS:
        return "releaser"
    if path in SUBMITTERS or (method == "POST" and path in SUBMITTERS_POST):
        return "submitter"
    reads = method in ("GET", "HEAD") and path not in ADMINS_READ
    return "viewer" if reads or path in ANYONE_POSTS else "admin"


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("routes")) as hub:
        contexts = list(iter_route_contexts(create_app(hub, console=True).routes))
    found = [(method, route.path) for route in contexts for method in route.methods]
    assert len(found) > 60
    return [(method, path) for method, path in found if path not in OPEN]


@pytest.fixture(scope="module")
def tokens(server):
    with server.owner() as owner:
        return {
            role: owner.post("/api/tokens", json={"name": f"a {role}", "role": role}).json()[
                "token"
            ]
            for role in get_args(access.Role)
        }


def send(client, method, path):
    """With a body that no route could parse: access must be decided first."""
    headers = {"Content-Type": "application/json"}
    body = b"{" if method == "POST" else None
    return client.request(method, re.sub(r"{.*?}", "0", path), content=body, headers=headers)


@pytest.mark.parametrize("token", [None, "ams_unknown"])
def test_every_route_refuses_a_missing_or_unknown_token(server, routes, token):
    with server.client(token) as client:
        assert [route for route in routes if send(client, *route).status_code != 401] == []


@pytest.mark.parametrize("role", ["viewer", "submitter"])
def test_every_route_refuses_a_lower_role_and_no_other(server, routes, tokens, role):
    with server.client(tokens[role]) as client:
        for method, path in routes:
            if path != "/api/feed":
                too_low = get_args(access.Role).index(role_for(method, path)) > get_args(
                    access.Role
                ).index(role)
                status = send(client, method, path).status_code
                assert (status == 403) == too_low and status not in (401, 500), (method, path)


@pytest.mark.parametrize(("role", "status"), [(None, b"401"), ("viewer", b"403")])
@pytest.mark.parametrize("path", ["/api/files", "/api/tasks"])
def test_a_refusal_does_not_wait_for_the_body(server, tokens, role, status, path):
    request = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {tokens.get(role)}\r\n"
        "Content-Type: application/json\r\nContent-Length: 1000\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", int(server.url.split(":")[-1])), 20) as connection:
        connection.sendall(request.encode())
        assert connection.recv(100).split()[1] == status


def test_the_actor_is_the_token_s_name_and_only_its_hash_is_kept(server, owner, tokens, lab):
    with server.client(tokens["submitter"]) as client:
        client.post("/api/events", json=as_event(lab.draw(1, labelled=False)[0]))
    [measured] = owner.get("/api/ledger?kind=measurement&limit=1").json()["items"]
    [granted] = owner.get("/api/ledger?kind=access&limit=1").json()["items"]
    assert (measured["actor"], granted["actor"]) == ("a submitter", getpass.getuser())
    files = [path for path in server.hub.home.iterdir() if path.name.endswith(".wal")]
    kept = owner.get("/api/backup").content + b"".join(path.read_bytes() for path in files)
    assert tokens["submitter"].encode() not in kept + owner.get("/api/ledger.jsonl").content


@pytest.mark.parametrize("name", ["A  Viewer", "scheduler", getpass.getuser(), "", "<b>"])
def test_a_name_that_would_confuse_the_ledger_is_refused(owner, tokens, name):
    assert owner.post("/api/tokens", json={"name": name}).status_code == 400


def test_revoking_a_token_ends_its_sessions_and_feeds(server, owner, anonymous):
    token = owner.post("/api/tokens", json={"name": "leaver"}).json()["token"]
    anonymous.post("/sign-in", data={"token": token})
    assert anonymous.get("/api/status").json()["you"] == {"name": "leaver", "role": "viewer"}
    with server.client(token) as client:
        with client.stream("GET", "/api/feed") as feed:
            owner.delete("/api/tokens", params={"name": "leaver"})
            assert feed.read().startswith(b"retry:")  # and it has ended
        assert client.get("/api/status").status_code == 401
    assert anonymous.get("/api/status").status_code == 401


def test_tokens_and_revocations_outlast_a_restart_and_the_link_does_not(tmp_path):
    with Hub(tmp_path) as hub:
        before = access.Access(hub)
        kept, gone = (hub.tokens.add(name, "submitter", "ana").token for name in ("kept", "gone"))
        hub.tokens.revoke("gone", "ana")
    with Hub(tmp_path) as hub:
        after = access.Access(hub)
        assert after.holder(kept) == access.Identity(name="kept", role="submitter")
        assert after.holder(before.home_token).role == "admin"
        assert after.holder(gone) is after.holder(before.link_token) is None
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0


def test_the_link_signs_in_until_the_session_expires(server, anonymous, monkeypatch):
    cookie = anonymous.get(server.link).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "ams_" not in cookie
    assert anonymous.get("/api/tokens").status_code == 200
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    anonymous.get(server.link)
    assert anonymous.get("/api/tokens").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "hub.test", "Origin": "http://hub.test"}, 200),
        ({"Host": "other.test"}, 400),
        ({"Host": "localhost.other.test"}, 400),
        ({"Host": "[::1]:80"}, 200),
    ],
)
def test_a_session_works_only_from_the_hub_s_own_pages(server, anonymous, headers, status):
    anonymous.get(server.link)
    assert anonymous.post("/api/rescore", headers=headers).status_code == status


def test_bodies_are_limited(owner, anonymous):
    assert anonymous.post("/sign-in", data={"token": "x" * 5000}).status_code == 413
    assert owner.post("/api/files", files={"files": ("a.tsv", b"x" * 2**22)}).status_code == 413
    unannounced = (b" " * 2**20 for _ in range(17))
    assert owner.post("/api/tasks", content=unannounced).status_code == 413


def test_logs_name_no_sample_and_hold_no_secret(server, owner, anonymous, caplog):
    secret = "1234.5678"
    with caplog.at_level(logging.DEBUG, "adaptms_services"):
        anonymous.get(server.link)
        owner.get("/api/history/sample?id=SIM-000001")
        owner.post("/api/events", json={"sample_id": "SIM-X", "intensities": {"P1": secret}})
        try:
            float(f"{secret}x")
        except ValueError:
            logging.getLogger("adaptms_services").exception("redis://:hunter2@db %s", server.link)
    text = "\n".join(map(JsonFormatter().format, caplog.records))
    assert '"route":"/api/events","status":400' in text and '"exception":"ValueError"' in text
    assert not re.search(rf"SIM-|{secret}|ams_|hunter2", text)
