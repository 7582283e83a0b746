"""A torn log, a full disk, a clock set back, a damaged head and a read-only home."""

import os
import shutil
from contextlib import closing

import pytest

from adaptms.domain.errors import StoreError
from adaptms.domain.events import Erased, Refused
from adaptms.simulation.lab import Lab
from adaptms.store import ledger
from adaptms.store.store import Store
from adaptms_services.hub import Hub
from tests.integration.api.served import served
from tests.integration.hub.steps import add

SAMPLES = Lab(seed=1, proteins=50).draw(20)
GONE = SAMPLES[0]


@pytest.fixture
def home(tmp_path):
    with Hub(tmp_path / "home") as hub:
        add(hub, SAMPLES)
    return tmp_path / "home"


def holds(home, sample):
    return sample.measurement.values[:4].tobytes() in (home / ledger.FILE).read_bytes()


def test_a_torn_log_is_said_recorded_and_recovered_from(adaptms, tmp_path, caplog):
    with Hub(tmp_path / "running") as hub:
        for sample in SAMPLES:
            add(hub, [sample])
        acknowledged = hub.audit.head()
        home = shutil.copytree(tmp_path / "running", tmp_path / "home")
    log = home / "store.duckdb.wal"
    os.truncate(log, log.stat().st_size * 3 // 4)

    [lost] = adaptms("ledger --kind lost")
    assert lost["body"]["first"] < lost["body"]["last"] == acknowledged.seq
    assert "were lost" in caplog.text and "were lost" in adaptms("status")[0]["warnings"][0]
    [problem] = adaptms("verify", code=1)[0]["problems"]
    assert (problem["seq"], problem["lost"]) == (lost["body"]["first"], True)
    adaptms("backup", tmp_path / "backup")
    adaptms("restore", tmp_path / "backup", "--home", tmp_path / "restored")
    adaptms("verify --home", tmp_path / "restored", code=1)

    with Hub(home) as hub:
        add(hub, SAMPLES)
    [accepted] = adaptms("ledger accept-loss --reason resent")
    assert adaptms("verify")[0]["accepted_losses"] == [accepted]
    assert adaptms("ledger accept-loss") == adaptms("status")[0]["warnings"] == []
    adaptms("verify --head", acknowledged.head, code=1)


def test_a_backup_that_would_not_restore_is_not_made(adaptms, home, tmp_path):
    with closing(ledger.Ledger(home)) as opened:
        opened.query("DELETE FROM ledger WHERE seq = 5")
    adaptms("backup", tmp_path / "backup", code=1)
    assert not (tmp_path / "backup").exists()
    assert adaptms("ledger accept-loss") == [{"first": 5, "last": 5}]
    adaptms("backup", tmp_path / "backup")
    adaptms("restore", tmp_path / "backup", "--home", tmp_path / "restored")


def test_an_erasure_without_room_is_refused_before_it_is_recorded(adaptms, home, free_space):
    head = adaptms("ledger head")
    with free_space(10**5):
        adaptms("withdraw --erase", GONE.id, code=1)
        assert adaptms("ledger head") == head
    adaptms("withdraw --erase", GONE.id)
    assert (holds(home, GONE), holds(home, SAMPLES[1])) == (False, True)


def test_an_erasure_reaches_the_refusals_that_name_the_sample_or_subject(adaptms, home):
    refusals = [
        Refused(name=f"plate_{GONE.id}.tsv", reason="no quantities"),
        Refused(name="sheet.csv", reason=f'"{GONE.subject.lower()}" was born 1950-02-30'),
        Refused(name=f"{GONE.id}0.tsv", reason="another's"),
    ]
    with closing(Store(home)) as store:
        store.append(refusals, "test")
    adaptms("withdraw --erase", GONE.id)
    entries = sorted(adaptms("ledger --kind refused"), key=lambda entry: entry["seq"])
    assert [entry["erased"] for entry in entries] == [True, True, False]
    assert adaptms("verify")[0]["ok"]


def test_a_hub_starts_on_an_unfinished_erasure_and_shows_none_of_it(home, free_space, caplog):
    with closing(Store(home)) as store:
        seqs = tuple(entry.seq for entry in store.history.of_samples([GONE.id]))
        store.append([Erased(samples=(GONE.id,), subjects=(), entries=seqs)], "test")
    with free_space(10**5), Hub(home) as hub:
        assert "Free some space" in caplog.text and hub.audit.verify().ok
        assert "still on the disk" in hub.overview.warnings()[0]
        assert [entry.body for entry in hub.audit.entries() if entry.seq in seqs] == [{}, {}]
        with pytest.raises(StoreError, match="erasure"):
            hub.audit.query("FROM metadata")
    assert holds(home, GONE)
    Store(home).close()
    assert not holds(home, GONE)


def test_a_hub_on_a_full_disk_is_not_ready_until_there_is_space(home, free_space):
    with served(home) as server, server.client() as client:
        with free_space(0):
            answer = client.get("/health/ready")
        assert answer.status_code == 503 and "is full" in answer.json()["problem"]
        assert client.get("/health/ready").status_code == 200


def test_ledger_time_does_not_run_back_with_the_clock(home, monkeypatch):
    monkeypatch.setattr(ledger, "now", lambda: "2001-01-01T00:00:00.000000+00:00")
    with closing(Store(home)) as store:
        [last] = store.history.get([store.head.seq])
        for _ in range(2):
            store.append([Refused(name="late", reason="")], "test")
        first, second = (event.at for event in store.history.events(Refused))
        assert last.recorded_at < first < second
        assert store.history.seq_as_of(last.recorded_at) == last.seq


def test_a_zeroed_head_is_named_with_the_way_out(adaptms, home):
    (home / "head").write_bytes(bytes(86))
    with pytest.raises(StoreError, match=r"head is damaged.*Delete"):
        Hub(home)
    (home / "head").unlink()
    assert adaptms("verify")[0]["ok"]


@pytest.mark.parametrize("store_format", [1, 2])
def test_a_read_only_home_is_verified_and_left_as_it_is(
    adaptms, old_home, monkeypatch, store_format
):
    if store_format == 2:
        Store(old_home).close()
    before = {file: file.read_bytes() for file in old_home.iterdir()}
    access = os.access  # permissions would not stop root
    monkeypatch.setattr(os, "access", lambda p, *a, **k: p != old_home and access(p, *a, **k))
    [found] = adaptms("verify --sample SIM-000040 --task matched")
    assert found["ok"] and found["results_reproduced"]
    adaptms("token add someone", code=1)
    assert {file: file.read_bytes() for file in old_home.iterdir()} == before
