"""The steps of a lab's day, for tests that drive a hub from Python."""

import time
from dataclasses import replace

import orjson

from adaptms.domain.sample import SampleEvent
from adaptms.domain.source import Source
from adaptms.domain.task import Policy, Task

DISEASE = Task(name="disease", label="diagnosis", classes=("control", "case"))


def add(hub, samples, revises=False):
    source = Source(name="simulated")
    events = [
        SampleEvent(s.id, s.measurement, s.metadata, source, revises=revises) for s in samples
    ]
    return hub.samples.add(events, "tester")


def label(hub, sample_id, **metadata):
    return hub.samples.add([SampleEvent(sample_id, None, metadata)], "tester")


def define(hub, task, **policy):
    return hub.tasks.define(task, Policy(**policy), "tester")


def changed(task, **fields):
    return Task(**task.model_dump() | fields)


def described(sample, **metadata):
    return replace(sample, metadata={**sample.metadata, **metadata})


def swapped(sample):
    other = {"case": "control", "control": "case"}[sample.metadata["diagnosis"]]
    return described(sample, diagnosis=other)


def refresh(hub, name="disease"):
    report = hub.models.refresh(name, "tester")
    hub.wait()
    return report


def results(hub, sample_id=None, task=None, **options):
    """As they are published: plain JSON."""
    hub.wait()
    seqs = hub.results.choose(sample_id and [sample_id], task, **options)
    return [orjson.loads(found.json) for found in hub.results.read(seqs)]


def cohort_of(hub, result):
    return hub.previews.cohort(hub.results.find(result["result_id"]).parsed()).samples


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
