"""What can go wrong for a watcher, on a real folder and hub."""

import io
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from adaptms_services.app import watchers
from adaptms_services.cli.output import say
from adaptms_services.client import Client
from adaptms_services.watcher import courier
from adaptms_services.watcher.loop import Watcher
from tests.integration.api.served import served
from tests.integration.sheets.files import discoverer, matrix, stored, write
from tests.integration.sheets.test_sheets import PLEX_F1
from tests.processes import until


class Link:
    """A watcher of the folder `share`, and its way to a hub."""

    def __init__(self, server, home):
        self.client = Client(server.url, (home / "token").read_text().strip())
        self.sent = []
        Path("share").mkdir(exist_ok=True)
        self.watcher = Watcher(
            Path("share"), self.send, Path("journal"), quiet_seconds=0.001, report=self.report,
            on_refused=say,
        )  # fmt: skip

    def send(self, files, options):
        self.sent += [name for _, name in files]
        return self.client.deliver(files, None, options)

    def report(self, state):
        self.client.get("/health")

    def until(self, condition):
        def polled():
            with suppress(Exception):
                self.watcher.poll()
            return condition(self.watcher.state)

        until(polled, 20)
        return self.watcher.state


@pytest.fixture
def link(server, home, caplog, monkeypatch):
    monkeypatch.setattr(courier, "_HOLD_SECONDS", (0, 0))
    caplog.set_level(logging.INFO, "adaptms_services")
    made = Link(server, home)
    with made.client:
        yield made


def test_a_lost_folder_is_said_and_taken_up_again(link, caplog):
    Path("share").rename("away")
    assert "cannot be read" in link.until(lambda state: state.condition == "folder_lost").problem
    matrix("away/m.tsv", "run_a")
    Path("away").rename("share")
    assert link.until(lambda state: state.delivered).condition == "watching"
    assert caplog.text.count("trying again") == 1 and "share again" in caplog.text


def test_what_is_not_read_is_listed_and_logged(link, caplog):
    write("share/failed/report.pg_matrix.tsv")
    write("share/crashed/report.log.txt", "out of memory")
    write("share/fine/report.log.txt", "done"), matrix("share/fine/report.pg_matrix.tsv", "run_a")
    write("share/results.zip", "x"), write("share/run_a.d.zip", "x")
    Path("share/elsewhere").symlink_to(Path("share/fine").resolve())
    state = link.until(lambda state: state.delivered and state.undelivered == 4)
    reasons = {file.name: file.reason for file in state.files}
    assert "empty" in reasons["failed/report.pg_matrix.tsv"]
    assert {"crashed/report.log.txt", "results.zip", "elsewhere"} < reasons.keys()
    assert all(caplog.text.count(name) == 1 for name in reasons)
    matrix("share/failed/report.pg_matrix.tsv", "run_b")
    assert link.until(lambda state: state.delivered == 2).undelivered == 3


def test_a_hub_that_refuses_the_host_name_has_refused_no_file(link, home):
    matrix("share/m.tsv", "run_a")
    link.client._http.headers["Host"] = "hub:8000"
    assert "--allow-host" in link.until(lambda state: state.condition == "failing").problem
    del link.client._http.headers["Host"]
    assert link.until(lambda state: state.delivered).condition == "watching"
    assert list(stored(home)) == ["run_a"]


def test_a_file_that_the_hub_will_not_take_keeps_no_other_waiting(home, monkeypatch):
    monkeypatch.setattr(courier, "_HOLD_SECONDS", (0, 0))
    matrix("share/a_large.tsv", *(f"run_{n}" for n in range(50)))
    matrix("share/b_small.tsv", "run_b")
    with served(home, max_upload_bytes=5_000) as server:
        link = Link(server, home)
        with link.client:
            state = link.until(lambda state: state.delivered)
    assert (state.condition, [file.name for file in state.files]) == ("failing", ["a_large.tsv"])


def test_a_name_that_the_output_cannot_spell_is_sent_once(link, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    write("share/Aβ.tsv", "nothing")
    write(os.fsdecode(b"share/M\xfcller.tsv"), "nothing")
    link.until(lambda state: state.undelivered == 2)
    link.watcher.poll()
    assert sorted(link.sent) == ["Aβ.tsv", "M?ller.tsv"]
    assert rb"A\u03b2.tsv" in output.buffer.getvalue()


def test_a_folder_states_its_site_and_a_mended_option_file_is_noticed(link, home):
    write("share/berlin/adaptms.toml", "site = Berlin"), matrix("share/berlin/1/m.tsv", "run_a")
    matrix("share/m.tsv", "run_b")
    assert "adaptms.toml" in link.until(lambda state: state.files).files[0].reason
    write("share/berlin/adaptms.toml", 'site = "Berlin"')
    link.until(lambda state: state.delivered == 2)
    assert stored(home, "site") == {"run_a": "Berlin", "run_b": None}


def test_a_plex_is_sent_again_with_the_sheet_that_it_lacked(link, home):
    discoverer("share/may/Proteins.txt")
    assert "no reference channel" in link.until(lambda state: state.files).files[0].reason
    write("share/may/sheet.tsv", *PLEX_F1)
    link.until(lambda state: state.delivered == 2)
    assert stored(home, "diagnosis") == {"Donor12": "well", "Donor13": "ill"}
    link.sent.clear(), link.watcher.poll()
    assert not link.sent
    discoverer("share/may/other_Proteins.txt", seed=1)
    link.until(lambda state: state.files)
    write("share/may/sheet.tsv", *PLEX_F1[:3], "Donor13|F1|127C|False|well")
    link.until(lambda _: link.sent.count("may/other_Proteins.txt") == 2)
    assert link.watcher.state.files, "another plex took the labels of the first"


def test_the_hubs_own_watcher_shows_in_status_and_live(adaptms, home, caplog):
    def watcher():
        return next(iter(adaptms("status --json").rows[0]["watchers"]), {})

    write("share/results.zip", "x")
    with served(home, watch=Path("share"), quiet_seconds=0.01) as server, server.owner() as client:
        until(lambda: watcher().get("undelivered"))
        assert "results.zip" in adaptms("status").out and "results.zip" in client.get("/live").text
        Path("share").rename("away")
        until(lambda: watcher()["condition"] == "folder_lost")
        assert "folder lost" in adaptms("status").out
        assert "are not arriving" in client.get("/live").text and "folder_lost" in caplog.text
    assert watcher()["condition"] == "stopped"
    adaptms("unwatch", watcher()["folder"])
    assert not watcher()


def test_a_watcher_that_goes_silent_shows_also_after_a_restart(adaptms, home, caplog, monkeypatch):
    monkeypatch.setattr(watchers, "SILENT_SECONDS", 0.3)
    state = {"computer": "astral", "folder": "D:\\results", "condition": "watching"}
    with served(home) as server, server.owner() as client:
        assert client.post("/api/watchers", json=state).is_success
    with served(home) as server, server.owner() as client:
        until(lambda: "on astral: silent" in caplog.text, 10)
        assert "astral: silent" in adaptms("status").out
        assert "stopped reporting" in client.get("/live").text
        assert client.post("/api/watchers", json=state).json()["condition"] == "watching"
