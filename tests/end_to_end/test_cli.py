"""The command as a process of its own."""

import csv
import json
import os
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from sklearn.metrics import roc_auc_score

from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.cli.main import main

COMMAND = [sys.executable, "-m", "adaptms_services.cli"]
TASK = "task add disease --method paper --label diagnosis --class control --class"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ADAPTMS_") and "DATA" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def hub():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"ADAPTMS_PORT": "0"}
    with subprocess.Popen([*COMMAND, "serve"], env=environment, **pipes) as process:
        try:
            process.link = next(line for line in process.stdout if "sign-in" in line).split()[-1]
            yield process
        finally:
            process.kill()


@pytest.fixture
def here(capsys):
    """Runs a command in this process, which spares the imports."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert ended.value.code == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return run


def test_a_hub_serves_commands_and_drains_with_a_feed_open(hub, here, home, tmp_path):
    samples = Lab(seed=2, proteins=100, effect=3).draw(20)
    matrix, sheet = (
        write_matrix(samples, tmp_path / "m.tsv"),
        write_sheet(samples, tmp_path / "s.csv"),
    )
    here(*TASK.split(), "case")
    scored = here("score", matrix, "--sheet", sheet)
    assert len(scored) == 20

    timed = [sys.executable, "-X", "importtime", *COMMAND[1:], "results", "--json"]
    listed = subprocess.run(timed, capture_output=True, text=True, check=True)
    assert list(map(json.loads, listed.stdout.splitlines())) == scored
    imported = {line.split("|")[-1].strip() for line in listed.stderr.splitlines()}
    assert "httpx" in imported and not imported & {"numpy", "pandas", "duckdb", "fastapi", "rich"}

    children = psutil.Process(hub.pid).children(recursive=True)
    with httpx.Client(trust_env=False, timeout=60) as browser:
        browser.get(hub.link)
        with browser.stream("GET", hub.link.partition("/sign-in")[0] + "/api/feed") as feed:
            hub.send_signal(signal.SIGTERM)
            assert feed.status_code == 200 and feed.read()  # it is ended, not cut off
    assert hub.wait(60) == 0
    _, alive = psutil.wait_procs(children, 0)
    assert children and not [child for child in alive if _runs(child)]
    assert {json.loads(line)["level"] for line in hub.stderr} == {"info"}
    assert not (home / "address").exists() and here("results") == scored


def _runs(process):
    """An orphan that has ended may wait a while to be reaped."""
    for _ in range(100):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            process.wait(0.05)
        except psutil.TimeoutExpired:
            continue
        except psutil.NoSuchProcess:
            return False
    return True


def test_the_published_method_on_real_runs(data, here):
    folder = data / "ad_csf"
    here("add", folder / "sweden.pg_matrix.tsv", "--sheet", folder / "samples.tsv")
    here(*TASK.split(), "AD")
    here("refresh")
    results = here("score", folder / "runs" / "magkiel_vs_sweden")
    with (folder / "samples.tsv").open() as sheet:
        labels = {r["sample_id"]: r["diagnosis"] for r in csv.DictReader(sheet, delimiter="\t")}
    known = [result for result in results if labels[result["sample_id"]]]
    truth = [labels[result["sample_id"]] == "AD" for result in known]
    auc = roc_auc_score(truth, [result["probabilities"]["AD"] for result in known])
    assert len(known) == 49 and auc == pytest.approx(0.847, abs=0.03)
