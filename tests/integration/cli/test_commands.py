import getpass
import re
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from adaptms.simulation.files import write_matrix, write_sheet
from adaptms_services.app.results import Results
from adaptms_services.cli.main import main
from adaptms_services.web.api import waiting
from tests.integration.api.served import served
from tests.integration.hub.steps import described, eventually, swapped
from tests.processes import PASSWORD, Redis

TASK = "--label diagnosis --class control --class case --method paper --top 10"


def test_score_prints_its_samples_results_and_goes_past_a_refused_file(adaptms, either, lab):
    samples = lab.draw(3, labelled=False)
    for sample in samples:
        write_matrix([sample], Path("runs", sample.id, "report.pg_matrix.tsv"))
    Path("runs/cut.tsv").write_text("Protein.Group\n")
    ran = adaptms("score runs absent.tsv --json", code=1)
    assert sorted(row["sample_id"] for row in ran.rows) == [sample.id for sample in samples]
    assert "cut.tsv" in ran.err and "absent.tsv: no such file" in ran.err
    first = samples[0].id
    [result] = adaptms(f"score runs/{first} --json").rows
    assert result in ran.rows
    assert adaptms(f"results --sample {first} --all --json").rows == [result]
    assert re.search(rf"{first} +disease +{result['status']}", adaptms("results").out)
    assert "cut.tsv" in adaptms("status").out


def test_score_says_which_tasks_are_not_ready_or_do_not_apply(adaptms, lab):
    adaptms(f"task add strict {TASK} --min-per-class 40")
    adaptms(f"task add northern {TASK} --where site=north")
    samples = lab.draw(1, "south", labelled=False)
    write_matrix(samples, "run.tsv"), write_sheet(samples, "sheet.csv")
    ran = adaptms("score run.tsv --sheet sheet.csv --json")
    assert [row["task"] for row in ran.rows] == ["disease"]
    assert re.search(r'"strict".*not ready.*needs 40', ran.err)
    assert re.search(r'"northern".*does not apply.*"south"', ran.err)


def test_score_does_not_wait_for_a_hub_without_a_scorer(adaptms, home, lab):
    [sample] = lab.draw(1, labelled=False)
    write_matrix([replace(sample, id="SIM-000001")], "again.tsv")
    with served(home, scorers=0):
        ran = adaptms("score again.tsv --revises --json", code=1)
    assert "no scorer" in ran.err and ran.rows == []  # not the result of the earlier revision


def test_a_rollback_is_recorded_held_reviewed_and_lifted(adaptms, either):
    assert "now uses version 1" in adaptms("rollback --reason doubt").out
    adaptms("rescore")
    versions = adaptms("models --json").rows
    assert [version["status"] for version in versions] == ["in_use", "superseded"]
    decision = versions[0]["decisions"][-1]
    assert (decision["actor"], decision["reason"]) == (getpass.getuser(), "doubt")
    [history] = adaptms("history SIM-000001 --json").rows
    assert [r["provenance"]["model_version"] for r in history["results"]] == [1, 2, 1]
    then = history["results"][1]
    assert adaptms(f"results --sample SIM-000001 --json --as-of {then['issued_at'][:22]}9999").rows
    assert "(held)" in adaptms("task").out
    adaptms("rollback disease --lift")
    assert adaptms("promote disease 2 --json").rows[0]["held"] is False


def test_swapped_labels_are_blocked_and_pass_once_corrected(adaptms, lab):
    batch = lab.draw(20)
    write_matrix(batch, "batch.tsv"), write_sheet(list(map(swapped, batch)), "sheet.tsv")
    assert "20 new" in adaptms("add batch.tsv --sheet sheet.tsv").out
    out = adaptms("refresh").out
    assert "blocked" in out and "mislabelled" in out
    assert re.search(rf"{batch[0].id} .*20 new samples", out)  # the batch that it came in
    assert f"blocked by gate for {getpass.getuser()}" in adaptms("models").out
    write_sheet(batch, "sheet.tsv")
    assert adaptms("label sheet.tsv --json").rows[0]["counts"]["metadata_changed"] == 20
    assert adaptms("refresh disease --json").rows[0]["outcome"] == "promoted"
    assert adaptms("monitor --json").rows[0]["live"]["overall"]["n"] == 26
    write_matrix(lab.draw(20, labelled=False), "patients.tsv"), adaptms("add patients.tsv")
    adaptms("promote disease 3")
    changes = adaptms("changes --json").rows
    assert changes and str(changes[0]["seq"]) in adaptms("changes list").out
    adaptms(f"changes acknowledge {changes[0]['seq']}")
    assert len(adaptms("changes acknowledge --all --json").rows) == len(changes) - 1
    assert adaptms("changes --json").rows == []


