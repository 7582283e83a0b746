"""A lab's day in the console, each kind of work by the role that does it.

The tests share one hub and one browser, and run in order. Each leaves the worklist as it found it.
"""

import csv
import re
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from adaptms.domain.events import Kind
from adaptms.domain.reference import Reference
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.answers.watchers import WatcherState
from adaptms_services.web.console import routers
from adaptms_services.web.guards import MAX_BODY_BYTES
from tests.end_to_end.desk import follow, is_refused, opened, press
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    described,
    label,
    refresh,
    results,
    swapped,
)
from tests.integration.messaging.wiring import event_of

TASK = "diagnosis"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("desk")) as desk:
        yield desk


@pytest.fixture(scope="module")
def lab():
    return Lab(seed=1, proteins=150, effect=4, sites={"north": 0.5})


@pytest.fixture
def desk(shared):
    shared.faults.clear()
    yield shared
    shared.close_tabs()
    assert shared.faults == []


@pytest.fixture
def hub(desk, lab):
    """With its task, also when a test is run alone."""
    if not desk.hub.tasks.records():
        add(desk.hub, map(with_inverse, lab.draw(30)))
        define(desk.hub, changed(DISEASE, name=TASK))
        refresh(desk.hub, TASK)
    return desk.hub


def with_inverse(sample):
    """A task that is defined on this column reverses every call."""
    return described(sample, inverse=swapped(sample).metadata["diagnosis"])


def patients(hub, lab, n):
    add(hub, samples := lab.draw(n, labelled=False))
    hub.wait()
    return samples


def write_ambiguous(samples, path):
    """A plain matrix in log10, with values that could as well be log2."""
    table = Reference.of(samples)
    pd.DataFrame(np.transpose(table.values), table.proteins, table.sample_ids).to_csv(
        path, index_label="protein"
    )
    return path


def test_getting_started(desk, lab, tmp_path):
    page, samples = desk.tab("admin"), list(map(with_inverse, lab.draw(30)))
    expect(page.get_by_role("heading", level=1)).to_have_text("Getting started")
    page.get_by_label("Measurements").set_input_files(write_ambiguous(samples, tmp_path / "m.csv"))
    page.get_by_label("Sample sheet").set_input_files(write_sheet(samples, tmp_path / "s.csv"))
    press(page, "Read the files")
    expect(page.get_by_text("the scale is ambiguous")).to_be_visible()
    page.get_by_label("Scale").select_option("log10")
    press(page, "Read again")
    expect(page.get_by_text("on a log10 scale")).to_be_visible()
    assert not desk.hub.samples.count()
    press(page, "Store 30 samples")
    follow(page, "Next: define a task")
    desk.decide(page, "Define the task", "Defined the task", Kind.TASK)
    expect(page.locator("tbody .verdict")).to_have_count(20)
    desk.check(page)
    follow(page, "Worklist")
    expect(page.get_by_text("All is well.")).to_be_visible()


def test_a_large_upload_stores_only_the_file_that_was_shown(desk, hub, lab, tmp_path):
    first, second = lab.draw(2, case_share=1, labelled=False)
    with (large := write_matrix([second], tmp_path / "large.tsv")).open("a") as file:
        file.writelines(f"X{i}\tX{i}\t\t\t{'not detected ' * 140}\t\n" for i in range(20_000))
    page = desk.tab("submitter", "/start")
    held = []
    page.route("**/start", lambda route: held.append(route), times=1)
    page.get_by_label("Measurements").set_input_files(write_matrix([first], tmp_path / "small.tsv"))
    press(page, "Read the files")
    expect(page.get_by_role("button", name="Reading…")).to_be_visible()
    page.get_by_label("Measurements").set_input_files(large)
    held[0].continue_()
    expect(page.get_by_role("button", name="Read the files")).to_be_visible()
    expect(page.get_by_role("button", name="Store")).to_have_count(0)

    assert large.stat().st_size > 2 * MAX_BODY_BYTES
    press(page, "Read the files")
    expect(page.get_by_role("heading", name="large.tsv")).to_be_visible()
    desk.check(page)
    page.get_by_role("button", name="Store 1 sample").dblclick()
    follow(page, second.id)
    expect(page.locator(".call")).to_have_text("case")
    assert not hub.samples.get(first.id) and not list((hub.home / "scratch").iterdir())
    desk.decide(page, "Verify", "Verified.")


