"""Pools, blanks and holds, through the API, the console and the command line."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from adaptms.domain.events import ANNOUNCED
from adaptms.domain.sample import SampleEvent
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.store.store import Store
from adaptms_services.cli.main import main
from adaptms_services.hub import Hub
from adaptms_services.ingest.worker import ingest
from tests.integration.hub.steps import add, described, label, refresh, results


def good(lab, n=1, **how):
    return [lab.pool(**how) for _ in range(n)]


def bad(lab, **how):
    lab.wear = 0.8
    pool = lab.pool(**how)
    lab.wear = 0
    return [pool]


def ids(*groups):
    return [sample.id for group in groups for sample in group]


def state(admin, sample):
    admin.app.state.hub.wait()
    return admin.http.get("/api/results.jsonl", params={"sample": sample.id}).json()["state"]


def held(hub):
    return [name for hold in hub.qc.holds() for name in hold.samples]


def test_a_failed_pool_holds_results_until_a_good_pool_and_a_person(hub, admin, lab, reference):
    safe, before, during, after = (lab.draw(2) for _ in range(4))
    add(hub, [*good(lab, 3), *safe, *good(lab), *before, *bad(lab)])
    add(hub, during)
    [hold] = admin.http.get("/api/qc/holds").json()
    assert hold["samples"] == ids(before, during)
    assert [state(admin, s) for s in (safe[0], before[0], during[0])] == [
        "final", "on_hold", "on_hold",
    ]  # fmt: skip
    assert not [r for r in results(hub) if r["sample_id"].startswith("QC")]
    assert "Runs on hold: 4" in admin.http.get("/api/status").json()["warnings"][0]
    refresh(hub)
    assert hub.tasks.record("disease").candidate.summary.samples == 42
    clear, why = f"/api/qc/holds/{hold['hold_id']}/clear", {"reason": "the source was cleaned"}
    assert "no good pool" in admin.http.post(clear, json=why).text

    add(hub, [*good(lab), *after])
    assert held(hub) == ids(before, during)
    assert admin.colleague("submitter").http.post(clear, json=why).status_code == 403
    assert admin.http.post(clear, json=why | {"reject": [safe[0].id]}).is_client_error
    cleared = admin.http.post(clear, json=why | {"reject": [during[1].id]}).json()
    assert cleared["samples"] == ids(before, during[:1])
    assert admin.http.post(clear, json=why).status_code == 404
    assert [state(admin, s) for s in during] == ["final", "on_hold"]
    report = admin.http.get("/api/qc").json()
    assert [run["sample_id"] for run in report["left_out"]] == report["rejected"] == ids(during[1:])
    [entry] = admin.http.get("/api/ledger", params={"kind": "qc_cleared"}).json()["items"]
    assert (entry["seq"], entry["actor"]) == (cleared["seq"], cleared["actor"])

    add(hub, [lab.reinject(during[1])])
    assert state(admin, during[1]) == "final"
    assert hub.audit.verify().ok


def test_the_order_is_that_of_acquisition_on_each_instrument(hub, lab):
    def at(hour, samples, instrument="A"):
        when = f"2027-01-01T{hour:02d}:00"
        return [described(s, acquired_at=when, instrument=instrument) for s in samples]

    early, late, elsewhere = at(4, lab.draw(1)), at(6, lab.draw(1)), at(6, lab.draw(1), "B")
    pools = [p for hour in (1, 2, 3, 5) for p in at(hour, good(lab))]
    add(hub, [*late, *at(7, bad(lab)), *pools[::-1], *elsewhere, *early])
    assert held(hub) == ids(late)
    add(hub, at(8, good(lab), "B"))
    assert not hub.qc.holds()[0].clearable
    label(hub, early[0].id, acquired_at="2027-01-01T06:30")
    assert sorted(held(hub)) == ids(early, late)


def test_materials_are_charted_apart_and_a_new_model_is_no_shift(hub, lab, reference):
    add(hub, [*good(lab, 4), *good(lab, 4, material="serum"), *lab.draw(30)])
    assert refresh(hub).model_version == 2
    add(hub, good(lab))
    charts = {chart.series.material: chart for chart in hub.qc.report(9).charts}
    assert [run.verdict for run in charts["pool"].runs] == ["baseline"] * 3 + ["passed"] * 2
    assert charts["serum"].total == 4 and not hub.qc.holds()
    names = [reading.name for reading in charts["pool"].runs[-1].readings]
    assert names == ["depth", "shift", "distance", "disease score"]
    assert 0.05 < charts["pool"].protein_cv < 0.15  # the simulator's noise is 10%


def test_a_failed_first_pool_does_not_set_the_limits(hub, lab):
    add(hub, [lab.fail(lab.pool()), *good(lab, 4), lab.fail(lab.pool())])
    [chart] = hub.qc.report(9).charts
    assert chart.baseline == 4 and chart.runs[-1].rules[0] == "failed_run"


def test_a_hold_outlasts_a_restart_a_correction_and_an_erasure(home, lab):
    patients, [failed] = lab.draw(2), bad(lab)
    with Hub(home) as hub:
        add(hub, [*good(lab, 4), *patients, failed])
    with Hub(home) as hub:
        assert held(hub) == ids(patients)
        label(hub, failed.id, qc_material="another lot")
        assert held(hub) == ids(patients) and hub.qc.holds()[0].clearable
        hub.audit.withdraw([failed.id, patients[0].id], [], "asked", "tester", erase=True)
        assert held(hub) == ids(patients[1:])
    with Hub(home) as hub:
        assert held(hub) == ids(patients[1:])


def test_pools_under_one_name_are_each_charted_and_announced(hub, lab):
    patients = lab.draw(1)
    for runs in [*(good(lab) for _ in range(4)), patients, [lab.fail(lab.pool())], good(lab)]:
        add(hub, runs if runs is patients else [replace(runs[0], id="QC")])
    [chart], [hold] = hub.qc.report(9).charts, hub.qc.holds()
    assert [run.verdict for run in chart.runs[3:]] == ["passed", "failed", "passed"]
    hub.qc.clear(hold.hold_id, "a bubble", "tester")
    news = [e.event() for e in hub._store.history.search(kinds=ANNOUNCED, limit=9)][::-1]
    assert [(e.kind, e.actor, list(e.samples)) for e in news] == [
        ("qc_hold", "qc", ids(patients)),
        ("qc_cleared", "tester", ids(patients)),
    ]


@pytest.mark.parametrize("crashed", [True, False])
def test_unjudged_pools_hold_after_a_crash_but_not_after_an_upgrade(home, lab, crashed):
    patients = lab.draw(2)
    if crashed:
        Hub(home).close()
    with closing(Store(home)) as store:
        runs = [*good(lab, 4), *patients, *bad(lab)]
        ingest(store, [SampleEvent(s.id, s.measurement, s.metadata) for s in runs], "tester")
    with Hub(home) as hub:
        hub.wait()
        assert held(hub) == ids(patients) * crashed
        assert hub.qc.report(1).charts[0].runs[0].verdict == "failed"


def test_the_console_charts_restarts_and_clears(hub, admin, lab):
    patients = lab.draw(2)
    add(hub, [*good(lab, 4), *patients, lab.blank(patients[1], 0.05)])
    lab.wear = 0.8  # for good, as with another column
    add(hub, good(lab, 2))
    page = admin.http.get("/qc").text
    assert page.count('<figure class="chart') == 4 and "A carry-over of" in page
    assert patients[0].id in page and "Clear the hold" not in page
    admin.press("/qc", "Restart", reason="a new column")
    add(hub, good(lab))
    assert "Clear the hold" in admin.http.get("/qc").text
    assert "Clear the hold" not in admin.colleague("viewer").http.get("/qc").text
    admin.press("/qc", "Clear the hold", reason="checked", reject=patients[0].id)
    assert not hub.qc.holds() and hub.qc.report(1).rejected == [patients[0].id]


@pytest.fixture
def adaptms(home, monkeypatch, capsys):
    monkeypatch.delenv("ADAPTMS_URL", raising=False)
    monkeypatch.setenv("ADAPTMS_HOME", str(home))

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        said = capsys.readouterr()
        assert not ended.value.code, said.err
        return said.out

    return run


def test_a_file_without_an_order_is_held_whole(adaptms, lab, tmp_path):
    earlier, patients = lab.draw(2), lab.draw(2)
    adaptms("add", write_matrix(earlier, tmp_path / "0.tsv"))
    adaptms("add", write_matrix(good(lab, 4), tmp_path / "1.tsv"))
    adaptms("add", write_matrix([*patients, *good(lab), *bad(lab), *good(lab)], tmp_path / "2.tsv"))
    assert f"a good pool.\n  Runs: {', '.join(ids(patients))}\n" in adaptms("qc")
    adaptms("add", write_matrix(good(lab), tmp_path / "3.tsv"))
    [hold] = json.loads(adaptms("qc", "--json"))["holds"]
    said = adaptms("qc", "clear", hold["hold_id"], "--reason", "to be run again", "--reject-all")
    assert f"measured again: {', '.join(ids(patients))}" in said


def test_inspect_shows_the_controls_and_the_names_can_be_changed(adaptms, lab, tmp_path):
    pool, patient = lab.pool(), lab.draw(1)[0]
    runs = [pool, lab.blank(pool), lab.reinject(pool, "RefMix_1"), patient]
    file = write_matrix(runs, tmp_path / "runs.tsv")
    report = json.loads(adaptms("inspect", file, "--json"))
    assert report["controls"] == {pool.id: "qc", runs[1].id: "blank"}
    assert "pool" in report["name_patterns"]["qc"]
    sheet = write_sheet([described(patient, run_type="patient")], tmp_path / "sheet.tsv")
    adaptms("add", file, "--sheet", sheet, "--qc-names", "ref*", "--qc-names", "sim")
    charts = json.loads(adaptms("qc", "--json"))["charts"]
    assert {run["sample_id"] for c in charts for run in c["runs"]} == {runs[1].id, "RefMix_1"}


def test_the_real_pools_pass_and_are_charted_by_material(adaptms, data):
    adaptms("add", data / "lyme_csf/matrix.tsv", "--sheet", data / "lyme_csf/samples.tsv")
    report = json.loads(adaptms("qc", "--json"))
    totals = {chart["series"]["material"]: chart["total"] for chart in report["charts"]}
    assert totals == {"healthypool": 1, "serumpool": 6} and not report["holds"]
