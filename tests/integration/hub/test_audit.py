import shutil
import stat
import threading
import zipfile

import duckdb
import pytest

from adaptms.audit.backup import backup, restore
from adaptms.audit.bundle import verify_bundle, write_bundle
from adaptms.audit.verify import verify
from adaptms.domain.errors import InputError, StoreBusyError, StoreError
from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from tests.integration.hub.steps import DISEASE, add, define, results

SAMPLE = "SIM-000003"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    with Hub(home) as hub:
        add(hub, Lab(seed=2, proteins=300).draw(20))
        define(hub, DISEASE)
        hub.settle()
    return home


@pytest.fixture
def home(original, tmp_path):
    return shutil.copytree(original, tmp_path / "home")


def edit(home, sql):
    with duckdb.connect(home / "store.duckdb") as connection:
        return connection.execute(sql).fetchall()


def test_every_result_is_reproduced(hub):
    report = verify(hub._store)
    assert (report.ok, report.results_reproduced) == (True, 20)
    assert verify(hub._store, hub._store.results.seqs([SAMPLE])).results_reproduced == 1


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ("UPDATE ledger SET payload = 'x'::BLOB || payload[2:]", "measurement"),
        (
            'UPDATE ledger SET body = replace(body, \'"diagnosis":"\', \'"diagnosis":"x\')',
            "metadata",
        ),
        ("UPDATE ledger SET payload = payload[:-9] || 'x'::BLOB || payload[-7:]", "result"),
        ("UPDATE ledger SET body = replace(body, '0.', '1.')", "result"),
        ("UPDATE ledger SET actor = 'someone else'", "metadata"),
        ("UPDATE ledger SET recorded_at = '2001'", "result"),
        ("UPDATE ledger SET body = NULL, payload = NULL", "measurement"),
        ("DELETE FROM ledger", "measurement"),
        ("DELETE FROM ledger", "metadata"),
        ("DELETE FROM ledger", "result"),
    ],
)
def test_an_edit_is_caught_and_its_row_named(home, change, kind):
    row = f"WHERE kind = '{kind}' AND sample_id = '{SAMPLE}'"
    [(seq,)] = edit(home, f"SELECT seq FROM ledger {row}")
    edit(home, f"{change} {row}")
    with Hub(home) as hub:
        assert [problem.seq for problem in verify(hub._store).problems] == [seq]


def test_cutting_off_the_end_stays_visible_when_work_goes_on(home):
    [(seq,)] = edit(home, "SELECT min(seq) FROM ledger WHERE kind = 'result'")
    edit(home, f"DELETE FROM ledger WHERE seq >= {seq}")
    with Hub(home) as hub:
        assert verify(hub._store).problems[0].seq == seq
        assert len(results(hub)) == 20
        assert verify(hub._store).problems[0].seq == seq


def test_an_exported_head_catches_a_chain_that_was_written_again(home):
    with Hub(home) as hub:
        head = verify(hub._store).head
        assert verify(hub._store, head=head).ok
    edit(home, "DELETE FROM ledger WHERE kind = 'result'")
    edit(home, "DELETE FROM ledger WHERE seq > (SELECT seq FROM ledger WHERE kind = 'promoted')")
    (home / "head").unlink()
    with Hub(home) as hub:
        hub.settle()
        assert verify(hub._store).ok
        assert not verify(hub._store, head=head).ok


def test_a_result_that_was_recorded_wrongly_fails_its_replay(hub):
    [entry] = hub._store.history.read(hub._store.results.seqs([SAMPLE]))
    p = repr(entry.event().probabilities["case"])
    [(_, json)] = hub._store.results.recorded([entry.seq])
    wrong = json.replace(p.encode(), repr(float(p) + 1e-5).encode())
    with hub._store.transaction("tester") as transaction:
        transaction.add(entry.event(), wrong)
    [problem] = verify(hub._store).problems
    assert "replays as" in problem.problem


def test_an_audit_bundle_verifies_alone_and_names_nobody_else(hub, tmp_path):
    write_bundle(hub._store, hub._store.results.seqs([SAMPLE]), path := tmp_path / "a.zip")
    head = verify(hub._store).head
    report = verify_bundle(path, head)
    assert (report.ok, report.results_reproduced, report.head) == (True, 1, head)
    assert not verify_bundle(path, "1:" + "0" * 64).ok
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    model = hub._scorer.model(results(hub, SAMPLE)[0]["model_id"])
    everything = b"".join(files.values()) + repr(model.sample_ids).encode()
    assert SAMPLE.encode() in everything
    assert b"SIM-000004" not in everything and b"subj-00004" not in everything.lower()
    for name in (name for name in files if name.startswith(("payloads/", "results/"))):
        with zipfile.ZipFile(forged := tmp_path / "forged.zip", "w") as archive:
            for other, content in (files | {name: files[name] + b" "}).items():
                archive.writestr(other, content)
        assert not verify_bundle(forged).ok


def test_a_backup_made_while_writing_restores_to_a_store_that_verifies(hub, lab, tmp_path):
    samples = lab.draw(40)
    hub.start_scoring()
    writer = threading.Thread(target=lambda: [add(hub, [s]) for s in samples[20:]])
    writer.start()
    backup(hub._store, path := tmp_path / "it's a backup")
    writer.join()
    restore(path, tmp_path / "new")
    with Hub(tmp_path / "new") as restored:
        assert len(results(restored)) == len(restored._store.samples) >= 20
        assert verify(restored._store).ok
    with pytest.raises(InputError, match="has a store already"):
        restore(path, tmp_path / "new")


def test_a_damaged_backup_is_not_restored(home, tmp_path):
    edit(home, "DELETE FROM ledger WHERE seq = 5")
    with pytest.raises(InputError, match="entry 5"):
        restore(home / "store.duckdb", tmp_path / "new")
    assert not (tmp_path / "new" / "store.duckdb").exists()


def test_a_home_has_one_owner_and_only_they_can_read_it(hub, home):
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    with pytest.raises(StoreBusyError, match="in use"):
        Hub(home)


def test_a_newer_store_is_refused(home):
    edit(home, "UPDATE settings SET value = '3' WHERE name = 'format'")
    with pytest.raises(StoreError, match=r"format 3.*Upgrade adaptms"):
        Hub(home)


def test_the_ledger_is_searched_as_text(hub):
    found = hub._store.history.search(SAMPLE.lower(), limit=50)
    assert [entry.kind for entry in found] == ["result", "measurement", "metadata"]
    assert hub._store.history.search("SIM%", limit=50) == []
    assert hub._store.results.seq_of(found[0].event().result_id) == found[0].seq