def test_live_follows_redis_without_taking_the_focus(desk, hub, lab):
    page, (first, second) = desk.tab("viewer", "/live"), lab.draw(2, labelled=False)
    expect(page.get_by_text("0 in the hub, 1 on Redis")).to_be_visible()
    desk.redis.send([event_of(first)])
    row = page.locator("#runs tr", has_text=first.id)
    expect(row.locator(".verdict")).to_be_visible()
    row.get_by_role("link", name=first.id).press("Shift")  # which focuses it, as Tab would
    desk.redis.send([event_of(second)])
    expect(page.locator("#results").get_by_role("link", name=second.id)).to_be_visible()
    expect(row.get_by_role("link", name=first.id)).to_be_focused()


def test_a_releaser_releases(desk, hub, lab):
    page = desk.tab("admin", f"/tasks/{TASK}/edit")
    page.get_by_label(re.compile("^Release")).select_option("manual")
    press(page, "See what would change")
    expect(page.get_by_role("row", name="Release automatic manual")).to_be_visible()
    desk.decide(page, "Save the change", "Saved.", Kind.TASK)
    patients(hub, lab, 3)

    page, stale = desk.tab("releaser"), desk.tab("releaser", "/audit/release")
    follow(page, "3 results to release")
    for tab in (page, stale):
        press(tab, "Tick all")
    made = desk.decide(page, "Release as", "Released 3 results.", Kind.RELEASED, 3)
    assert made.actor == "releaser"
    is_refused(stale, "Release as")
    follow(stale, "See that page as it is now")
    expect(stale.get_by_text("No result is waiting")).to_be_visible()
    hub.tasks.edit(TASK, {}, {"release": "automatic"}, "tester")


def test_an_admin_approves_and_rolls_back_and_a_submitter_reviews(desk, hub, lab):
    [patient] = patients(hub, lab, 1)
    hub.tasks.edit(TASK, {"label": "inverse"}, {"approval": "manual"}, "tester")
    page = desk.tab("admin", f"/tasks/{TASK}")
    # The scheduler may come first, and the refresh that is asked for then finds nothing new.
    desk.decide(page, "Refresh now", re.compile("Proposed|Unchanged"))
    follow(page, "Worklist")
    desk.check(page)
    follow(page, "A proposal to approve")
    stale = desk.tab("admin", page.url)
    expect(page.locator(".stat", has_text="Reversed")).to_be_visible()
    for tab in (page, stale):
        tab.get_by_label("Reason").fill("As agreed")
    desk.decide(page, "Approve", "Approved the proposal", Kind.PROMOTED)
    is_refused(stale, "Reject")
    desk.check(stale)
    hub.wait()

    review = desk.tab("submitter")
    follow(review, "to review")
    review.get_by_label(patient.id).check()
    desk.decide(review, "Acknowledge", "Acknowledged 1 changed call.", Kind.ACKNOWLEDGED)

    follow(page, "Version 1")
    page.get_by_label("Reason").fill("A doubtful column")
    made = desk.decide(page, "Roll back", "Rolled back to version 1.", Kind.ROLLED_BACK)
    assert (made.actor, made.body["reason"]) == ("admin", "A doubtful column")
    hub.tasks.edit(TASK, {"label": "diagnosis"}, {"approval": "automatic"}, "tester")
    refresh(hub, TASK)  # or the scheduler's would make the page stale
    page.reload()
    page.get_by_label("Reason").fill("Mended")
    desk.decide(page, "Lift the hold", "The hold is lifted", Kind.HOLD_LIFTED)
    hub.wait()
    hub.reviews.acknowledge([one.seq for one in hub.reviews.page().items], "", "tester")


