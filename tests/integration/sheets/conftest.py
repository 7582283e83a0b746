import pytest

from tests.integration.cli.conftest import adaptms, either, server

__all__ = ["adaptms", "either", "server"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty one."""
    for name in ("URL", "TOKEN", "DEBUG"):
        monkeypatch.delenv(f"ADAPTMS_{name}", raising=False)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"
