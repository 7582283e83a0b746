"""What the manual tells a reader to type at Redis."""

import re
import subprocess
from pathlib import Path

import orjson
import pytest

from adaptms.formats.delivery import Upload
from adaptms.formats.options import DEFAULTS
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms_services.messaging import redis_sender
from adaptms_services.messaging.redis_hub import RedisLink
from tests.integration.hub.steps import DISEASE, changed, define
from tests.integration.messaging.wiring import drained, event_of, published, stored, working
from tests.processes import PASSWORD, until

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "api.md").read_text() + (DOCS / "reliability.md").read_text()


def run_example(server, containing):
    [commands] = [b for b in re.findall(r"```sh\n(.*?)```", PAGE, re.S) if containing in b]
    alias = f'redis-cli() {{ command redis-cli -e -p {server.port} "$@"; }}'
    script = f"export REDISCLI_AUTH={PASSWORD}; {alias}\n{commands}"
    subprocess.run(["bash", "-ec", script], check=True, capture_output=True)


def test_the_example_events_and_quantity_work_against_a_diann_reference(server, hub, lab, tmp_path):
    cohort, [new] = lab.draw(20), lab.draw(1, labelled=False)
    matrix = write_matrix(cohort, tmp_path / "report.pg_matrix.tsv", lab.genes)
    sheet = write_sheet(cohort, tmp_path / "sheet.tsv")
    hub.samples.add_files([Upload(matrix, matrix.name)], Upload(sheet, sheet.name), DEFAULTS, "t")
    define(hub, changed(DISEASE, method="paper"))
    hub.build_first_models()
    quantity = re.search(r"\| `quantity` \|.*?`(\w+)`", PAGE)[1]
    assert quantity == hub.samples.get(cohort[0].id).measurement.quantity
    with RedisLink(hub, server.url) as link, working(server.url):
        run_example(server, "XADD")
        server.send([orjson.dumps(orjson.loads(event_of(new)) | {"quantity": quantity})])
        assert {r["sample_id"]: r for r in published(server, hub)}[new.id]["probabilities"]
        assert not link.dead(5) and stored(hub)["S1"] == {"age": "71", "diagnosis": "AD"}


@pytest.mark.parametrize("barred", [[], ["-@dangerous"]], ids=["documented", "not-dangerous"])
def test_all_works_under_the_least_privileges(server, hub, lab, reference, barred):
    run_example(server, "SETUSER")
    server.client.execute_command("ACL", "SETUSER", "adaptms", *barred)
    url = f"redis://adaptms:PASSWORD@127.0.0.1:{server.port}/0"
    server.client.xgroup_create("adaptms:results", "lims", "0", mkstream=True)
    with RedisLink(hub, url) as link, working(url):
        redis_sender.report(url, "watcher", b"{}")
        server.send([b"{", *map(event_of, lab.draw(2))])
        assert len(published(server, hub)) == 22
        server.client.xreadgroup("lims", "a", {"adaptms:results": ">"})
        assert link.retry_dead() == 1
        drained(server)
        hub.audit.withdraw([reference[0].id], [], "", "tester", erase=True)
        until(lambda: server.client.exists("adaptms:erasures"))
        until(lambda: not server.client.exists("adaptms:rewrite"))
        published(server, hub)
        status = link.status()
    assert status.connected and status.dead == 1 and not status.problem
    if barred:
        unchecked, unwritten = status.warnings
        assert "cannot be checked" in unchecked and "BGREWRITEAOF" in unwritten
    else:
        assert not status.warnings and not server.client.acl_log()


def test_a_redis_that_can_lose_samples_is_warned_of(server, hub):
    server.client.config_set("appendonly", "no")
    with RedisLink(hub, server.url) as link:
        [warning] = link.status().warnings
    assert warning.endswith("It needs: appendonly yes.")
