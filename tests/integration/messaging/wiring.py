"""Steps for tests that run a hub and workers in this process, on a real Redis."""

import threading
from contextlib import contextmanager

import orjson

from adaptms.domain.sample import SampleEvent
from adaptms_services.ingest.events import format_event
from adaptms_services.messaging.redis_worker import Worker
from tests.processes import until


def event_of(sample):
    return format_event(SampleEvent(sample.id, sample.measurement, sample.metadata))


def label_of(sample_id, **metadata):
    return orjson.dumps({"sample_id": sample_id, "metadata": metadata})


@contextmanager
def working(url, worker=None):
    worker, stop = worker or Worker(url), threading.Event()
    thread = threading.Thread(target=worker.run, args=[stop])
    thread.start()
    try:
        yield worker
    finally:
        stop.set()
        thread.join()


def recorded(hub):
    found = hub.results.read(hub.results.choose(superseded=True))
    return [orjson.loads(result.json) for result in found]


def stored(hub):
    """Sample -> metadata, in order of arrival."""
    return hub._store.samples.all_metadata()


def entries(hub, kind):
    return [entry for entry in hub.audit.entries() if entry.kind == kind]


def model_of(hub):
    return hub._store.tasks.find("disease").model.model_id


def drained(server):
    until(lambda: not server.client.xlen("adaptms:samples"), 20, "reading every sample")


def published(server, hub):
    """The results stream, once nothing is due and its last entry is the ledger's last result."""
    drained(server)
    assert hub.dispatcher.wait(timeout=20)
    until(lambda: server.read()[-1:] == recorded(hub)[-1:], 20, "publishing")
    return server.read()
