import json
import shutil
import tarfile
from contextlib import contextmanager

import pytest

from adaptms_services.cli.main import main
from tests.fixtures.format1.make import ARCHIVE


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """What release 0.1.0 stored: see `tests/fixtures/format1/make.py`. Not to be changed."""
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def noted(released):
    return json.loads((released / "noted.json").read_text())


@pytest.fixture
def old_home(released, tmp_path):
    return shutil.copytree(released / "home", tmp_path / "home")


@pytest.fixture
def adaptms(tmp_path, monkeypatch, capsys):
    """Runs a command on the home `tmp_path/home`, and gives its JSON rows."""
    for name in ("URL", "TOKEN", "DEBUG"):
        monkeypatch.delenv(f"ADAPTMS_{name}", raising=False)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more), "--json"])
        out, err = capsys.readouterr()
        assert ended.value.code == code and "a fault in adaptms" not in err, err
        return [json.loads(row) for row in out.splitlines()]

    return run


@pytest.fixture
def free_space(monkeypatch):
    """Within it, the disk is said to have only so many bytes free."""

    @contextmanager
    def pretend(free):
        usage = shutil.disk_usage(".")._replace(free=free)
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: usage)
            yield

    return pretend
