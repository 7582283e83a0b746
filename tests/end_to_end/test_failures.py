"""Real processes under a full disk, signals, a memory cap and a long run."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson
import psutil
import pytest
import redis

from adaptms.simulation.lab import Lab
from adaptms_services.client import HubUnreachableError
from adaptms_services.hub import Hub
from tests.integration.hub.steps import DISEASE, add, changed, define
from tests.integration.messaging.wiring import event_of, label_of, recorded
from tests.processes import ADAPTMS, PASSWORD, Cluster, Process, free_port, until

ROOT = Path(__file__).parents[2]
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="limits a running process")
both_wirings = pytest.mark.parametrize("workers", [None, 1], ids=["embedded", "redis"])


@pytest.fixture
def lab():
    return Lab(seed=3, proteins=60, effect=3, sites={"north": 0.5})


def prepare(home, lab, tasks=1):
    with Hub(home) as hub:
        add(hub, lab.draw(20))
        for i in range(tasks):
            define(hub, changed(DISEASE, name=f"task{i}", method="paper", top=5))
        hub.settle()
    return home


@pytest.fixture
def disk(tmp_path):
    """A folder: a small file system of its own, where the tests may mount one."""
    (folder := tmp_path / "disk").mkdir()
    with suppress(OSError):
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        subprocess.run(mount, capture_output=True, check=False)
    yield folder
    if folder.is_mount():
        subprocess.run(["umount", folder], check=True)


@contextmanager
def full(disk, pid):
    if disk.is_mount():
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(32 * 2**20))
        yield
        (disk / "filler").unlink()
    else:
        process = psutil.Process(pid)
        usual = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (16_000, usual[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, usual)


@needs_linux
@both_wirings
def test_a_full_disk_is_said_clearly_and_damages_nothing(tmp_path, disk, lab, workers):
    with Cluster(tmp_path, workers, home=prepare(disk / "home", lab)) as cluster:
        events = list(map(event_of, lab.draw(100, labelled=False)))
        with full(disk, cluster.hub.pid):
            if cluster.redis:
                cluster.send(events)
                problem = until(lambda: cluster.status()["redis"]["problem"])
                assert cluster.redis.client.xlen("adaptms:samples")
            else:
                with pytest.raises(HubUnreachableError) as raised:
                    cluster.send(events)
                problem = str(raised.value)
        assert "No space left" in problem or "File too large" in problem
        if not cluster.redis:
            cluster.send(events)
        cluster.settle()
        status = cluster.status()
        assert (status["samples"], status["results"], status["refused"]) == (120, 120, [])
        assert cluster.hub.client.post("/api/verify")["ok"]


@pytest.mark.parametrize(
    ("workers", "number"), [(None, signal.SIGINT), (1, signal.SIGTERM)], ids=["ctrl-c", "sigterm"]
)
def test_a_second_hub_is_refused_and_a_signal_drains_the_first(tmp_path, lab, workers, number):
    with Cluster(tmp_path, workers, 1, prepare(tmp_path / "home", lab, 2)) as cluster:
        second = cluster.hub.cli("serve", "--port", 0, check=False)
        assert second.returncode and f"already serves {cluster.hub.home}" in second.stderr
        define_another = {"task": changed(DISEASE, name="late").model_dump(mode="json")}
        cluster.hub.client.post("/api/tasks", define_another)
        children = until(psutil.Process(cluster.hub.pid).children)  # it is training
        cluster.send(map(event_of, lab.draw(300, labelled=False)))
        until(lambda: cluster.status()["results"] > 40)
        for process in [cluster.hub, *cluster.workers]:
            assert process.stop(number) == 0, process.output()
            assert "traceback" not in process.output().lower() and PASSWORD not in process.output()
        until(lambda: not any(map(is_running, children)), 10, "the end of the hub's children")
        with Hub(cluster.hub.home) as hub:
            if cluster.redis:
                assert cluster.redis.read() == recorded(hub)
            unread = cluster.redis.client.xlen("adaptms:samples") if cluster.redis else 0
            assert hub.samples.count() + unread == 320


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@needs_linux
def test_huge_and_deep_events_are_refused_under_a_memory_cap(tmp_path):
    with Cluster(tmp_path, workers=0) as cluster:
        hub = psutil.Process(cluster.hub.pid)
        # Less than the huge event. Writing a dead letter reserves 100 MB, which it never touches.
        cap = hub.memory_info().data + 180 * 2**20
        hub.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        deep = b'{"sample_id": "deep", "file": ' + b'{"a":' * 1_000_000
        bad = [b" " * 200 * 2**20, deep, b"[" * 4_000_000, gzip.compress(bytes(2**24), 1)]
        cluster.send([*bad, label_of("behind-them", age=71)])
        cluster.settle()
        reasons = [letter["reason"] for letter in cluster.redis.read("adaptms:dead")]
        assert len(reasons) == 4 and "the limit is" in reasons[0] and "recursion" in reasons[1]
        assert cluster.hub.client.get("/api/history/sample", id="behind-them")["metadata"]


def test_redis_stays_bounded_through_a_soak(tmp_path, lab):
    with Cluster(tmp_path, 1, home=prepare(tmp_path / "home", lab, 10)) as cluster:
        client = cluster.redis.client
        cluster.send(map(event_of, lab.draw(1100, labelled=False)))
        cluster.settle(200)
        assert cluster.status()["results"] == 11_200
        until(lambda: client.xlen("adaptms:results") < 10_100, 20, "trimming")
        until(lambda: not client.xlen("adaptms:answers"), 20, "acknowledging")
        assert client.xlen("adaptms:results") >= 10_000
        for stream, group in [("samples", "hub"), ("jobs", "workers"), ("answers", "hub")]:
            assert client.xlen(f"adaptms:{stream}") == 0
            assert client.xpending(f"adaptms:{stream}", group)["pending"] == 0
        assert client.hlen("adaptms:bundles") <= 10 and client.dbsize() < 20


def test_the_cluster_script_serves_and_leaves_nothing_behind(tmp_path, lab):
    home = prepare(tmp_path / "home", lab)
    options = ["--home", home, "--workers", 1, "--redis-port", free_port(), "--port", 0]
    env = {"PATH": f"{Path(ADAPTMS).parent}:{os.environ['PATH']}"}
    script = Process(
        [ROOT / "scripts" / "cluster", *options], tmp_path / "cluster.log", env
    ).start()
    try:
        until(lambda: "Sign in" in script.output() or not script.alive)
        children = psutil.Process(script.pid).children(recursive=True)
        with redis.Redis.from_url((home / "redis" / "url").read_text().strip()) as client:
            client.xadd("adaptms:samples", {"json": event_of(lab.draw(1)[0])})
            until(lambda: client.xlen("adaptms:results") == 21)
    finally:
        status = script.stop(signal.SIGINT)
    assert status == 0 and len(children) >= 3 and not any(map(is_running, children))


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_compose_file_is_valid_and_publishes_only_the_hub_on_loopback():
    command = ["docker-compose", "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    found = subprocess.check_output(command, env=os.environ | {"REDIS_PASSWORD": "x"})
    services = orjson.loads(found)["services"]
    ports = {name: port["host_ip"] for name, s in services.items() for port in s.get("ports", [])}
    assert ports == {"hub": "127.0.0.1"}


def test_the_compose_hub_answers_to_its_service_name(tmp_path):
    [listed] = re.findall(r"command: \[serve, (.*)\]", (ROOT / "compose.yaml").read_text())
    hub = Cluster(tmp_path, None).hub
    hub.command += [*listed.replace('"', "").split(", "), *hub.command[2:], "--host", "127.0.0.1"]
    with hub:
        for name, status in [("hub", 200), ("other", 400)]:
            answer = httpx.get(
                f"{hub.url}/health", headers={"Host": f"{name}:8000"}, trust_env=False
            )
            assert answer.status_code == status
