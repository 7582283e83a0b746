"""A sheet is a list of changes, and `inspect` shows those that `add` makes."""

import json
import random
from pathlib import Path

import pytest

from adaptms.formats.delivery import Upload, read_delivery
from adaptms_services.connecting import connect
from adaptms_services.ingest.events import format_event
from tests.integration.console.visitor import confirming
from tests.integration.sheets.files import discoverer, matrix, maxquant, stored, write
from tests.integration.sheets.test_sheets import PLEX_F1, plex_sheet

ROWS = "sample_id|diagnosis", "run_a|ill", "run_b|well"


def correct(home, sample_id, **metadata):
    with connect(home) as client:
        client.post("/api/events", {"sample_id": sample_id, "metadata": metadata})


@pytest.fixture
def labelled(adaptms):
    adaptms("add", matrix("m.tsv", "run_a", "run_b", "run_c"), "--sheet", write("s.tsv", *ROWS))


def test_preview_and_receipt_list_what_is_replaced(adaptms, home, labelled):
    sheet = write("swapped.tsv", "sample_id|diagnosis|age", "run_a|well|70", "run_b|well|")
    for command, diagnosis in ("inspect", "ill"), ("label", "well"):
        ran = adaptms(command, sheet)
        assert "Values: 1 new, 1 replaced" in ran.out
        assert 'run_a, diagnosis: "ill" -> "well"' in ran.err and "run_b" not in ran.err
        assert stored(home, "diagnosis")["run_a"] == diagnosis


@pytest.mark.parametrize("value", ["well", "Ill", None])
def test_an_unchanged_cell_never_undoes_a_correction(adaptms, home, labelled, value):
    correct(home, "run_a", diagnosis=value)
    adaptms("label s.tsv")
    adaptms("add m.tsv --sheet", write("s.tsv", *ROWS, "run_c|ill"))
    adaptms("backup saved"), adaptms("--home restored restore saved")
    said = adaptms("--home restored add", write("copy/other.tsv", *ROWS)).err
    assert f'run_a, diagnosis: stays "{value or ""}", not "ill"' in said
    assert "would undo a correction" in adaptms("status").out
    for either in home, Path("restored").absolute():
        assert stored(either, "diagnosis") == {"run_a": value, "run_b": "well", "run_c": "ill"}


def test_a_value_can_be_set_back_on_purpose(adaptms, home, labelled):
    def after(*command):
        adaptms(*command)
        return stored(home, "diagnosis")["run_a"]

    assert after("label", write("fix.tsv", ROWS[0], "run_a|well")) == "well"
    assert after("label s.tsv") == "well"
    assert after("label s.tsv --corrections overwrite") == "ill"
    assert after("label", write("s.tsv", ROWS[0], "run_a|unclear", ROWS[2])) == "unclear"
    assert after("label", write("s.tsv", *ROWS)) == "unclear"  # as if put back from a backup
    assert after("label", write("s.tsv", *ROWS, "run_c|ill")) == "ill"
    assert after("label", write("s.tsv", ROWS[0], "run_a|new")) == "new"
    assert after("label", write("s.tsv", *ROWS, "run_c|well")) == "new"  # not an edit of that one
    correct(home, "run_a", diagnosis="well")
    assert stored(home, "diagnosis")["run_a"] == "well"


def test_rows_that_travel_as_events_undo_nothing_either(adaptms, home, labelled):
    correct(home, "run_a", diagnosis="well", site="Kiel")
    write("adaptms.toml", 'site = "Berlin"')
    files = [Upload(Path(name), name) for name in ("m.tsv", "s.tsv", "adaptms.toml")]
    with connect(home) as client:
        for event in read_delivery(files).events():
            client.post("/api/events", json.loads(format_event(event)))
    assert stored(home)["run_a"] == {"diagnosis": "well", "site": "Kiel"}
    assert stored(home)["run_b"] == {"diagnosis": "well", "site": "Berlin"}


def test_an_old_sheet_does_not_bring_back_a_wrong_reference_channel(adaptms, home):
    runs, titles = matrix("m.tsv", "run_a", "run_b", "run_c"), "sample_id|plex|channel|is_reference"
    rows = "run_a|mixA|126|{}", "run_b|mixA|127N|{}", "run_c|mixA|127C|no"
    write("wrong.tsv", titles, *map(str.format, rows, ("yes", "no", "")))
    write("right.tsv", titles, *map(str.format, rows, ("no", "yes", "")))
    adaptms("label wrong.tsv"), adaptms("label right.tsv")
    [receipt] = adaptms("add --json --sheet wrong.tsv", runs).rows
    assert receipt["files"][0]["report"]["reference_channels"] == ["run_b"]


