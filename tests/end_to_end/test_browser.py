"""The console in a real browser, against a real hub."""

import os
import shutil
import threading
from concurrent.futures import Future

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from adaptms.domain.reference import Reference
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.serving import serve
from tests.integration.hub.steps import DISEASE, add, define, refresh

PATIENCE_MS = 90_000  # the first model waits for a process to start, on a busy machine too
QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := os.environ.get("ADAPTMS_CHROMIUM") or next(filter(None, on_path), None)):
        pytest.skip("needs Chromium: put it on PATH, or name it in ADAPTMS_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def served(browser, tmp_path):
    """A serving hub on an empty home, and its sign-in link."""
    ready, stop = Future(), threading.Event()
    options = {"port": 0, "stop": stop, "on_ready": lambda *both: ready.set_result(both)}
    thread = threading.Thread(target=serve, args=[tmp_path / "home"], kwargs=options)
    thread.start()
    try:
        yield ready.result(PATIENCE_MS / 1000)
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def page(browser, served, tmp_path):
    """Signed in by the link. An error in the console or a request elsewhere fails the test."""
    link, faults = served[1], []
    ours = (link.partition("/sign-in")[0] + "/", tmp_path.as_uri(), "data:", "blob:")
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        page.goto(link)
        yield page
    assert faults == []


@pytest.fixture
def lab():
    return Lab(seed=1, proteins=150, effect=2.5, sites={"north": 0.5})


def press(page, name, role="button"):
    """By keyboard."""
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def write_ambiguous(samples, path):
    """A plain matrix in log10, with values that could as well be log2."""
    table = Reference.of(samples)
    pd.DataFrame(np.transpose(table.values), table.proteins, table.sample_ids).to_csv(
        path, index_label="protein"
    )
    return path


def test_getting_started(page, served, lab, tmp_path):
    hub, samples = served[0], lab.draw(30)
    expect(page.get_by_role("heading", level=1)).to_have_text("Getting started")
    page.get_by_label("Measurements").set_input_files(write_ambiguous(samples, tmp_path / "m.csv"))
    page.get_by_label("Sample sheet").set_input_files(write_sheet(samples, tmp_path / "s.csv"))
    press(page, "Read the files")
    expect(page.get_by_text("the scale is ambiguous")).to_be_visible()
    page.get_by_label("Scale").select_option("log10")
    press(page, "Read again")
    expect(page.get_by_text("on a log10 scale")).to_be_visible()
    assert not hub.samples.count()
    press(page, "Store 30 samples")
    press(page, "Next: define a task", "link")
    press(page, "Define the task")
    expect(page.get_by_role("heading", level=1)).to_have_text("First results for diagnosis")
    expect(page.locator("tbody .verdict")).to_have_count(20)

    [new] = lab.draw(1, case_share=1, labelled=False)
    press(page, "Add new runs", "link")
    page.get_by_label("Measurements").set_input_files(write_matrix([new], tmp_path / "new.tsv"))
    press(page, "Read the files")
    press(page, "Store 1 sample")
    press(page, new.id, "link")
    expect(page.locator(".call")).to_have_text("case")
    press(page, "Verify")
    expect(page.get_by_role("status")).to_contain_text("Verified.")


def test_a_rollback_and_its_report(page, served, lab, tmp_path):
    hub = served[0]
    add(hub, first := lab.draw(30))
    define(hub, DISEASE)
    refresh(hub)
    add(hub, lab.draw(20))
    refresh(hub)
    press(page, "Tasks", "link")
    press(page, "disease", "link")
    expect(page.locator(".stat").first).to_contain_text("Version 2")
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    page.get_by_role("form", name="Roll back").get_by_label("Reason").fill("A doubtful batch")
    press(page, "Roll back")
    expect(page.get_by_text("A rollback holds.")).to_be_visible()
    expect(page.locator(".stat").first).to_contain_text("Version 1")
    assert hub.tasks.record("disease").activation.reason == "A doubtful batch"

    hub.wait()
    press(page, "Samples", "link")
    press(page, first[0].id, "link")
    with page.expect_download() as download:
        press(page, "Printable report", "link")
    download.value.save_as(report := tmp_path / "report.html")
    page.goto(report.as_uri())
    expect(page.locator(".js-plotly-plot .xtick")).to_have_text(["v1", "v2", "v1 (2)"])


def test_live_refreshes_without_taking_the_focus(page, served, lab):
    add(served[0], [first := lab.draw(1)[0]])
    press(page, "Live", "link")
    add(served[0], [second := lab.draw(1)[0]])
    expect(page.get_by_role("link", name=second.id)).to_be_visible()
    page.get_by_role("link", name=first.id).press("Shift")  # which focuses it, as Tab would
    add(served[0], lab.draw(1))
    expect(page.locator(".stat strong").first).to_have_text("3")
    expect(page.get_by_role("link", name=first.id)).to_be_focused()