def test_a_submitter_settles_a_conflict_and_a_mix_up(desk, hub, lab):
    stored, stranger = patients(hub, lab, 1)[0], lab.draw(1, labelled=False)[0]
    add(hub, [replace(stranger, id=stored.id)])
    add(hub, [described(lab.reinject(stored, "tube-2"), subject="somebody else")])
    page = desk.tab("submitter")
    follow(page, "1 run held under an id in use")
    page.get_by_role("radio", name="Another sample").check()
    page.get_by_label("New id, if").fill("plate-2")
    desk.decide(page, "Settle", 'now the sample "plate-2"', Kind.CONFLICT_SETTLED)
    follow(page, "Worklist")
    follow(page, "1 specimen possibly mixed up")
    desk.decide(page, "It is a different", "a specimen of its own", Kind.TWINS_SEPARATED)


def test_a_releaser_clears_a_qc_hold(desk, hub, lab):
    add(hub, [*(lab.pool() for _ in range(4)), *(runs := lab.draw(2, labelled=False))])
    lab.wear = 0.8
    add(hub, [lab.pool()])
    lab.wear = 0
    add(hub, [lab.pool()])
    page = desk.tab("releaser")
    follow(page, "2 runs on hold after a QC failure")
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    stale = desk.tab("releaser", "/qc")
    for tab in (page, stale):
        tab.get_by_label("Why the others may go").fill("The pool was degraded")
    desk.decide(page, "Clear the hold", "2 runs freed", Kind.QC_CLEARED)
    is_refused(stale, "Clear the hold")
    assert hub.browsing.rows([runs[0].id])[0].states == {TASK: "final"}


def test_refusals_stray_rows_and_a_silent_watcher(desk, hub):
    hub.samples.refuse("plate.zip", "it is an archive", "watcher")
    page = desk.tab("submitter")
    follow(page, "1 file or event refused")
    hub.samples.refuse("later.zip", "it is an archive", "watcher")
    desk.decide(page, "Mark as dealt with", "off the worklist")
    assert [one.name for one in hub.worklist.refusals()] == ["later.zip"]
    hub.worklist.dismiss_refusals(hub.audit.head().seq)

    label(hub, "typo", diagnosis="case")
    page = desk.tab("admin", "/samples/awaiting")
    page.get_by_label("typo").check()
    desk.decide(page, "Drop the ticked rows", "Dropped 1 row.", Kind.METADATA)

    state = {"computer": "lab-pc", "folder": "D:/out", "problem": "it has stopped reporting"}
    hub.watchers.report(WatcherState(**state, condition="silent"))
    follow(page, "Worklist")
    follow(page, "Files from D:/out on lab-pc are not arriving")
    desk.decide(page, "Expect no more", "Nothing more is expected")
    assert not hub.watchers.all()


def test_an_admin_sees_to_a_new_site(desk, hub, lab):
    add(hub, [described(sample, site="south") for sample in lab.draw(4)])
    hub.wait()
    page = desk.tab("admin")
    follow(page, "south is not qualified")
    expect(page.get_by_role("row", name="south")).to_contain_text("needs 4 more labelled")
    desk.check(page)
    follow(page, "Change the calibration of south")
    desk.decide(page, "Calibrate now", 'Calibrated site "south"')
    assert any(made.by_hand for made in hub.tasks.record(TASK).in_force)


def test_an_admin_removes_a_task_and_erases_a_subject(desk, hub, lab):
    define(hub, changed(DISEASE, name="dead", label="outcome", classes=("none", "such")))
    page = desk.tab("admin")
    follow(page, "The task dead has no model")
    follow(page, "Remove…")
    page.get_by_label("Reason").fill("It has no classes")
    desk.decide(page, "Remove the task", 'Removed "dead"', Kind.TASK_REMOVED)

    [leaving] = patients(hub, lab, 1)
    page.goto(f"/subject?id={leaving.subject}")
    desk.check(page)
    follow(page, "Withdraw…")
    expect(page.get_by_text("No model in use has learnt from them.")).to_be_visible()
    page.get_by_label("Erase their values").check()
    page.get_by_label("Reason").fill("Consent withdrawn")
    desk.decide(page, "Withdraw", "Erased 1 sample.", Kind.ERASED)
    assert not hub.samples.get(leaving.id)


def download(page, role, name, path):
    with page.expect_download() as started:
        page.get_by_role(role, name=name, exact=True).click()
    started.value.save_as(path)
    return path


