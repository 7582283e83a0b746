"""The views, on a backup with a plain client, and through `adaptms query`."""

import re
import shutil
import threading
import time
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from adaptms.domain.errors import InputError, StoreBusyError
from adaptms.store import sql_process
from adaptms.store.ledger import Ledger
from adaptms.store.sql import Limits
from adaptms.store.store import Store
from adaptms.store.views import DOCUMENTED
from adaptms.store.vocabulary import unpack
from adaptms_services.hub import Hub
from tests.integration.api.served import served
from tests.integration.store.test_large_entries import run

MANUAL = (Path(__file__).parents[3] / "docs" / "sql.md").read_text()
ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"


@pytest.fixture(scope="module")
def upgraded(released, tmp_path_factory):
    """A store of the release, and a plain client on a backup of it."""
    home = shutil.copytree(released / "home", tmp_path_factory.mktemp("sql") / "home")
    with Hub(home) as hub:
        hub.audit.backup(backup := home.with_name("lab.duckdb"))
    with closing(Store(home)) as store, duckdb.connect(backup, read_only=True) as client:
        yield store, lambda sql: client.execute(sql).fetchall()


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path)) as opened:
        opened.append([run(1, 10), run(2, 10)], "test")
        yield opened


def test_the_manual_lists_each_view_with_its_columns_and_its_examples_run(upgraded):
    _, select = upgraded
    for view in DOCUMENTED:
        listed = re.search(rf"^\| `{view}` \|.*\|(.*)\|$", MANUAL, re.MULTILINE)[1]
        assert re.findall(r"\w+", listed) == [row[0] for row in select(f"DESCRIBE {view}")]
    examples = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert examples and all(map(select, examples))
    with closing(sql_process._open(str(upgraded[0].home.with_name("lab.duckdb")), 10**9)) as opened:
        for example in examples:
            sql_process._check(opened, example)


def test_a_backup_is_for_older_clients_and_a_restored_store_is_not(upgraded, adaptms, tmp_path):
    version = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal"
    store, select = upgraded
    assert select(version) == [("v1.4.0+",)]
    adaptms("restore", store.home.with_name("lab.duckdb"))
    with duckdb.connect(tmp_path / "home" / "store.duckdb", read_only=True) as client:
        assert client.execute(version).fetchall() != select(version)


def test_the_views_of_samples_say_what_the_store_says(upgraded, noted):
    store, select = upgraded
    samples = {sample.sample_id: sample for sample in store.samples}
    assert noted["erased"] not in samples and samples[noted["withdrawn"]].withdrawn
    assert set(select("SELECT sample_id, subject, withdrawn, seq FROM samples")) == {
        (name, s.metadata.get("subject"), s.withdrawn, s.measurement.seq)
        for name, s in samples.items()
    }
    known = store.samples.all_metadata()
    fields = [(name, *pair) for name in known for pair in known[name].items()]
    assert sorted(select("FROM metadata")) == sorted(fields)
    loaded = store.samples.measurements([sample.measurement for sample in samples.values()])
    assert sorted(select("SELECT sample_id, protein, intensity FROM intensities")) == sorted(
        (name, *pair)
        for name, sample in samples.items()
        for measured in [loaded[sample.measurement.seq]]
        for pair in zip(measured.proteins, measured.values.tolist(), strict=True)
    )


def test_the_views_of_models_and_results_say_what_the_store_says(upgraded, noted):
    store, select = upgraded
    tasks = store.tasks.ever()
    assert set(select("SELECT task FROM tasks WHERE NOT removed")) == {
        (record.name,) for record in store.tasks
    }
    models = {(name, m.version, m.model_id) for name, r in tasks.items() for m in r.models.values()}
    assert set(select("SELECT task, version, model_id FROM models")) == models
    assert set(select("SELECT DISTINCT task, version, model_id FROM feature_lists")) == models
    assert dict(select("SELECT task, model_id FROM models WHERE in_use")) == {
        record.name: record.model.model_id for record in store.tasks if record.model
    }
    assert {found for (found,) in select("SELECT result_id FROM results")} == {
        *noted["home"]["results"]
    }
    assert dict(select("SELECT seq, probabilities FROM results WHERE latest")) == {
        result.seq: result.probabilities for t in tasks for result in store.results.all_latest(t)
    }


