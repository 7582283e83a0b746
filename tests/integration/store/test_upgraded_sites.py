"""A model of release 0.1.0 makes no allowance for sites, so it must give way by itself."""

from adaptms_services.hub import Hub
from tests.integration.hub.steps import results


def test_its_successor_is_built_at_once_and_put_to_use_as_the_policy_says(old_home):
    with Hub(old_home) as hub:
        for name in ("pilot", "forest", "broken", "matched"):  # for speed
            if name in {record.name for record in hub.tasks.records()}:
                hub.tasks.remove(name, "not needed", "tester")
        assert sum("release 0.1" in warning for warning in hub.overview.warnings()) == 2
        hub.settle()
        scored = [r for r in results(hub, task="calibrated") if r["probabilities"]]
        assert scored and all(result["standing"] for result in scored)
        [warning] = hub.overview.warnings()
        assert '"paper"' in warning and hub.tasks.record("paper").proposals
        head = hub.audit.head()
        hub.settle()
        assert hub.audit.head() == head and hub.audit.verify().ok
