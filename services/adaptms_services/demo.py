"""The demo, on a simulated lab: a second site qualifies, a pool fails, a result is released."""

import threading
from collections.abc import Iterator, Sequence
from typing import Literal

from adaptms.domain.sample import Sample, SampleEvent
from adaptms.domain.source import Source
from adaptms.domain.task import Policy
from adaptms.domain.types import Value
from adaptms.simulation.lab import Lab
from adaptms.simulation.subjects import LABELS
from adaptms_services.answers.control import Signature
from adaptms_services.answers.worklist import Item
from adaptms_services.hub import Hub

ACTOR, RELEASER = "demo", "demo releaser"
HOME_SITE, NEW_SITE = "north", "east"

_SOURCE = Source(name="simulated lab", format="simulated")
_PACE_SECONDS = 2
_ENCORE = 1000  # runs that go on arriving while the console is open


class Calls(Value):
    """Runs whose labels only the simulator knows, and how their results stand."""

    step: Literal["reference", "arrival", "labels"]
    site: str
    labelled: int
    standing: str
    runs: int
    called: int
    wrongly_called: int


class Held(Value):
    """A day of runs, some of them on a worn instrument."""

    step: Literal["qc"] = "qc"
    runs: int
    worn: int
    on_hold: int
    worn_on_hold: int
    reasons: list[str]


class Signed(Signature):
    step: Literal["release"] = "release"
    status: str
    call: str | None
    released_by: str | None


class Summary(Value):
    """What the store holds, whether all of it replays, and what waits for a person."""

    step: Literal["summary"] = "summary"
    samples: int
    results: int
    results_reproduced: int
    retractions: int
    ledger_intact: bool
    worklist: list[Item]


Step = Calls | Held | Signed | Summary


class Demo:
    """Plays on a hub with an empty store."""

    def __init__(self, hub: Hub, seed: int) -> None:
        self._hub, self._lab = hub, Lab(seed, proteins=1000, sites={HOME_SITE: 0.5})
        self._task = self._lab.tasks()[0]

    def steps(self) -> Iterator[Step]:
        hub, lab = self._hub, self._lab
        self._send(lab.draw(150), labelled=True)
        hub.tasks.define(self._task, Policy(), ACTOR)
        yield self._calls("reference", HOME_SITE, self._send(lab.draw(60)))
        visitors = self._send(lab.draw(60, NEW_SITE))
        yield self._calls("arrival", NEW_SITE, visitors)
        self._send(lab.draw(10, NEW_SITE), labelled=True)
        yield self._calls("labels", NEW_SITE, visitors)
        hub.tasks.define(self._task, Policy(release="second_person"), ACTOR)
        yield self._fail_a_pool()
        yield from self._release()
        yield self._summary()

    def keep_arriving(self, stop: threading.Event) -> None:
        """A run or its labels every few seconds, until told to stop."""
        for event in self._lab.arrivals(_ENCORE):
            if stop.wait(_PACE_SECONDS):
                return
            self._hub.samples.add([event], ACTOR)

    def _send(self, runs: list[Sample], *, labelled: bool = False) -> list[Sample]:
        events = []
        for run in runs:
            known = {k: v for k, v in run.metadata.items() if labelled or k not in LABELS}
            events.append(SampleEvent(run.id, run.measurement, known, _SOURCE, self._lab.genes))
        self._hub.samples.add(events, ACTOR)
        self._hub.settle()
        return runs

    def _calls(
        self, step: Literal["reference", "arrival", "labels"], site: str, runs: Sequence[Sample]
    ) -> Calls:
        truth = {run.id: run.metadata[self._task.label] for run in runs}
        latest = self._hub.results.latest(self._task.name)
        called = [r for r in latest if r.sample_id in truth and r.status == "called"]
        [state] = [state for state in self._hub.sites.states() if state.site == site]
        return Calls(
            step=step,
            site=site,
            labelled=state.labelled,
            standing=state.standing.words if state.standing else state.reason,
            runs=len(runs),
            called=len(called),
            wrongly_called=sum(result.call != truth[result.sample_id] for result in called),
        )

    def _fail_a_pool(self) -> Held:
        """A good morning, a worn afternoon, and a pool after the instrument's service."""
        lab, results = self._lab, self._hub.results
        self._send([lab.pool(HOME_SITE) for _ in range(5)])
        sound = self._send([*lab.draw(6), lab.pool(HOME_SITE)])[:-1]
        lab.wear = 0.6
        worn = self._send([*lab.draw(4), lab.pool(HOME_SITE)])[:-1]
        lab.wear = 0
        self._send([lab.pool(HOME_SITE)])
        names = [run.id for run in sound + worn]
        day = (each.parsed() for each in results.present(results.choose(names)))
        held = {result.sample_id for result in day if result.state == "on_hold"}
        return Held(
            runs=len(sound + worn),
            worn=len(worn),
            on_hold=len(held),
            worn_on_hold=sum(run.id in held for run in worn),
            reasons=[hold.reason for hold in self._hub.qc.holds()],
        )

    def _release(self) -> Iterator[Signed]:
        hub = self._hub
        ready = [one for one in hub.releases.waiting(RELEASER).items if not one.caveat]
        for one in sorted(ready, key=lambda one: one.status != "called")[:1]:
            [signature] = hub.releases.release([one.result_id], "", RELEASER)
            [result] = (each.parsed() for each in hub.results.present([one.seq]))
            yield Signed(
                **dict(signature), status=one.status, call=one.call, released_by=result.released_by
            )

    def _summary(self) -> Summary:
        hub = self._hub
        checked = hub.audit.verify()
        return Summary(
            samples=hub.samples.count(),
            results=len(hub.results.choose(superseded=True)),
            results_reproduced=checked.results_reproduced,
            retractions=checked.not_replayable_count,
            ledger_intact=checked.ok,
            worklist=hub.worklist.items(),
        )