def test_rows_without_a_run_are_said_each_time_and_can_be_dropped(adaptms, home):
    sheet = write("s.tsv", "sample_id|subject|diagnosis", *(f"run_{x}|p{x}|ill" for x in "abcd"))
    for _ in range(2):
        assert "4 sheet rows did not match any run" in adaptms("label", sheet).err
    adaptms("add", matrix("m.tsv", "run_a"))
    [status] = adaptms("status --json").rows
    assert (status["samples"], status["awaiting"]) == (1, 3)
    adaptms("awaiting drop", code=1), adaptms("awaiting drop run_a", code=1)
    adaptms("awaiting drop run_b")
    assert [row["sample_id"] for row in adaptms("awaiting --json").rows] == ["run_c", "run_d"]
    assert len(adaptms("awaiting drop --sheet s.tsv --json").rows) == 2
    adaptms("add", matrix("m.tsv", "run_b"))
    assert stored(home, "diagnosis") == {"run_a": "ill", "run_b": None}
    assert "run_c" in adaptms("withdraw --subject pc --erase --json").out
    adaptms("label", sheet, code=1)
    assert stored(home, "diagnosis")["run_b"] == "ill"


def deliveries(chance):
    """Files of every kind of naming, whose reading depends on what is stored."""
    seed, pick = chance.randrange(2), chance.choice
    runs = [f"run_{x}" for x in chance.sample("abcd", 3)]
    labels = (f"{run}|{pick(['ill', 'well', ''])}|{pick(['', '', 'p1', 'p2'])}" for run in runs)
    channels = (f"run_{x}|mixB|{n}|{x == 'a'}" for n, x in enumerate("abcd", 1))
    tables = [
        matrix("m.tsv", *runs, seed=seed),
        matrix("n.tsv", *runs[:2], "F1"),
        discoverer(seed=seed),
        maxquant(),
    ]
    sheets = [
        write("labels.tsv", "sample_id|diagnosis|subject", *labels),
        write("plain.tsv", "sample_id|plex|channel|is_reference", *channels),
        write("f1.tsv", *PLEX_F1),
        plex_sheet("channel.{}"),
    ]
    options = pick([{}, {}, {"reference_channels": ["126"]}, {"site": "Kiel"}, {"source": "may"}])
    files = chance.sample(tables, chance.randrange(3)) or [pick(sheets)]
    named = [(file, file.name) for file in files]
    return named, pick([None, (sheet := pick(sheets), sheet.name)]), options


@pytest.mark.parametrize("seed", range(3))
def test_inspect_answers_what_add_then_does(home, seed):
    chance, changed = random.Random(seed), 0
    with connect(home) as client:
        for _ in range(15):
            delivery, head = deliveries(chance), client.get("/api/status")["ledger_entries"]
            shown = client.inspect(*delivery)
            assert client.get("/api/status")["ledger_entries"] == head
            assert client.deliver(*delivery) == shown
            held = {s["sample_id"]: s for s in client.get("/api/samples", limit=1000)["items"]}
            for name in shown.samples:
                # Of two files with one run, either may be the one that is taken.
                reports = [file.report for file in shown.files if name in file.samples]
                run = held[name]["measurement"]
                offered = [(report.depth[name], report.kind) for report in reports]
                assert (run["depth"], run["quantity"]) in (offered or [(30, "tmt_ratio")])
            for cell in (cell for cell in shown.changes.cells if cell.sample_id in held):
                value = cell.sheet if cell.outcome == "replaced" else cell.stored
                assert held[cell.sample_id]["metadata"].get(cell.column) == value
            changed += shown.counts.new + shown.changes.new
    assert changed


def test_the_command_shows_the_ids_and_ratios_that_the_store_decides(adaptms):
    adaptms("label", plex_sheet("channel.{}"))
    [shown] = adaptms("inspect --json", maxquant()).rows
    [receipt] = adaptms("add --json proteinGroups.txt").rows
    assert (shown["kind"], shown["samples"][0]) == ("tmt_ratio", "Donor12")
    assert receipt["files"][0]["report"].items() <= shown.items()
    assert shown["counts"] == receipt["counts"]


def test_the_console_lists_old_and_new_before_and_after(adaptms, labelled, server):
    def upload(sheet, **fields):
        with server.owner() as client:
            return client.post(
                "/start", data=fields, files={"sheet": (sheet.name, sheet.read_bytes())}
            ).text

    sheet = write("swapped.tsv", ROWS[0], "run_a|<b>well", "run_z|ill")
    row = "<td>diagnosis</td><td>ill</td><td>&lt;b&gt;well</td>"
    assert row in (page := upload(sheet)) and "1 stored value will be replaced" in page
    assert row in (page := upload(sheet, **confirming(page))) and "No run matches 1 row" in page
    assert "callout good" not in page
    assert "correction that the sheet would undo" in upload(write("old.tsv", *ROWS, "run_c|ill"))
