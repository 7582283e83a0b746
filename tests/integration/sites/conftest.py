import copy
import shutil

import pytest

from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from tests.integration.cli.conftest import adaptms  # noqa: F401
from tests.integration.hub.steps import DISEASE, add, define


@pytest.fixture(scope="session")
def northern(tmp_path_factory):
    """A home whose model knows one site, with three runs of that site's pool."""
    home = tmp_path_factory.mktemp("northern")
    lab = Lab(seed=1, proteins=300, effect=2.5, site_shift=4, sites={"north": 0.5})
    reference = lab.draw(60)
    with Hub(home) as hub:
        add(hub, [*reference, *(lab.pool("north") for _ in range(3))])
        define(hub, DISEASE)
        hub.settle()
    return home, lab, reference


@pytest.fixture
def home(northern, tmp_path, monkeypatch):
    for name in ("URL", "TOKEN", "DEBUG"):
        monkeypatch.delenv(f"ADAPTMS_{name}", raising=False)
    monkeypatch.setenv("ADAPTMS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(northern[0], tmp_path / "home")


@pytest.fixture
def lab(northern):
    return copy.deepcopy(northern[1])


@pytest.fixture
def reference(northern):
    return northern[2]


@pytest.fixture
def hub(home):
    with Hub(home) as opened:
        yield opened