def test_a_bundle_and_a_report(desk, hub, tmp_path):
    page, sample = desk.tab("admin", "/audit/export"), hub.samples.ids()[0]
    desk.decide(page, "Verify everything", "Verified")
    page.get_by_label("Id or name").fill(sample)
    press(page, "Prepare the bundle")
    with zipfile.ZipFile(download(page, "link", "Download the bundle", tmp_path / "b.zip")) as held:
        assert results(hub, sample)[0]["result_id"].encode() in held.read("manifest.json")
    desk.check(page)

    page.goto(f"/sample?id={sample}")
    shown = page.locator(".answer").inner_text()
    page.goto(download(page, "link", "Printable report", tmp_path / "report.html").as_uri())
    assert page.locator(".answer").inner_text() == shown
    desk.check(page)


def test_libreoffice_reads_the_workbook_as_it_was_written(desk, hub, lab, tmp_path):
    if not (office := shutil.which("soffice")):
        pytest.skip("needs LibreOffice: put soffice on PATH")
    names = ["007", "1E5", "=1+1", "MARCH1", "Müller"]
    add(hub, [described(s, subject=name) for name in names for s in lab.draw(1, labelled=False)])
    recorded = results(hub, task=TASK)
    page = desk.tab("viewer", "/audit/export")
    page.get_by_role("combobox", name="Task").select_option(TASK)
    book = download(page, "button", "Download", tmp_path / "results.xlsx")
    profile, as_utf8 = (tmp_path / "profile").as_uri(), "csv:Text - txt - csv (StarCalc):44,34,76"
    command = [office, f"-env:UserInstallation={profile}", "--headless", "--convert-to", as_utf8]
    subprocess.run([*command, book], cwd=tmp_path, check=True, capture_output=True, timeout=200)
    rows = list(csv.DictReader(book.with_suffix(".csv").read_text("utf-8").splitlines()))
    assert sorted(row["sample_id"] for row in rows) == sorted(r["sample_id"] for r in recorded)
    assert set(names) <= {row["subject"] for row in rows}
    assert float(rows[-1]["p(case)"]) == pytest.approx(
        recorded[-1]["probabilities"]["case"], abs=0.001
    )


def test_signing_out_or_revoking_clears_open_pages(desk, hub):
    sample = hub.samples.ids()[0]
    leaving = [desk.tab("viewer", path, "leaving") for path in ("/live", f"/sample?id={sample}")]
    revoked = desk.tab("viewer", "/live", "revoked")
    press(revoked, "Pause")
    follow(leaving[0], "Samples")
    press(leaving[0], "Sign out")
    desk.decide(desk.tab("admin", "/audit/access"), "Revoke revoked", "is signed out", Kind.ACCESS)
    leaving[0].go_back()
    for page in (*leaving, revoked):
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
        assert "SIM-" not in page.inner_text("body") + page.title()
    desk.checked.discard("/live")
    desk.check(revoked)


def test_a_new_token_is_shown_once_and_signs_in(desk):
    page = desk.tab("admin", "/audit/access")
    page.get_by_label("Name", exact=True).fill("Ada")
    page.get_by_role("button", name="Make a token").dblclick()
    token = page.locator("pre").inner_text()
    page.reload()
    assert token not in page.content()
    guest = desk.tab("viewer", name="guest")
    press(guest, "Sign out")
    guest.get_by_label("Token").fill(token)
    press(guest, "Sign in")
    expect(guest.get_by_text("Ada · viewer")).to_be_visible()


def test_every_other_page_is_accessible(desk, hub):
    sample, page = hub.samples.ids()[0], desk.tab("admin", "/tasks")
    for path in (
        "/tasks", "/samples", "/audit/proposals", "/audit/ledger", "/nowhere", "/start/question",
        f"/sample/what-if?id={sample}&task={TASK}&match=age",
    ):  # fmt: skip
        page.goto(path)
        desk.check(page)
    routes = [route for router in routers() for route in router.routes if "GET" in route.methods]
    missed = {r.path for r in routes if not any(map(r.path_regex.match, desk.checked))}
    assert missed == {"/session", "/sign-in", "/static/{name}"}  # which are no pages
