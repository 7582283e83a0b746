import pytest

from adaptms.simulation.lab import Lab
from tests.integration.console.visitor import Visitor
from tests.integration.hub.conftest import home, hub, reference

__all__ = ["home", "hub", "reference"]


@pytest.fixture
def lab():
    return Lab(seed=1, proteins=200, effect=2.5, sites={"north": 0.5})


@pytest.fixture
def admin(hub):
    return Visitor.of(hub)