def test_the_command_asks_a_running_hub_and_only_an_admin_may(adaptms, tmp_path):
    (sheet := tmp_path / "run.tsv").write_text("protein\trun-1\nP1\t1000.5\nP2\t2000\n")
    adaptms("add", sheet)
    [viewer] = adaptms("token add reader --role viewer")
    with served(tmp_path / "home") as server:
        text = "SELECT protein, intensity, 'nan'::DOUBLE AS protein FROM intensities ORDER BY 2;"
        assert adaptms("query", text) == [
            {"protein": "P1", "intensity": 1000.5, "protein_": None},
            {"protein": "P2", "intensity": 2000, "protein_": None},
        ]
        adaptms("query", "FROM settings", code=1)
        with server.client(viewer["token"]) as client:
            assert client.post("/api/query", json={"sql": "SELECT 1"}).status_code == 403


def test_only_one_select_from_the_views_is_let_through(ledger, tmp_path):
    (file := tmp_path / "private.csv").write_text("a\n1\n")
    ledger.close()
    refused = [
        "", "SELECT 1; SELECT 2", "DELETE FROM ledger", "SET threads = 2", "CHECKPOINT",
        f"ATTACH '{tmp_path}/other'", f"COPY samples TO '{file}'", "LOAD json", "PRAGMA version",
        "FROM settings", "FROM store.main.SETTINGS", "FROM ledger", "FROM entries", "FROM pieces",
        "SELECT (SELECT max(value) FROM settings)", "SUMMARIZE settings", "SHOW ALL TABLES",
        "FROM settings, (WITH settings AS (SELECT 1) FROM settings) s",
        "FROM samples UNION ALL BY NAME FROM settings", "PIVOT settings ON name IN ('secret')",
        "FROM query('FROM settings')", "FROM query_table('settings')", "FROM duckdb_settings()",
        "FROM histogram(settings, value)", "FROM pragma_storage_info('settings')",
        "SELECT json_serialize_plan('FROM settings')", "SELECT current_setting('temp_directory')",
        "SELECT 'FROM settings'.json_serialize_plan()", "EXPLAIN FROM settings",
        "WITH gone AS (DELETE FROM ledger RETURNING *) FROM gone",
        f"FROM '{file}'", f"FROM read_text('{file}')", "FROM read_blob('live://store')",
    ]  # fmt: skip
    with closing(sql_process._open(str(ledger.path), 10**9)) as connection:
        for text in refused:
            with pytest.raises(InputError):
                sql_process._check(connection, text)
        sql_process._check(connection, "WITH mine AS (FROM samples) FROM mine, range(3)")
        # Should a query ever pass the check, the connection itself refuses these.
        for text in (f"FROM '{file}'", "DELETE FROM ledger", "SET enable_external_access = true"):
            with pytest.raises(duckdb.Error):
                connection.execute(text)


def test_rows_bytes_memory_and_time_are_bounded(ledger):
    found = ledger.user_query("FROM range(1000000000000)", Limits(rows=3))
    assert (found.rows, found.truncated) == ([[0], [1], [2]], True)
    found = ledger.user_query("SELECT repeat('x', 400) FROM range(3)", Limits(answer_bytes=1000))
    assert (len(found.rows), found.truncated) == (2, True)
    with pytest.raises(InputError, match="memory"):
        ledger.user_query("SELECT repeat('x', 3000000000)")
    with pytest.raises(InputError, match="took over"):
        ledger.user_query(ENDLESS, Limits(seconds=0.5))


def test_a_query_reads_a_large_store_rightly_while_it_is_written(ledger):
    drafts = [run(seed, 2000) for seed in range(3, 1500)]
    ledger.append([drafts[0]._replace(kind="proteins", body='{"names":["P0"],"genes":{}}')], "test")
    ledger.append(drafts, "test")
    stop = threading.Event()

    def write():
        while not stop.wait(0.02):
            ledger.append([run(0, 200_000)], "test")

    (writer := threading.Thread(target=write)).start()
    try:
        found = ledger.user_query("SELECT sample_id, intensity FROM intensities")
    finally:
        stop.set()
        writer.join()
    first = {draft.sample_id: unpack(draft.payload)[1][0] for draft in drafts}
    assert first.items() <= dict(found.rows).items()


def test_an_erasure_ends_a_query_and_does_not_wait_for_it(ledger):
    def erase():
        time.sleep(0.3)
        ledger.purge([1])

    (eraser := threading.Thread(target=erase)).start()
    with pytest.raises(StoreBusyError, match="erasure"):
        ledger.user_query(ENDLESS)
    eraser.join()
    assert ledger.user_query("SELECT sample_id FROM samples").rows == [["run-2"]]