def test_history_says_what_changed_about_a_call(adaptms, lab):
    batch = lab.draw(20)
    write_matrix(batch, "batch.tsv"), write_sheet(list(map(swapped, batch)), "sheet.tsv")
    adaptms("add batch.tsv --sheet sheet.tsv"), adaptms("refresh"), adaptms("promote")
    taken_back = [
        c
        for c in adaptms("ledger --kind call_changed --json").rows
        if c["body"]["previous_call"] == c["body"]["call"]
    ]
    sample, call = taken_back[0]["sample_id"], taken_back[0]["body"]["call"]
    assert f"called {call} to uncertain {call}" in adaptms("history", sample).out


def test_a_rollback_past_a_withdrawal_says_what_was_rebuilt(adaptms):
    adaptms("withdraw SIM-000002")
    assert "version 4, rebuilt from version 1" in adaptms("rollback disease 1").out
    assert re.search(r"disease +4 +1 .*in_use", adaptms("models").out)
    assert "features" not in adaptms("models --json").rows[0]


def test_a_site_is_calibrated_and_the_calibration_lifted(adaptms, lab):
    samples = lab.draw(12, "south")
    write_matrix(samples, "south.tsv"), write_sheet(samples, "sheet.tsv")
    adaptms("add south.tsv --sheet sheet.tsv")
    assert "12 labelled runs" in adaptms("calibrate --site south").out
    assert adaptms("task show --json").rows[0]["calibrated_sites"] == ["south"]
    adaptms("calibrate disease --site south --lift")
    assert adaptms("task show --json").rows[0]["calibrated_sites"] == []


def test_bundles_backups_and_erasure(adaptms, either):
    head = adaptms("ledger head").out.strip()
    [whole] = adaptms(f"verify --json --head {head}").rows
    assert whole["results_reproduced"] == len(adaptms("results --all --json").rows)
    adaptms("bundle one.zip --sample SIM-000001")
    assert "reproduced: 2" in adaptms(f"--home nowhere verify one.zip --head {head}").out
    assert not Path("nowhere").exists()
    adaptms("backup store.backup")
    assert "never overwritten" in adaptms("backup store.backup", code=1).err
    assert Path("store.backup").stat().st_mode & 0o077 == 0
    adaptms("restore store.backup --home restored")
    assert adaptms("verify --json --home restored").rows == [whole]


def test_an_erased_sample_is_gone_and_the_chain_still_verifies(adaptms):
    assert "backups" in adaptms("withdraw SIM-000002 --erase").out
    assert adaptms("results --all --sample SIM-000002 --json").rows == []
    assert "not replayable" in adaptms("verify").out
    assert "SIM-000002" in adaptms("ledger --kind erased --json").out


def test_verify_names_an_edited_row(adaptms, home):
    with duckdb.connect(home / "store.duckdb") as file:
        [(seq,)] = file.execute(
            "UPDATE ledger SET actor = 'x' WHERE kind = 'metadata' AND sample_id = 'SIM-000003' "
            "RETURNING seq"
        ).fetchall()
    assert f"entry {seq} (metadata SIM-000003)" in adaptms("verify", code=1).err
    assert adaptms("verify --sample SIM-000003 --json", code=1).rows[0]["ok"] is False


READINGS = {
    "status": "disease",
    "task show disease": "min per class",
    "models list disease": "in_use",
    "models show": "stability",
    "models compare": "from version 1 to version 2",
    "monitor": "live accuracy",
    "history --sample SIM-000001": "revision 1",
    "history SUBJ-00001": "under version 2",
    "results --all --subject SUBJ-00001": "first_model",
    "ledger promoted": "tester",
    "ledger export": '"digest"',
    "webhook": "No webhooks",
}


def test_reading_commands_write_nothing(adaptms, home):
    with duckdb.connect(home / "store.duckdb", read_only=True) as file:
        before = file.execute("SELECT count(*) FROM ledger").fetchone()[0]
    for line, shown in READINGS.items():
        assert shown in adaptms(line).out
    assert adaptms("ledger head --json").rows[0]["seq"] == before


