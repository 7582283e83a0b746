"""The demo's story: a simulated lab's runs arrive, labels follow late, and the models improve."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from adaptms.domain.result import Result
from adaptms.domain.sample import Sample
from adaptms.domain.task import Policy
from adaptms.domain.types import Value
from adaptms.formats.delivery import Upload
from adaptms.formats.options import DEFAULTS
from adaptms.method.metrics import auc
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.simulation.lab import Lab
from adaptms.simulation.subjects import LABELS
from adaptms_services.answers.tasks import Refreshed, RefreshOutcome
from adaptms_services.hub import Hub

ACTOR = "demo"
TASK = "disease"

_ROUNDS = (20, 20, 40, 80, 120)  # runs between refreshes
_UNSEEN = 100  # runs whose labels the service never gets: only the simulator knows them
_PACE_SECONDS = 2
_ENCORE = 1000  # runs that go on arriving while the console is open


class Round(Value):
    """A refresh, and how the runs whose labels the service never gets stand after it."""

    labelled: int
    refresh: RefreshOutcome
    model: int | None
    auc: float
    called: int
    uncertain: int
    calls_changed: int


class Summary(Value):
    """What the store holds, and whether all of it replays."""

    samples: int
    tasks: int
    models: int
    results: int
    results_reproduced: int
    retractions: int
    ledger_intact: bool


class Demo:
    """Plays on a hub with an empty store."""

    def __init__(self, hub: Hub, seed: int) -> None:
        self._hub, self._lab = hub, Lab(seed, proteins=1000)
        self._unseen = self._lab.draw(_UNSEEN)

    def rounds(self) -> Iterator[Round]:
        """Runs arrive as DIA-NN files and are scored; their labels come; the tasks refresh."""
        hub, labelled = self._hub, 0
        for task in self._lab.tasks():
            hub.tasks.define(task, Policy(every_seconds=60, min_new_labels=10), ACTOR)
        self._deliver(self._unseen, "unlabelled")
        for number, size in enumerate(_ROUNDS, 1):
            runs = self._lab.draw(size - size // 5)
            runs += [self._lab.revisit(sample) for sample in runs[: size // 5]]
            self._deliver(runs, f"week-{number}")
            hub.wait(sample.id for sample in runs)
            self._deliver(runs, f"week-{number}", labels=True)
            labelled += size
            reports = {t.name: hub.models.refresh(t.name, ACTOR) for t in hub.tasks.records()}
            hub.wait()
            yield self._round(labelled, reports[TASK])

    def examples(self) -> list[Result]:
        """The results of a few samples."""
        results = self._hub.results
        found = results.read(results.choose([sample.id for sample in self._unseen[:3]]))
        return sorted((each.parsed() for each in found), key=lambda result: result.sample_id)

    def summary(self) -> Summary:
        hub = self._hub
        checked, tasks = hub.audit.verify(), hub.tasks.records()
        return Summary(
            samples=hub.samples.count(),
            tasks=len(tasks),
            models=sum(len(record.models) for record in tasks),
            results=len(hub.results.choose(superseded=True)),
            results_reproduced=checked.results_reproduced,
            retractions=checked.not_replayable_count,
            ledger_intact=checked.ok,
        )

    def keep_arriving(self, stop: threading.Event) -> None:
        """A run or its labels every few seconds, until told to stop."""
        for event in self._lab.arrivals(_ENCORE):
            if stop.wait(_PACE_SECONDS):
                return
            self._hub.samples.add([event], ACTOR)

    def _deliver(self, runs: Sequence[Sample], name: str, *, labels: bool = False) -> None:
        """The runs with what is known on the day; or, later, the sheet with their labels."""
        with TemporaryDirectory() as folder:
            matrix, sheet = (
                Path(folder, f"simulated-{name}.pg_matrix.tsv"),
                Path(folder, "sheet.tsv"),
            )
            files = [] if labels else [write_matrix(runs, matrix, self._lab.genes)]
            write_sheet(runs if labels else list(map(_without_labels, runs)), sheet)
            uploads = [Upload(file, file.name) for file in files]
            self._hub.samples.add_files(uploads, Upload(sheet, sheet.name), DEFAULTS, ACTOR)

    def _round(self, labelled: int, report: Refreshed) -> Round:
        task = self._hub.tasks.record(TASK).task
        latest = {result.sample_id: result for result in self._hub.results.latest(TASK)}
        results = [latest[sample.id] for sample in self._unseen]
        truth = np.array([task.class_of(sample.metadata) for sample in self._unseen])
        table = [list(r.probabilities.values()) if r.probabilities else [0.5, 0.5] for r in results]
        return Round(
            labelled=labelled,
            refresh=report.outcome,
            model=report.model_version,
            auc=round(auc(truth, np.array(table)), 3),
            called=sum(result.status == "called" for result in results),
            uncertain=sum(result.status == "uncertain" for result in results),
            calls_changed=sum(result.call_changed for result in results),
        )


def _without_labels(sample: Sample) -> Sample:
    return replace(sample, metadata={k: v for k, v in sample.metadata.items() if k not in LABELS})
