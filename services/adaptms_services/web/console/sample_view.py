"""What the Sample page and its report show."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from adaptms.domain.errors import NotFoundError
from adaptms.domain.outcome import Outcome, ProteinInCohort
from adaptms.domain.question import same_question
from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.result import Result
from adaptms.reports import charts
from adaptms_services.answers.browsing import SampleRow
from adaptms_services.answers.control import Waiting
from adaptms_services.answers.identity import ConflictShown, Specimen
from adaptms_services.answers.samples import SampleHistory
from adaptms_services.hub import Hub

_UNMEASURED = "the sample has no measurement"


class Detail(NamedTuple):
    record: TaskRecord
    issued: list[Result]
    result: Result
    model: ModelRecord
    levels: dict[str, ProteinInCohort]
    chart: charts.Figure | None


class WhatIf(NamedTuple):
    match: list[str]
    exact: list[str]
    cohort_size: int | None


class SampleView(NamedTuple):
    sample: SampleHistory
    row: SampleRow
    answers: list[tuple[TaskRecord, list[Result], str]]  # the last says why there is no result
    details: list[Detail]
    specimens: list[Specimen]  # its own, if that was run more than once
    conflicts: list[ConflictShown]
    waiting: dict[str, Waiting]  # for a release by the reader, by result
    what_if: WhatIf | None = None


def sample_view(
    hub: Hub, name: str, task: str = "", reader: str = "", *, report: bool = False
) -> SampleView:
    """Each task's answer, with the details of `task` or else of the first that could score it.

    A report has the details of every task that it holds: all, or `task` alone.
    """
    lacking = {s.task: s.reason for s in hub.results.settled(hub.samples.named([name]))[1]}
    sample = hub.samples.history(name, details=False)
    records = [hub.tasks.record(task)] if task and report else hub.tasks.records()
    issued = {r.name: [each for each in sample.results if each.task == r.name] for r in records}
    answers = [(r, issued[r.name], lacking.get(r.name, _UNMEASURED)) for r in records]
    # Sorted, not picked: a link may name a removed task.
    scored = sorted(
        (r for r in records if issued[r.name]),
        key=lambda r: (r.name != task, standing(issued[r.name]).status == "no_call"),
    )
    details = [_detail(hub, r, issued[r.name]) for r in (scored if report else scored[:1])]
    specimens = [] if report else hub.identity.specimens(sample=sample.sample_id).items
    conflicts = [] if report else hub.identity.conflicts(sample=sample.sample_id).items
    row = hub.browsing.rows([sample.sample_id])[0]
    waits = not report and any(result.state == "preliminary" for result in sample.results)
    own = hub.releases.waiting(reader, None, {sample.sample_id}).items if waits else []
    waiting = {one.result_id: one for one in own}
    return SampleView(sample, row, answers, details, specimens, conflicts, waiting)


def standing(issued: Sequence[Result]) -> Result:
    """Of a sample's results for one task, in order."""
    return next((result for result in issued if result.released_by), issued[-1])


def _detail(hub: Hub, record: TaskRecord, issued: list[Result]) -> Detail:
    result = standing(issued)
    model = record.models[result.model_id]
    try:
        levels = hub.previews.cohort(result).values
    except NotFoundError:  # its model was erased with another subject
        levels = {}
    alike = [r for r in issued if same_question(record.models[r.model_id].task, model.task)]
    versions = [f"v{earlier.provenance.model_version}" for earlier in alike]
    chart = _chart(alike, versions, model.task.classes, "Score across model versions")
    return Detail(record, issued, result, model, levels, chart)


def _chart(
    results: Sequence[Outcome], labels: list[str], classes: tuple[str, ...], title: str
) -> charts.Figure | None:
    """A line per class; of two classes, only the second, as the first is its mirror image."""
    if sum(result.status != "no_call" for result in results) < 2:
        return None
    x = []
    seen: Counter[str] = Counter()
    for label in labels:  # two that are equal would share a place on the axis
        seen[label] += 1
        x.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    series = [
        charts.Series(name, x, [(result.probabilities or {}).get(name) for result in results])
        for name in classes[len(classes) == 2 :]
    ]
    y_title = f"Probability of {classes[1]}" if len(classes) == 2 else "Probability"
    figure = charts.lines(series, title=title, y_title=y_title, y_range=(-0.05, 1.05))
    figure["layout"]["yaxis"]["tickformat"] = ".0%"
    if not classes:
        ends = zip(*(result.answer or (None,) * 3 for result in results), strict=True)
        figure = charts.lines(
            [charts.Series("Estimate", x, *ends)], title=title, y_title="Estimate"
        )
    figure["layout"]["height"] = 220
    figure["layout"]["xaxis"]["type"] = "category"
    return figure