def test_a_named_token_works_from_elsewhere_within_its_role(adaptms, server, lab, monkeypatch):
    write_matrix(lab.draw(1, labelled=False), "run.tsv")
    monkeypatch.setenv("ADAPTMS_TOKEN", adaptms("token add bench --role submitter").out.strip())
    remote = f"--home elsewhere --url {server.url}"
    assert len(adaptms(f"{remote} score run.tsv --json").rows) == 1
    assert "role admin" in adaptms(f"refresh {remote}", code=1).err
    assert adaptms("ledger --kind measurement --limit 1 --json").rows[0]["actor"] == "bench"
    assert [token["name"] for token in adaptms("token list --json").rows] == ["bench"]
    adaptms("token revoke bench")
    assert "valid token" in adaptms(f"{remote} results", code=1).err
    assert not Path("elsewhere").exists()


def test_dead_letters_and_missing_workers_of_a_hub_on_redis(adaptms, home, lab, monkeypatch):
    monkeypatch.setattr(waiting, "NO_SCORER_SECONDS", 0.3)
    write_matrix(lab.draw(1, labelled=False), "run.tsv")
    with Redis(home.parent) as redis, served(home, redis=redis.url, scorers=0):
        assert "no scorer" in adaptms("score run.tsv", code=1).err
        redis.send(["{oops"])
        [letter] = eventually(lambda: adaptms("dead --json").rows)
        assert "malformed" in letter["reason"]
        assert adaptms(f"dead retry {letter['id']} --json").rows == [{"retried": 1}]
        status = adaptms("status").out
        assert re.search("connected +yes", status) and PASSWORD not in status


def test_a_fault_in_a_route_is_one_line_and_frees_the_store(adaptms, capsys, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(Results, "choose", lambda *_, **__: 1 / 0)
        main(["results"])
    [line] = capsys.readouterr().err.splitlines()
    assert ended.value.code == 1 and "ZeroDivisionError" in line
    assert len(adaptms("results --json").rows) == 30


def test_webhooks_are_added_listed_and_removed(adaptms):
    url = "https://lims.test/hook?key=1&a=b"
    secret = adaptms(f"webhook add {url}").out.strip()
    listed = adaptms("webhook list").out
    assert url in listed and secret not in listed
    adaptms(f"webhook remove {url}")
    assert adaptms("webhook --json").rows == []


def test_users_text_is_printed_as_text(adaptms, lab):
    [sample] = lab.draw(1, labelled=False)
    odd = described(replace(sample, id="[bold]x&y=1#%41"), note="\x1b[2J\u202eend")
    write_matrix([odd], "run.tsv"), write_sheet([odd], "sheet.tsv")
    assert odd.id in adaptms("score run.tsv --sheet sheet.tsv").out
    adaptms("rollback --reason", odd.metadata["note"])
    out = adaptms("history", odd.id).out + adaptms("models").out
    assert r"\x1b[2J\u202eend" in out and out.replace("\n", "").isprintable()


def test_inspect_stores_nothing(adaptms, lab):
    samples = lab.draw(3)
    write_matrix(samples, "runs.tsv"), write_sheet(samples[1:], "sheet.csv")
    [report] = adaptms("--home unused inspect runs.tsv --json --export out.tsv").rows
    assert report["samples"] == [sample.id for sample in samples]
    assert {"format", "quantity", "scale"} <= report.keys() and not Path("unused").exists()
    assert pd.read_csv("out.tsv", sep="\t", index_col=0).shape == (report["proteins"], 3)
    ran = adaptms("inspect runs.tsv --sheet sheet.csv")
    assert re.search(r"matched +2", ran.out) and samples[0].id in ran.err
    assert adaptms("inspect sheet.csv --json").rows[0]["rows"] == 2
    assert "being read" in adaptms("inspect runs.tsv --export runs.tsv", code=1).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("results --sample nobody", 'no sample "nobody"'),
        ("history nobody", 'no sample or subject "nobody"'),
        ("report nobody", 'no sample or subject "nobody"'),
        ("report SIM-000001 --task other", 'no task "other"'),
        ("refresh ..", 'no task ".."'),
        ("promote disease 9", 'no model "9"'),
        ("task add a --class x", "needs --label"),
        (f"task add a {TASK} --every soon", "not a duration"),
        (f"task add a {TASK} --where site", "COLUMN=VALUE"),
        (f"task add a {TASK} --top 0", "top"),
        ("label absent.xlsx", "no such file"),
        ("add .. --sheet ..", "folder"),
        ("verify absent.zip", "absent.zip"),
        ("backup absent/store", "No such file"),
        ("dead", "--redis"),
        ("results --url hub:8000", "http://"),
    ],
)
def test_a_failure_names_its_cause(adaptms, line, cause):
    ran = adaptms(f"{line} --json", code=1)
    assert cause in ran.err and ran.out == ""
