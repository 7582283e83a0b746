"""The README's and the tutorial's commands, as written, on simulated files."""

import json
import re
import shlex
from pathlib import Path

import pytest

from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    printed = capsys.readouterr()
    assert not ended.value.code, (arguments, printed.err)
    return printed.out


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_lead_to_results(page, folder, capsys):
    lab = Lab(proteins=400, effect=2)
    cohort, later = lab.draw(60), lab.draw(8)
    write_matrix(cohort, folder / "cohort.pg_matrix.tsv", lab.genes)
    write_sheet(cohort, folder / "samples.csv")
    write_sheet(later, folder / "outcomes.csv")
    for sample in later:
        write_matrix([sample], folder / "new_runs" / f"{sample.id}.pg_matrix.tsv")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    for line in "".join(blocks).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "adaptms"
        run(capsys, *arguments)
    results = [json.loads(line) for line in run(capsys, "results", "--json").splitlines()]
    assert {r["sample_id"] for r in results if r["probabilities"]} >= {s.id for s in later}
    if "tutorial" in page:
        estimates = {r["sample_id"]: r["estimate"] for r in results if r["task"] == "severity"}
        errors = [abs(estimates[s.id]["value"] - int(s.metadata["severity"])) for s in later]
        assert sum(errors) / len(errors) < 3


def test_the_demo_tells_its_story_and_leaves_the_labs_home_alone(folder, capsys):
    printed = run(capsys, "demo", "--once", "--json").splitlines()
    home, arrival, labels, qc, release, summary = map(json.loads, printed)
    assert "is not qualified" in arrival["standing"] and arrival["wrongly_called"] == 0
    for site in (home, labels):
        assert site["standing"].endswith("is qualified")
        assert site["called"] > site["runs"] / 3 and site["wrongly_called"] <= site["runs"] / 10
    assert qc["on_hold"] == qc["worn_on_hold"] == qc["worn"] > 0
    assert (release["state"], release["status"]) == ("released", "called")
    work = {item["work"]: item["count"] for item in summary["worklist"]}
    assert (work["qc_hold"], work["release"]) == (qc["on_hold"], qc["runs"] - qc["on_hold"] - 1)
    assert summary["ledger_intact"]
    assert summary["results_reproduced"] + summary["retractions"] == summary["results"]
    assert not (folder / "home").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
