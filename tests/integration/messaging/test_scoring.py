import threading

import numpy as np
import orjson
from hypothesis import given
from hypothesis import strategies as st

from adaptms.domain.sample import Measurement, Sample
from adaptms_services.messaging import redis_worker
from adaptms_services.messaging.redis_hub import RedisLink
from adaptms_services.messaging.redis_worker import Worker
from adaptms_services.messaging.streams.wire import Job, build
from adaptms_services.scoring.dispatcher import MAX_TRIES
from adaptms_services.scoring.messages import Batch, Request
from tests.integration.hub.steps import DISEASE, add, changed, define
from tests.integration.messaging.wiring import event_of, model_of, published, recorded, working
from tests.processes import until

ROSTER, JOBS = "adaptms:jobs", f"adaptms:jobs:{build()}"

_values = st.dictionaries(st.text(min_size=1), st.floats(1e-300, 1e300), max_size=8)


@given(st.lists(_values, max_size=3), st.text())
def test_a_batch_survives_the_codec_with_each_measurement_once(runs, text):
    measurements = [Measurement.of(list(run), np.array([*run.values()]), text) for run in runs]
    requests = [
        Request(Sample(text, "subject", measurement, {text: text}, (text,)), model, calibration)
        for measurement in measurements
        for model, calibration in [("first", None), ("second", "offsets")]
    ]

    def plain(request):
        sample = vars(request.sample) | {"measurement": request.sample.measurement.hash}
        return sample, request.sample.measurement.quantity, request.model_id, request.calibration_id

    back = Job.decode({b"__data__": Job(Batch("id", requests), "").encode()}).batch.requests
    assert list(map(plain, back)) == list(map(plain, requests))
    assert len({id(request.sample.measurement) for request in back}) == len(runs)


def haunt(server, name):
    """A worker that lives until its heartbeat is deleted, and never answers."""
    server.client.set(f"adaptms:worker:{name}", orjson.dumps({"name": name, "build": build()}))
    server.client.xgroup_createconsumer(ROSTER, "workers", name)


def test_a_dead_workers_batch_goes_to_another(server, hub, reference):
    with RedisLink(hub, server.url) as link:
        haunt(server, "doomed")
        assert server.client.xreadgroup("workers", "doomed", {JOBS: ">"}, count=1, block=9000)
        with working(server.url) as worker:
            until(lambda: recorded(hub))
            server.client.delete("adaptms:worker:doomed")
            assert sorted(r["sample_id"] for r in published(server, hub)) == sorted(
                sample.id for sample in reference
            )
            assert [w.name for w in link.status().workers] == [worker.name]
        until(lambda: not any(server.client.xinfo_consumers(s, "workers") for s in (JOBS, ROSTER)))
        until(lambda: not server.client.xlen(JOBS) and not server.client.xlen("adaptms:answers"))


def test_jobs_come_back_when_the_last_worker_has_gone(server, hub, reference):
    with RedisLink(hub, server.url):
        haunt(server, "idle")
        until(lambda: server.client.xlen(JOBS) == 2)  # and no more: it has no room
        server.client.delete("adaptms:worker:idle")
        until(lambda: hub.dispatcher.backlog().out == 0)
        assert not server.client.xlen(JOBS)


def test_a_slow_live_worker_is_left_alone(server, hub, reference, monkeypatch):
    monkeypatch.setattr(redis_worker, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(redis_worker, "_BEAT_SECONDS", 0.1)
    slow, started, scored = Worker(server.url), threading.Event(), []

    def count(worker, seconds):
        run = worker.scorer.run

        def counted(batch):
            scored.extend(request.sample.id for request in batch.requests)
            if not started.is_set():
                started.set()
                threading.Event().wait(seconds)
            return run(batch)

        worker.scorer.run = counted
        return worker

    with RedisLink(hub, server.url), working(server.url, count(slow, 1.6)):
        assert started.wait(20)
        with working(server.url, count(Worker(server.url), 0)):
            assert len(published(server, hub)) == len(reference)
    assert len(scored) == len(reference)


def test_a_job_that_keeps_failing_is_a_dead_letter_and_can_be_retried(server, hub, reference):
    worker, poison = Worker(server.url), reference[3]
    run, tries = worker.scorer.run, []

    def run_or_crash(batch):
        if any(r.sample.measurement.hash == poison.measurement.hash for r in batch.requests):
            tries.append(batch.id)
            raise MemoryError
        return run(batch)

    worker.scorer.run = run_or_crash
    with RedisLink(hub, server.url) as link, working(server.url, worker):
        failed = [r["sample_id"] for r in published(server, hub) if r["status"] == "no_call"]
        [letter] = until(lambda: link.dead(5))
        assert failed == [poison.id] == [letter.sample_id] and len(tries) == MAX_TRIES
        assert letter.task == "disease" and "MemoryError" in letter.reason
        worker.scorer.run = run
        assert link.retry_dead(None) == 1
        last = published(server, hub)[-1]
        assert last["supersedes"] == letter.result_id and last["probabilities"]
    with RedisLink(hub, server.url) as link:
        pass
    assert server.read("adaptms:dead") == []


def test_models_are_replaced_when_lost_and_removed_when_out_of_use(server, hub, lab, reference):
    def in_redis():
        return {name.decode() for name in server.client.hkeys("adaptms:bundles")}

    with RedisLink(hub, server.url), working(server.url) as worker:
        published(server, hub)
        server.client.delete("adaptms:bundles")
        worker.scorer.forget()
        server.send(map(event_of, lab.draw(1)))
        assert published(server, hub)[-1]["probabilities"]
        first = model_of(hub)
        assert in_redis() == {first}
        define(hub, changed(DISEASE, method="paper", top=5))
        hub.build_first_models()
        until(lambda: in_redis() == {model_of(hub)} != {first})


def test_an_emptied_redis_gets_everything_back(server, hub, lab, reference):
    with RedisLink(hub, server.url), working(server.url):
        published(server, hub)
        add(hub, lab.draw(30))
        server.client.flushall()  # with jobs out
        server.send(map(event_of, lab.draw(5)))
        assert published(server, hub) == recorded(hub)
        assert len(recorded(hub)) == 55
        until(lambda: [e["kind"] for e in server.read("adaptms:events")] == ["promoted"])


def test_a_worker_of_another_version_is_named_and_gets_no_job(
    server, hub, reference, monkeypatch, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr(redis_worker, "build", lambda: "another")
        other = Worker(server.url)
    with RedisLink(hub, server.url) as link, working(server.url, other):
        # As the first release's worker enrols, and then reads.
        server.client.set("adaptms:worker:first", orjson.dumps({"name": "first", "scored": 0}))
        server.client.xgroup_createconsumer(ROSTER, "workers", "first")
        until(lambda: set(link.status().refused_workers) == {"first", other.name})
        assert not server.client.xreadgroup("workers", "first", {ROSTER: ">"}, block=300)
        server.client.xadd("adaptms:answers", {"batch": "stale", "failed": "KeyError"})
        assert not link.status().workers and not recorded(hub) and other.name in caplog.text
        with working(server.url):
            assert all(result["probabilities"] for result in published(server, hub))
            assert len(recorded(hub)) == len(reference)
