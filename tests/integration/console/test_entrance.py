import re
from inspect import signature
from types import SimpleNamespace

import pytest
from jinja2 import UndefinedError

from adaptms import NOTICE
from adaptms_services.answers.redis import RedisStatus
from adaptms_services.web.console import downloads, routers
from adaptms_services.web.console.rendering import printable
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import DISEASE, add, define, refresh

OPEN = {"/", "/session", "/sign-in", "/sign-out", "/static/disease"}
ROUTES = [
    (method, route.path.replace("{name}", "disease").replace("{number}", "1"))
    for router in (*routers(), downloads.router)
    for route in router.routes
    for method in route.methods
]
ADMIN_PAGES = r"/start/(task|question)|/audit/(bundle|access)|.*/(edit|remove|withdraw|calibration)"
ADMIN_FORMS = r"/tasks/|/audit/proposals|/live|/qc/restart|/samples/awaiting"


def role_for(method, path):
    if re.match(ADMIN_PAGES, path) or (method == "POST" and re.match(ADMIN_FORMS, path)):
        return "admin"
    if method == "POST" and path in ("/audit/release", "/audit/amend", "/qc/clear"):
        return "releaser"
    changes = method == "POST" and not path.endswith("/verify")
    return "submitter" if changes or path == "/start" else "viewer"


def test_every_route_refuses_a_missing_token_and_too_low_a_role(admin):
    roles = ["viewer", "submitter", "releaser", "admin"]
    stranger, staff = Visitor(admin.app), [admin.colleague(role) for role in roles]
    assert len(ROUTES) > 50
    for method, path in (route for route in ROUTES if route[1] not in OPEN):
        assert stranger.http.request(method, path).status_code == 401, path
        refused = [who.http.request(method, path).status_code == 403 for who in staff]
        assert roles[refused.index(False)] == role_for(method, path), (method, path)


def test_every_form_that_changes_anything_is_a_decision():
    posts = [route for router in routers() for route in router.routes if "POST" in route.methods]
    others = {r.path for r in posts if "decision" not in signature(r.endpoint).parameters}
    assert others == {"/sign-in", "/sign-out", "/start"}  # an upload is checked by its digest


def test_a_download_that_fails_is_a_page_in_a_browser_and_json_for_a_program(admin):
    browser = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
    assert "Sign in" in Visitor(admin.app).http.get("/api/export", headers=browser).text
    assert "<h1>Not found" in admin.http.get("/api/export?task=none", headers=browser).text
    assert admin.http.get("/api/export?task=none").json()["code"] == "not_found"


def test_signing_in_leads_back_to_the_page_that_was_wanted(admin):
    guest, token = Visitor(admin.app), admin.app.state.access.link_token
    assert "Sign in" in guest.open("/").text
    assert "/samples?q=a%23b" in guest.open("/samples?q=a%23b", 401).all("input", "value")
    assert "not valid" in guest.send("/sign-in", 401, token="wrong").text
    assert (
        "No sample is stored" in guest.send("/sign-in", token=token, next="/samples?q=a%23b").text
    )
    guest.send("/sign-out")
    guest.open("/live", 401)
    assert "Getting started" in guest.open("/sign-in", token=token).text


@pytest.mark.parametrize("elsewhere", ["//elsewhere.invalid", "/\\elsewhere.invalid", "https://x"])
def test_signing_in_never_leads_to_another_site(admin, elsewhere):
    form = {"token": admin.app.state.access.link_token, "next": elsewhere}
    response = Visitor(admin.app).http.post("/sign-in", data=form, follow_redirects=False)
    assert response.headers["location"] == "/"


def test_only_the_listed_files_are_served(admin):
    guest = Visitor(admin.app)
    assert "javascript" in guest.http.get("/static/console.js").headers["content-type"]
    guest.open("/static/rendering.py", 404)
    guest.open("/static/..%2Frendering.py", 404)


def test_an_empty_home_has_every_page(admin):
    pages = admin.explore("/")
    assert {"/live", "/samples", "/tasks", "/audit/ledger", "/start/task"} <= pages.keys()
    assert all(NOTICE in page.text for page in pages.values())
    policy = admin.http.get("/live").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_live_says_what_is_amiss_on_redis(admin):
    status = RedisStatus(
        address="", connected=True, workers=[], refused_workers=["old-1"], unread=3, dead=2,
        problem=None, warnings=["a stream was trimmed"],
    )  # fmt: skip
    admin.app.state.redis = SimpleNamespace(status=lambda: status)
    text = admin.open("/live").text
    for part in ("get no work: old-1.", "A stream was trimmed.", "2 events on Redis", "Backlog 3"):
        assert part in text


def test_a_name_that_a_view_does_not_give_fails_the_page(hub):
    with pytest.raises(UndefinedError, match="problem"):
        printable(hub, "error", whose="", code=400)


def test_a_role_is_offered_only_what_it_may_use(hub, lab, reference, admin):
    add(hub, lab.draw(10))
    refresh(hub)
    define(hub, DISEASE, approval="manual")
    add(hub, lab.draw(10))
    refresh(hub)

    for role in ("viewer", "submitter", "releaser"):
        pages = (who := admin.colleague(role)).explore("/").values()  # each link must work
        forms = {a["action"] for p in pages for tag, a in p.elements if a.get("method") == "post"}
        assert "/audit/verify" in forms
        assert all(who.http.post(form).status_code != 403 for form in forms), role
