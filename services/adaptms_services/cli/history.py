"""`history`."""

from typing import Annotated

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.standing import caution
from adaptms_services.answers.results import SubjectHistory
from adaptms_services.answers.samples import SampleHistory
from adaptms_services.cli.context import connect, sample_or_subject
from adaptms_services.cli.entries import learnt
from adaptms_services.cli.options import AsJson, AsOf, OfTask, option
from adaptms_services.cli.output import emit, fields, say, table
from adaptms_services.cli.results import print_results


def history(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A sample or subject.")] = None,
    sample: Annotated[str | None, option("ID", "One sample, across model versions.")] = None,
    subject: Annotated[str | None, option("ID", "One subject, across visits.")] = None,
    task: OfTask = None,
    model: Annotated[str | None, option("VERSION", "Compare the visits under this one.")] = None,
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
            visits = client.get("/api/history/subject", SubjectHistory, **query)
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
        say(f'Task "{course.task}", under version {course.model_version}')
        rows = (
            {"sample": visit.sample_id, "collected": visit.collected_at, "label": visit.label}
            | {"status": visit.status, "call": visit.call}
            | {f"P({name})": f"{p:.3f}" for name, p in (visit.probabilities or {}).items()}
            | {"contaminated": visit.quality.contaminated, "caution": caution(visit.standing)}
            | {"issued": visit.issued, "state": visit.state if visit.issued else None}
            for visit in course.visits
        )
        table(rows, "No visit was scored.")
