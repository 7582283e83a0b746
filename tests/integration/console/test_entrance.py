from types import SimpleNamespace

import pytest
from jinja2 import UndefinedError

from adaptms import NOTICE
from adaptms_services.answers.redis import RedisStatus
from adaptms_services.web.console import audit, downloads, live, samples, start, tasks
from adaptms_services.web.console.rendering import printable
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import DISEASE, add, define, refresh

ROUTES = [
    (method, route.path.replace("{name}", "disease"))
    for topic in (audit, downloads, live, samples, start, tasks)
    for route in topic.router.routes
    for method in route.methods
]
SUBMITTING = {"/start", "/audit/acknowledge"}


def for_admins(path):
    return path == "/start/task" or path.startswith("/tasks/disease/")


def test_every_route_refuses_a_missing_token_and_too_low_a_role(admin):
    stranger = Visitor(admin.app)
    viewer, submitter = admin.colleague("viewer"), admin.colleague("submitter")
    assert len(ROUTES) > 20
    for method, path in ROUTES:
        codes = [
            who.http.request(method, path).status_code for who in (stranger, viewer, submitter)
        ]
        assert codes[0] == 401, path
        assert (codes[1] == 403) == (for_admins(path) or path in SUBMITTING), path
        assert (codes[2] == 403) == for_admins(path), path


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


def test_a_name_that_a_view_does_not_give_fails_the_page():
    with pytest.raises(UndefinedError, match="problem"):
        printable("error", whose="", code=400)


def test_a_role_is_offered_only_what_it_may_use(hub, lab, reference, admin):
    add(hub, lab.draw(10))
    refresh(hub)
    define(hub, DISEASE, approval="manual")
    add(hub, lab.draw(10))
    refresh(hub)

    def offered(who):  # `explore` fails on a link that the role may not follow
        forms = (form for page in who.explore("/").values() for form in page.all("form", "action"))
        return {form for form in forms if for_admins(form) or form in SUBMITTING}

    assert offered(admin.colleague("viewer")) == set()
    assert {"/start"} <= offered(admin.colleague("submitter")) <= SUBMITTING
    assert {"/tasks/disease/rollback", "/tasks/disease/control", "/start/task"} <= offered(admin)
