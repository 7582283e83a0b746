from dataclasses import replace

import orjson

from adaptms.domain.sample import SampleEvent
from tests.integration.hub.steps import add, results


def unlabelled(samples):
    kept = ("subject", "site", "instrument")
    return [
        replace(s, metadata={k: s.metadata[k] for k in kept if k in s.metadata}) for s in samples
    ]


def arrive(hub, samples):
    add(hub, samples)
    hub.settle()


def labels_come(hub, samples):
    events = [SampleEvent(s.id, None, {"diagnosis": s.metadata["diagnosis"]}) for s in samples]
    hub.samples.add(events, "tester")
    hub.settle()


def state(hub, site="east", instrument=""):
    return next(s for s in hub.sites.states() if (s.site, s.instrument) == (site, instrument))


def latest(hub, samples):
    found = {result["sample_id"]: result for result in results(hub)}
    return [found[sample.id] for sample in samples]


def calls(hub, samples):
    """How many are called rightly, and how many wrongly."""
    pairs = zip(latest(hub, samples), samples, strict=True)
    right = [r["call"] == s.metadata["diagnosis"] for r, s in pairs if r["status"] == "called"]
    return right.count(True), right.count(False)


def recorded(hub, kind):
    return [entry.event() for entry in hub.audit.entries() if entry.kind == kind]


def announced(hub, site="east"):
    """As the events stream and webhooks are given them."""
    seqs = hub.streams.seqs("events", 0, hub.audit.head().seq)
    events = (orjson.loads(message) for _, message in hub.streams.messages("events", seqs))
    standings = (event["body"]["standing"] for event in events if event["kind"] == "standing")
    return [standing["state"] for standing in standings if standing["site"] == site]
