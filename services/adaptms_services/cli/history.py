"""`history`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.result import Result
from adaptms.domain.standing import caution
from adaptms_services.answers.courses import IssuedVisit, PreviewedVisit, SubjectHistory
from adaptms_services.answers.samples import SampleHistory
from adaptms_services.cli.context import connect, sample_or_subject
from adaptms_services.cli.entries import learnt
from adaptms_services.cli.options import AsJson, AsOf, OfTask, option
from adaptms_services.cli.output import emit, fields, say, table
from adaptms_services.cli.results import print_results

DayColumn = Annotated[str | None, option("COLUMN", "Study days, to order visits by; else dates.")]


def history(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A sample or subject.")] = None,
    sample: Annotated[str | None, option("ID", "One sample, across model versions.")] = None,
    subject: Annotated[str | None, option("ID", "One subject, across visits.")] = None,
    task: OfTask = None,
    model: Annotated[str | None, option("VERSION", "Compare the visits under this one.")] = None,
    day_column: DayColumn = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Follow one sample across model versions, or one subject across visits under one model."""
    if sum(given is not None for given in (name, sample, subject)) != 1:
        raise InputError("name one sample or one subject")
    with connect(ctx) as client:
        if name is not None:
            sample, subject = sample_or_subject(client, name)
        if subject is not None:
            query = {"id": subject, "task": task, "version": model, "as_of": as_of}
            visits = client.get(
                "/api/history/subject", SubjectHistory, day_column=day_column, **query
            )
            return emit([visits]) if as_json else _show_subject(visits)
        found = client.get("/api/history/sample", SampleHistory, id=sample, as_of=as_of)
    results = [result for result in found.results if task in (None, result.task)]
    if as_json:
        return emit([found.model_copy(update={"results": results})])
    flags = {"withdrawn": found.withdrawn or None, "erased": found.erased or None}
    fields({"sample": found.sample_id, **flags, "metadata": found.metadata})
    say()
    table(learnt(found.entries), "Nothing was known about it.")
    say()
    return print_results(results, dated=True)


def _show_subject(found: SubjectHistory) -> None:
    fields({"subject": found.subject, "samples": found.samples})
    for course in found.tasks:
        say()
        say(
            f'Task "{course.task}", under version {course.model_version}; scores are {course.scale}'
        )
        when = found.day_column or "collected"
        table(
            (row for visit in course.visits for row in _rows(visit, when)), "No visit was scored."
        )
        for note in course.notes:
            say(note)


def _rows(visit: IssuedVisit | PreviewedVisit, when: str) -> Iterator[dict[str, object]]:
    """A row for each run. The first has what holds for the whole visit."""
    change = visit.change and f"{visit.change.value:+.3g}, {visit.change.words}"
    whole = {"score": visit.score, "change": "baseline" if visit.is_baseline else change}
    for number, run in enumerate(visit.runs):
        row: dict[str, object] = {"sample": run.sample_id, when: "again" if number else visit.time}
        row["label"] = visit.label
        if now := run.compared:
            issued = isinstance(now, Result)
            row |= {"status": now.status, "call": now.call}
            row["estimate"] = now.estimate and now.estimate.words
            row |= {f"P({name})": f"{p:.3f}" for name, p in (now.probabilities or {}).items()}
            row |= {"contaminated": now.quality.contaminated, "caution": caution(now.standing)}
            row |= {"issued": issued, "state": now.state if isinstance(now, Result) else None}
        if old := run.reported:
            said = (
                old.estimate.words if old.estimate else old.call if old.status == "called" else None
            )
            row["on record"] = (
                f"{said or old.status}, {old.state}, by version {old.provenance.model_version}"
            )
        yield row | {"not counted": run.left_out} | ({} if number else whole)
