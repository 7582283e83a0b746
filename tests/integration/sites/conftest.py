import pytest

from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from tests.integration.cli.conftest import adaptms, home, lab  # noqa: F401
from tests.integration.hub.steps import DISEASE, add, define


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A home whose model knows one site, with three runs of that site's pool."""
    folder = tmp_path_factory.mktemp("northern")
    north = Lab(seed=1, proteins=300, effect=2.5, site_shift=4, sites={"north": 0.5})
    reference = north.draw(60)
    with Hub(folder) as hub:
        add(hub, [*reference, *(north.pool("north") for _ in range(3))])
        define(hub, DISEASE)
        hub.settle()
    return folder, north, reference


@pytest.fixture
def reference(prepared):
    return prepared[2]


@pytest.fixture
def hub(home):  # noqa: F811
    with Hub(home) as opened:
        yield opened
