"""A task whose calls can be reversed at will: by defining it on a column of inverted labels."""

import copy

import pytest

from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from tests.integration.cli.conftest import adaptms, home
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import DISEASE, add, changed, define, described, swapped

__all__ = ["adaptms", "home"]

TASK = changed(DISEASE, method="paper", top=10)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    home = tmp_path_factory.mktemp("control")
    lab = Lab(seed=1, proteins=120, effect=4, sites={"north": 0.5})
    with Hub(home) as hub:
        add(hub, [described(s, inverted=swapped(s).metadata["diagnosis"]) for s in lab.draw(40)])
        define(hub, TASK)
        hub.settle()
    return home, lab


@pytest.fixture
def lab(prepared):
    return copy.deepcopy(prepared[1])


@pytest.fixture
def hub(home):
    with Hub(home) as opened:
        yield opened


@pytest.fixture
def admin(hub):
    return Visitor.of(hub)


@pytest.fixture
def api(admin):
    """Makes a request as the owner, or as someone else, and checks its status."""

    def request(path, body=None, status=200, who=admin, **query):
        method = "GET" if body is None else "POST"
        response = who.http.request(method, f"/api{path}", json=body, params=query)
        assert response.status_code == status, response.text
        return response.json()

    return request


def edit(hub, task=None, **policy):
    hub.tasks.edit("disease", task or {}, policy, "tester")
    hub.settle()


def patients(hub, lab, n=6):
    add(hub, samples := lab.draw(n, labelled=False))
    hub.settle()
    return samples
