import subprocess
import sys
from pathlib import Path

import orjson
import pytest

CHAOS = Path(__file__).parents[2] / "scripts" / "chaos"


@pytest.mark.parametrize(("wiring", "kills", "kinds"), [("redis", 3, 3), ("embedded", 2, 1)])
def test_nothing_is_lost_or_doubled_under_kills(wiring, kills, kinds):
    options = ["--wiring", wiring, "--kills", str(kills), "--samples", "300", "--proteins", "100"]
    options += ["--each", "1"]
    done = subprocess.run([sys.executable, CHAOS, *options], capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    report = orjson.loads(done.stdout)
    assert report["results"] >= report["samples"] == 300 and len(report["killed"]) == kinds
    assert report["erased"] == 1 and report["released"] > 0
