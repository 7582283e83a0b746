"""A numeric task through the commands and the pages, on a simulated lab."""

import csv
import io
import json

import pytest
from fhir.resources.R4B.bundle import Bundle

from adaptms.domain.task import Task
from adaptms.simulation.lab import Lab
from adaptms_services.hub import Hub
from tests.integration.cli.conftest import adaptms, home, lab  # noqa: F401
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import add, define, described, label, refresh, results
from tests.integration.sites.steps import arrive, latest, state, unlabelled

SEVERITY = Task(name="severity", label="severity", numeric={"unit": "points", "maximum": 20})


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("severity")
    north = Lab(seed=1, proteins=120, effect=2.5, sites={"north": 0.5})
    with Hub(folder) as hub:
        add(hub, north.draw(50))
        odd = zip(north.draw(2), ("n.d.", "999"), strict=True)
        add(hub, [described(sample, severity=text) for sample, text in odd])
        define(hub, SEVERITY, min_new_labels=1000)
        hub.settle()
        arrive(hub, unlabelled(north.draw(1, "west")))
    return folder, north


@pytest.fixture
def hub(home):  # noqa: F811
    with Hub(home) as opened:
        yield opened


def labels_come(hub, samples):
    for sample in samples:
        label(hub, sample.id, severity=sample.metadata["severity"])
    hub.settle()


def test_commands_define_it_and_show_estimates_and_stray_labels(adaptms):  # noqa: F811
    said = adaptms("task add again --label severity --numeric --maximum 20").out
    assert "50 labelled" in said and '"n.d." (1)' in said and '"999" (1)' in said
    [edited] = adaptms("task edit again --unit points --json").rows
    assert edited["task"]["numeric"] == {"unit": "points", "minimum": None, "maximum": 20}
    assert " points (" in adaptms("results --task severity").out
    assert "spearman" in adaptms("models list severity").out
    both = adaptms("task add x --label severity --numeric --class 1 --class 2", code=1).err
    assert "not a numeric one" in both
    after = "task add x --label diagnosis --class control --class case --after severity=1"
    assert "gives estimates" in adaptms(after, code=1).err


def test_every_export_has_the_estimate(adaptms, home):  # noqa: F811
    found = {r["sample_id"]: r["estimate"] for r in adaptms("results --json").rows}
    rows = adaptms("query --json", "SELECT sample_id, estimate, low, high FROM results").rows
    with Hub(home) as opened:
        http = Visitor.of(opened).http
        table, bundle = (http.get(f"/api/export?format={kind}").text for kind in ("csv", "fhir"))
    for row in [*rows, *csv.DictReader(io.StringIO(table.lstrip("\ufeff")))]:
        own = found[row["sample_id"]]
        assert [float(row[key]) for key in ("estimate", "low", "high")] == [
            own[key] for key in ("value", "low", "high")
        ]
    Bundle.model_validate_json(bundle)
    resources = [entry["resource"] for entry in json.loads(bundle)["entry"]]
    filed = {r["specimen"]["identifier"]["value"]: r for r in resources if "method" in r}
    assert filed["SIM-000001"]["valueQuantity"]["value"] == found["SIM-000001"]["value"]
    assert "valueQuantity" not in filed["SIM-000053"]  # its site is not qualified


def test_a_site_qualifies_and_every_result_replays(hub, lab):  # noqa: F811
    east = lab.draw(30, "east")
    arrive(hub, unlabelled(east))
    assert {r["reason_code"] for r in latest(hub, east)} == {"unqualified_site"}
    labels_come(hub, east[:12])
    assert state(hub).standing.state == "qualified"
    assert sum(r["status"] == "called" for r in latest(hub, east[12:])) > 15
    live = hub.tasks.monitor("severity").live.overall
    assert live.n == 12 and live.spearman > 0.7 and live.coverage > 0.8 and live.auc is None
    assert refresh(hub, "severity").outcome == "promoted"
    assert all(r["contributions"] for r in results(hub, superseded=True))
    checked = hub.audit.verify()
    assert checked.ok and checked.results_reproduced == len(results(hub, superseded=True))


def test_labels_in_another_unit_are_blocked_until_they_are_corrected(hub, lab):  # noqa: F811
    more = lab.draw(20)
    add(hub, [described(s, severity=str(int(s.metadata["severity"]) / 20)) for s in more])
    report = refresh(hub, "severity")
    assert report.outcome == "blocked" and "mis-scaled" in report.reason
    assert {suspect.sample_id for suspect in report.suspects} == {s.id for s in more}
    labels_come(hub, more)
    refresh(hub, "severity")
    assert hub.tasks.record("severity").model.summary.samples == 70


def test_an_estimate_has_changed_only_if_it_leaves_the_released_interval(hub, lab):  # noqa: F811
    define(hub, SEVERITY, min_new_labels=1000, release="manual")
    mild, *_, severe = unlabelled(sorted(lab.draw(12), key=lambda s: int(s.metadata["severity"])))
    arrive(hub, [mild])
    [first] = results(hub, mild.id)
    assert first["state"] == "preliminary"
    page = Visitor.of(hub).http.post("/api/releases", json={"results": [first["result_id"]]})
    assert page.status_code == 200, page.text
    for run, changed in ((mild, False), (severe, True)):
        add(hub, [type(mild)(mild.id, mild.subject, lab.reinject(run).measurement, {})], True)
        assert results(hub, mild.id, superseded=True)[-1]["call_changed"] == changed
    [change] = Visitor.of(hub).http.get("/api/changes").json()["items"]
    assert (change["change"], change["before"]["estimate"]) == ("reversed", first["estimate"])


def test_the_console_defines_it_and_shows_its_estimates(hub, lab):  # noqa: F811
    admin, more = Visitor.of(hub), lab.draw(12)
    arrive(hub, unlabelled(more))
    labels_come(hub, more)
    refresh(hub, "severity")
    assert "minimum" in admin.open("/start/task", label="age", numeric="true").all("input", "name")
    form = {"label": "age", "name": "age", "numeric": "true", "unit": "years"}
    assert (
        "must be below"
        in admin.press("/start/task", "Define", 400, **form, minimum=9, maximum=1).text
    )
    assert "Spearman" in admin.press("/start/task", "Define", **form).text
    assert all(word in admin.open("/tasks/severity").text for word in ("Spearman", '"n.d."'))
    for path in ("/", "/samples", "/sites", "/audit/ledger"):
        admin.open(path)
    admin.open("/subject", id=more[0].subject)
    [result] = results(hub, more[0].id, "severity")
    shown = admin.open("/sample", id=more[0].id, task="severity").text
    assert hub.results.find(result["result_id"]).parsed().estimate.interval in shown
