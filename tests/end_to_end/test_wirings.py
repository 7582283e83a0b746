"""What a lab can rely on, whether the hub runs on its own or with Redis and two workers."""

import shutil
import subprocess
import sys

import orjson
import pytest

from adaptms.domain.state import Stated
from adaptms.formats.delivery import load_samples
from adaptms.simulation.lab import Lab
from tests.integration.messaging.wiring import event_of, label_of
from tests.processes import Cluster, until

TASK = {"name": "disease", "label": "diagnosis", "classes": ["control", "case"], "method": "paper"}


@pytest.fixture(scope="module")
def lab():
    return Lab(seed=2, proteins=120, effect=3, sites={"north": 0.5})


@pytest.fixture(scope="module")
def reference(lab):
    return lab.draw(30)


@pytest.fixture(scope="module", params=[None, 2], ids=["embedded", "redis"])
def cluster(request, tmp_path_factory, reference):
    with Cluster(tmp_path_factory.mktemp("cluster"), request.param) as started:
        started.send(map(event_of, reference))
        started.settle()
        started.hub.client.post("/api/tasks", {"task": TASK})
        started.hub.client.post("/api/tasks/disease/refresh")
        yield started


def as_issued(found):
    """The stream keeps the state that a result had then; the API gives its present one."""
    return [{k: v for k, v in result.items() if k not in Stated.model_fields} for result in found]


def results(cluster, sample=None):
    """All that were issued. With Redis, the stream must hold exactly what the store does."""
    cluster.settle()
    found = list(map(orjson.loads, cluster.hub.client.lines("/api/results.jsonl", all=True)))
    if cluster.redis:
        until(lambda: as_issued(cluster.redis.read()) == as_issued(found), 20, "publishing")
    return [result for result in found if sample is None or result["sample_id"] == sample.id]


def test_samples_that_came_before_the_model_are_scored(cluster, reference):
    first = [r["sample_id"] for r in results(cluster) if r["why"] == "first_model"]
    assert sorted(first) == sorted(sample.id for sample in reference)


def test_a_sample_is_scored_once_however_often_it_is_sent(cluster, lab):
    [sample] = lab.draw(1, case_share=1, labelled=False)
    cluster.send([event_of(sample)] * 3)
    [result] = results(cluster, sample)
    assert result["probabilities"]["case"] > 0.5
    assert result["provenance"]["measurement"]["sha256"] == sample.measurement.hash
    cluster.send([event_of(sample), label_of(sample.id, note="late")])
    assert results(cluster, sample) == [result]


def test_new_values_under_the_same_id_supersede(cluster, lab):
    [sample] = lab.draw(1, labelled=False)
    cluster.send([event_of(sample)])
    [first] = results(cluster, sample)
    cluster.send([event_of(lab.reinject(sample))])
    _, second = results(cluster, sample)
    assert (second["supersedes"], second["why"]) == (first["result_id"], "new_measurement")


def test_too_few_proteins_give_a_no_call_with_its_reason(cluster):
    cluster.send([b'{"sample_id": "thin-run", "intensities": {"P00000": 5.0}}'])
    [result] = [result for result in results(cluster) if result["sample_id"] == "thin-run"]
    assert (result["status"], result["probabilities"]) == ("no_call", None) and result["reason"]


def test_a_malformed_event_is_reported_and_stops_nothing(cluster, lab):
    [sample] = lab.draw(1, labelled=False)
    cluster.send([b'{"sample_id": "bad-run", "intensities": {"P1": -1}}', event_of(sample)])
    assert len(results(cluster, sample)) == 1
    assert "P1 is negative" in cluster.status()["refused"][0]["reason"]
    if cluster.redis:
        [letter] = map(orjson.loads, cluster.hub.cli("dead", "--json").stdout.splitlines())
        assert "P1 is negative" in letter["reason"]
        assert "1" in cluster.hub.cli("dead", "retry", letter["id"]).stdout


def test_an_erased_sample_leaves_and_the_rest_verifies(cluster, lab):
    [sample] = lab.draw(1, labelled=False)
    cluster.send([event_of(sample)])
    assert results(cluster, sample)
    cluster.hub.client.post("/api/withdraw", {"samples": [sample.id], "erase": True})
    assert not results(cluster, sample)
    assert cluster.hub.client.post("/api/verify")["ok"]


def test_a_worker_imports_nothing_of_the_hub():
    heavy = {"duckdb", "pandas", "fastapi", "sklearn"}
    code = "import sys, adaptms_services.messaging.redis_worker; print(*sys.modules)"
    assert heavy.isdisjoint(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_real_runs_get_the_same_probabilities_from_workers_as_from_the_cli(
    data, tmp_path, matrix="sweden.pg_matrix.tsv", runs="magkiel_vs_sweden", top=50
):
    folder = data / "ad_csf"
    alone, wired = Cluster(tmp_path / "alone", None), Cluster(tmp_path / "wired", 2)
    alone.hub.cli("add", folder / matrix, "--sheet", folder / "samples.tsv")
    classes = ["--label", "diagnosis", "--class", "control", "--class", "AD"]
    alone.hub.cli("task", "add", "ad", *classes, "--method", "paper", "--top", top, "--every", "7d")
    alone.hub.cli("refresh")
    shutil.copytree(alone.hub.home, wired.hub.home)
    lines = alone.hub.cli("score", folder / "runs" / runs, "--json").stdout.splitlines()
    expected = {r["sample_id"]: r["probabilities"] for r in map(orjson.loads, lines)}
    samples, _ = load_samples([folder / "runs" / runs])
    with wired:
        before = len(results(wired))
        wired.send(map(event_of, samples))
        found = results(wired)[before:]
    assert sorted(result["sample_id"] for result in found) == sorted(expected)
    for result in found:
        assert result["probabilities"] == pytest.approx(expected[result["sample_id"]], abs=1e-6)
