"""A simulated month of a core facility, from a watched folder to released results."""

from dataclasses import replace

import pytest

from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms_services.answers.control import Waiting
from adaptms_services.client import Client
from adaptms_services.watcher.loop import Watcher
from tests.integration.api.served import served
from tests.integration.hub.steps import described
from tests.processes import until

WEAR = {14: 0.35, 15: 0.6}  # by day; the instrument is serviced that evening
REINJECTED, FAILED, REUSED, SWAPPED, CARRY_OVER = 4, 6, 8, 10, 12


class Facility:
    """The bench writes a matrix and a sheet a day. Ana works through what the service lists."""

    def __init__(self, server, folder, seed):
        self.lab = Lab(seed=seed, proteins=400, effect=3, sites={"north": 0.5})
        self.hub, self.folder, self.injections = server.hub, folder, 0
        self.bench, self.ana = (
            Client(server.url, self.hub.tokens.add(name, role, "owner").token)
            for name, role in (("bench", "submitter"), ("ana", "admin"))
        )
        (folder / "share").mkdir()
        self.watcher = Watcher(
            folder / "share",
            lambda files, options: self.bench.deliver(files, None, options),
            folder / "journal",
            quiet_seconds=0.001,
        )
        self.truth = {}  # subject -> diagnosis
        self.days, self.holds = {}, []

    def patients(self, n):
        drawn = self.lab.draw(n)
        self.truth |= {sample.subject: sample.metadata["diagnosis"] for sample in drawn}
        return [replace(sample, metadata={"subject": sample.subject}) for sample in drawn]

    def run(self, day, runs):
        self.injections += len(runs)
        first = self.injections - len(runs)
        runs = [described(run, run_order=str(first + i)) for i, run in enumerate(runs)]
        delivered = self.watcher.state.delivered + 2
        write_matrix(runs, self.folder / "share" / day / "report.pg_matrix.tsv")
        write_sheet(runs, self.folder / "share" / day / "samples.tsv")
        until(lambda: self.watcher.poll() or self.watcher.state.delivered == delivered, 20)
        self.hub.wait()

    def release(self):
        waiting = self.ana.get("/api/releases", limit=1000)["items"]
        if ids := [w["result_id"] for w in waiting if not Waiting(**w).caveat]:
            self.ana.post("/api/releases", {"results": ids})

    def day(self, day, yesterday):
        """A pool, four patients, a blank and a pool, with the day's mishap."""
        lab, extra = self.lab, []
        opening = lab.pool()
        lab.wear = WEAR.get(day, 0)
        patients = self.patients(4)
        if day == REINJECTED:
            extra = [lab.reinject(yesterday[0]), lab.reinject(yesterday[1], f"{yesterday[1].id}_b")]
        elif day == FAILED:
            extra = [lab.fail(yesterday[0])]
        elif day == REUSED:
            patients[0] = replace(patients[0], id=yesterday[0].id)
        elif day == SWAPPED:  # the first tube goes in again, in place of the second
            patients[1] = replace(patients[1], measurement=lab.reinject(patients[0]).measurement)
        blank = lab.blank(patients[-1], 0.05 if day == CARRY_OVER else 0.002)
        self.run(f"day{day:02d}", [opening, *extra, *patients, blank, lab.pool()])
        lab.wear *= day == min(WEAR)
        return patients


@pytest.mark.parametrize("seed", [1])
def test_a_month_ends_with_each_fault_caught_and_no_wrong_result_released(tmp_path, seed):
    with served(tmp_path / "home") as server:
        month = Facility(server, tmp_path, seed)
        with month.bench, month.ana:
            work(month)
            check(month)


def work(month):
    ana, lab = month.ana, month.lab
    month.run("reference", lab.draw(60))
    task = {"name": "disease", "label": "diagnosis", "classes": ["control", "case"]}
    policy = {"approval": "manual", "release": "second_person"}
    ana.post("/api/tasks", {"task": task | {"method": "paper", "top": 20}, "policy": policy})
    ana.post("/api/tasks/disease/refresh")
    [proposal] = ana.get("/api/proposals")
    seen = ana.get(f"/api/proposals/{proposal['id']}")
    ana.post(f"/api/proposals/{proposal['id']}/approve", {"view": seen["view"], "reason": "valid"})
    month.hub.wait()
    month.days = days = {0: []}
    for day in range(1, 21):
        days[day] = month.day(day, days[day - 1])
        month.release()
        for hold in (hold for hold in ana.get("/api/qc/holds") if hold["clearable"]):
            month.holds.append(hold)
            reject = hold["samples"]
            ana.post(f"/api/qc/holds/{hold['hold_id']}/clear", {"reason": "seen", "reject": reject})
    month.release()


def check(month):
    ana, days = month.ana, month.days
    results = {r["sample_id"]: r for r in ana.get("/api/results", limit=1000)["items"]}
    signed = [e for e in month.hub.audit.entries() if e.kind == "released"]
    released = {e.sample_id for e in signed}
    assert {e.actor for e in signed} == {"ana"}

    # Controls are charted, and never diagnosed.
    charts = {chart["series"]["material"]: chart for chart in ana.get("/api/qc")["charts"]}
    assert (charts["pool"]["total"], charts["blank"]["total"]) == (40, 20)
    assert not [name for name in results if name.startswith(("QC", "Blank"))]
    carried = [
        i for i, run in enumerate(charts["blank"]["runs"], 1) if "carry_over" in run["rules"]
    ]
    assert carried == [CARRY_OVER]

    # The degrading instrument: its runs were held before anyone could release them.
    worn = {sample.id for day in WEAR for sample in days[day]}
    assert {results[name]["state"] for name in worn} == {"on_hold"} and not worn & released

    # The swapped tube: neither run can be trusted to be its subject's.
    swapped = {sample.id for sample in days[SWAPPED][:2]}
    [mix_up] = ana.get("/api/twins", mix_ups=True)["items"]
    assert {run["sample_id"] for run in mix_up["runs"]} == swapped and not swapped & released

    # The reused name and the failed injection changed no result.
    [conflict] = ana.get("/api/conflicts")["items"]
    assert conflict["sample_id"] == days[REUSED - 1][0].id
    for first in (days[REUSED - 1][0], days[FAILED - 1][0]):
        result = results[first.id]
        assert (result["state"], result["subject"], result["newer_result"]) == (
            "released", first.subject, None,
        )  # fmt: skip

    # Re-injections: the released result stands, and a specimen is released once.
    again, twin = days[REINJECTED - 1][:2]
    assert results[again.id]["provenance"]["measurement"]["revision"] == 1
    assert results[again.id]["newer_result"] and f"{twin.id}_b" in results.keys() - released

    # All else went out, to the right person, with the right call.
    sound = {s.id: s.subject for day in range(20, 0, -1) for s in days[day]}
    sound = {name: subject for name, subject in sound.items() if name not in worn | swapped}
    held = {name for hold in month.holds for name in hold["samples"]}
    assert sound.keys() - released == held - worn and len(held - worn) <= 4
    assert all(results[name]["subject"] == sound[name] for name in sound)
    calls = [results[name] for name in released & sound.keys()]
    calls = [result for result in calls if result["status"] == "called"]
    assert len(calls) > len(sound) / 2
    assert [r["sample_id"] for r in calls if r["call"] != month.truth[r["subject"]]] == []
    waiting = ana.get("/api/releases")["items"]
    assert {one["state"] for one in waiting} == {"on_hold"}  # and no other chore is left
    assert ana.post("/api/verify", {})["ok"]
