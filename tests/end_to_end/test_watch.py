import pytest

from adaptms.simulation.files import write_matrix
from adaptms.simulation.lab import Lab
from tests.processes import ADAPTMS, Cluster, Process, until


@pytest.mark.parametrize("through_redis", [False, True])
def test_a_watcher_on_its_own_waits_for_the_hub_and_delivers(tmp_path, through_redis):
    write_matrix(Lab(proteins=50).draw(3), tmp_path / "share" / "report.pg_matrix.tsv")
    cluster = Cluster(tmp_path, workers=0 if through_redis else None)
    target = ["--redis", cluster.redis.url] if through_redis else []
    command = [ADAPTMS, "watch", tmp_path / "share", "--quiet-seconds", "0.1", *target]
    with Process(
        command, tmp_path / "watch.log", {"ADAPTMS_HOME": str(cluster.hub.home)}
    ) as watcher:
        until(lambda: "trying again" in watcher.output())
        with cluster:
            until(lambda: cluster.status()["samples"] == 3)
            until(lambda: [w["delivered"] for w in cluster.status()["watchers"]] == [1])
            assert watcher.stop() == 0
            until(lambda: cluster.status()["watchers"][0]["condition"] == "stopped")
