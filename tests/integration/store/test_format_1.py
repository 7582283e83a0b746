"""What users stored with release 0.1.0 opens whole, through the commands that they use."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from adaptms.domain.events import CallChanged
from adaptms.store.store import Store
from tests.fixtures.format1.make import content_hash


def assert_whole(adaptms, then):
    [found] = adaptms("verify --head", then["head"])
    assert (found["ok"], found["results_reproduced"]) == (True, then["reproduced"])
    assert found["not_replayable_count"] == then["not_replayable"]
    with closing(Store(Path(os.environ["ADAPTMS_HOME"]))) as store:
        recorded = store.results.recorded(store.results.seqs(superseded=True))
        results = [json.loads(found.json) for found in recorded]
        changed = {change.result_id for change in store.history.events(CallChanged)}
    for served, result in zip(adaptms("results --all"), results, strict=True):
        assert served.items() >= (result | {"call_changed": result["result_id"] in changed}).items()
        assert served["state"] in ("final", "superseded")
    assert {result["result_id"]: content_hash(result) for result in results} == then["results"]


def test_each_result_keeps_its_id_and_content_and_replays(adaptms, old_home, noted):
    assert_whole(adaptms, noted["home"])


def test_a_backup_restores(adaptms, released, noted):
    before = (released / "backup.duckdb").read_bytes()
    [restored] = adaptms("restore", released / "backup.duckdb")
    assert (restored["revoked_tokens"], adaptms("token list")) == (["lims"], [])
    assert_whole(adaptms, noted["backup"])
    assert (released / "backup.duckdb").read_bytes() == before


@pytest.mark.parametrize("name", ["sample.zip", "calibrated.zip"])
def test_an_audit_bundle_verifies(adaptms, released, noted, name):
    [found] = adaptms("verify", released / name, "--head", noted["backup"]["head"])
    assert found["ok"] and found["results_reproduced"] > 0


def test_tasks_tokens_and_withdrawals_stand(adaptms, old_home, noted):
    assert {token["name"] for token in adaptms("token list")} == {"lims"}
    assert [m["version"] for m in adaptms("models paper") if m["status"] == "in_use"] == [3]
    assert adaptms("history", noted["withdrawn"])[0]["withdrawn"]
    [erased] = adaptms("history", noted["erased"])
    assert (erased["erased"], erased["metadata"], erased["results"]) == (True, {}, [])


def test_what_a_killed_hub_left_in_its_log_is_kept(adaptms, released, noted, tmp_path):
    shutil.copytree(released / "killed", tmp_path / "home")
    assert adaptms("history late")[0]["metadata"] == {"note": "only in the log"}
    for head in (noted["early_head"], noted["killed_head"]):
        assert adaptms("verify --sample SIM-000040 --task matched --head", head)[0]["ok"]


def test_work_goes_on(adaptms, old_home, noted, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("sample_id,age\nSIM-000030,33\n")
    adaptms("label", sheet)
    [latest] = adaptms("results --sample SIM-000030 --task matched")
    assert latest["result_id"] not in noted["home"]["results"]
    assert latest["supersedes"] in noted["home"]["results"]
    [found] = adaptms("verify --result", latest["result_id"], "--head", noted["home"]["head"])
    assert (found["ok"], found["results_reproduced"]) == (True, 1)
