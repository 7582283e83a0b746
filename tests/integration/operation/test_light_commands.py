import json
import shutil
import subprocess
import sys

from adaptms.simulation.files import write_matrix
from tests.integration.api.served import served

HEAVY = {"numpy", "scipy", "pandas", "pyarrow", "duckdb", "fastapi", "adaptms.store"}
RUN = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from adaptms_services.cli.main import main
main()
"""


def test_commands_that_only_ask_a_hub_import_no_numerical_library(server):
    for line in ("status", "results", "task list", "models", "history SIM-000001"):
        command = [sys.executable, "-c", RUN, *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = set(done.stderr.split())
        assert "disease" in done.stdout and "httpx" in imported, line
        assert not HEAVY & imported, line


def test_a_run_is_scored_without_a_hub_as_with_one_and_without_the_web_app(
    adaptms, home, lab, tmp_path
):
    adaptms("task edit disease --method auto --classifier linear")
    run = write_matrix(lab.draw(1, labelled=False), tmp_path / 'a "b"\\c.tsv')
    other = shutil.copytree(home, tmp_path / "other")
    command = [sys.executable, "-c", RUN, "score", run, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"scipy", "pandas", "fastapi"} & set(done.stderr.split())
    with served(other):
        [theirs] = adaptms("score --json --home", other, run).rows
    ours = json.loads(done.stdout)
    for result in (ours, theirs):
        del result["issued_at"], result["provenance"]["time"]
    assert ours == theirs and ours["probabilities"]


def test_a_run_from_a_pipe_is_scored_without_a_hub(home, lab, tmp_path):
    [sample] = lab.draw(1, labelled=False)
    text = write_matrix([sample], tmp_path / "run.tsv").read_text()
    command = [sys.executable, "-c", RUN, "score", "/dev/stdin", "--json"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["sample_id"] == sample.id
