"""A real browser at a real hub, and how a person works in it."""

import os
import shutil
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from adaptms_services.serving import serve
from tests.integration.messaging.wiring import working
from tests.processes import Redis

PATIENCE_MS = 60_000  # the first model waits for a process to start, on a busy machine too
QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip

expect.set_options(timeout=PATIENCE_MS)


class Desk:
    """An error in a page's script, or a request to another host, is kept in `faults`."""

    def __init__(self, browser, hub, link, redis):
        self.hub, self.redis, self.url = hub, redis, link.partition("/sign-in")[0]
        self.faults, self.checked = [], set()
        self._browser, self._contexts = browser, {}

    def tab(self, role, path="/", name=None):
        """Of the person who has that role, or that name."""
        if (name := name or role) not in self._contexts:
            token = self.hub.tokens.add(name, role, "tester").token
            self._contexts[name] = context = self._browser.new_context(base_url=self.url)
            context.set_default_timeout(PATIENCE_MS)
            context.on("weberror", lambda raised: self.faults.append(raised.error))
            context.on("console", self._hear)
            context.on("request", self._see)
            context.request.post("/sign-in", form={"token": token}, max_redirects=0)
        page = self._contexts[name].new_page()
        page.goto(path)
        return page

    def close_tabs(self):
        for context in self._contexts.values():
            for page in context.pages:
                page.close()

    def check(self, page):
        """Each address once: axe-core's default rules, and the width of a phone."""
        if (path := urlsplit(page.url).path) not in self.checked:
            self.checked.add(path)
            found = Axe().run(page, options={"resultTypes": ["violations"]})
            assert not found.violations_count, f"{path}\n{found.generate_report()}"
            usual = page.viewport_size
            page.set_viewport_size({"width": 375, "height": 700})
            beyond = "e => e.getBoundingClientRect().right > 375"
            assert not page.locator(".result").evaluate_all(f"all => all.some({beyond})"), path
            page.set_viewport_size(usual)

    def decide(self, page, button, said, kind=None, entries=1):
        """Double-click, reload and go Back: the ledger gains just `entries` of that kind."""
        self.check(page)
        start = self.hub.audit.head().seq
        page.get_by_role("button", name=button).first.dblclick()
        notice = page.get_by_role("status").filter(has_text=said)
        expect(notice).to_be_visible()
        assert page.reload().request.method == "GET"
        expect(notice).to_be_visible()
        back = page.go_back()
        assert back is None or back.request.method == "GET"
        page.go_forward()
        if kind:
            found = [e for e in self.hub.audit.search(kinds=[kind]).items if e.seq > start]
            assert len(found) == entries
            return found[0]
        return None

    def _hear(self, said):
        if said.type == "error" and "status of 4" not in said.text:  # a refusal is a page too
            self.faults.append(said.text)

    def _see(self, sent):
        if not sent.url.startswith((f"{self.url}/", "file:", "data:", "blob:")):
            self.faults.append(sent.url)


@contextmanager
def opened(folder):
    """A hub on an empty home, whose samples are all scored by a worker on Redis."""
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := os.environ.get("ADAPTMS_CHROMIUM") or next(filter(None, on_path), None)):
        pytest.skip("needs Chromium: put it on PATH, or name it in ADAPTMS_CHROMIUM")
    with ExitStack() as stack:
        redis, ready, stop = stack.enter_context(Redis(folder)), Future(), threading.Event()
        options = {"port": 0, "stop": stop, "on_ready": lambda *both: ready.set_result(both)}
        options |= {"redis": redis.url, "scorers": 0}
        (thread := threading.Thread(target=serve, args=[folder / "home"], kwargs=options)).start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        hub, link = ready.result(PATIENCE_MS / 1000)
        stack.enter_context(working(redis.url))
        playwright = stack.enter_context(sync_playwright())
        yield Desk(
            playwright.chromium.launch(executable_path=program, args=QUIET), hub, link, redis
        )


def press(page, name, role="button"):
    """By keyboard."""
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def follow(page, name):
    """A link, by a part of its text, until its page is there."""
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def is_refused(page, button):
    """The form of a page that has gone stale."""
    page.get_by_role("button", name=button).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing was done")
