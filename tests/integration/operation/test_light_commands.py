import subprocess
import sys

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
