"""A prepared home, and a real hub on a free port, for the tests of the API and the CLI."""

import queue
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from adaptms_services.serving import serve
from tests.integration.hub.steps import DISEASE, add, changed, define, refresh


def prepare(home):
    """Thirty scored samples and two versions of a task, so that no hub has to fit one."""
    lab = Lab(seed=1, proteins=120, effect=3, sites={"north": 0.5})
    with Hub(home) as hub:
        define(hub, changed(DISEASE, method="paper", top=10))
        add(hub, lab.draw(24))
        refresh(hub)
        add(hub, lab.draw(6))
        assert refresh(hub).model_version == 2
    return lab


@dataclass
class Served:
    hub: Hub
    link: str
    stop: threading.Event

    @property
    def url(self):
        return self.link.partition("/sign-in")[0]

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        transport = httpx.HTTPTransport(verify=False)
        return httpx.Client(base_url=self.url, headers=headers, transport=transport, timeout=60)

    def owner(self):
        return self.client((self.hub.home / "token").read_text().strip())


@contextmanager
def served(home, **options):
    ready, stop = queue.Queue(), threading.Event()

    def run():
        try:
            serve(home, port=0, stop=stop, on_ready=lambda *it: ready.put(it), **options)
        except Exception as error:
            ready.put(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        if isinstance(found := ready.get(timeout=120), Exception):
            raise found
        yield Served(*found, stop)
    finally:
        stop.set()
        thread.join()
