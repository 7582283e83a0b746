"""`release` and `amend`."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from adaptms.domain.errors import ConflictError, InputError
from adaptms.domain.outcome import said_as
from adaptms.domain.result import Result
from adaptms_services.answers.control import Signature, Waiting
from adaptms_services.cli.context import connect, segment
from adaptms_services.cli.options import AsJson, OfTask, Subjects, option
from adaptms_services.cli.output import emit, say, table
from adaptms_services.client import Client

_AT_ONCE = 1000


def release(
    ctx: typer.Context,
    samples: Annotated[list[str] | None, typer.Argument(metavar="SAMPLE")] = None,
    subject: Subjects = None,
    result: Annotated[list[str] | None, option("ID", "This very result, or none.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that have no note.")] = False,
    before_qc: Annotated[
        bool, typer.Option("--before-qc", help="With --all: wait for no QC pool.")
    ] = False,
    task: OfTask = None,
    note: Annotated[str | None, option("TEXT", "For the ledger.")] = None,
    as_json: AsJson = False,
) -> None:
    """Release the results of some samples, or --all. With neither, list those that wait."""
    if everything and (samples or subject or result):
        raise InputError("name what to release, or give --all, not both")
    named = {"sample": samples, "subject": subject, "task": task}
    with connect(ctx, writes=bool(everything or samples or subject or result)) as client:
        if samples or subject:
            ids = [found.result_id for found in _standing(client, named) if not found.released_by]
            if not ids and not result:
                raise ConflictError("nothing that was named has a result that is not released")
        elif result:
            ids = []
        else:
            waiting = list(client.pages("/api/releases", Waiting, sys.maxsize, task=task))
            if not everything:
                return emit(waiting) if as_json else table(map(_row, waiting), "Nothing waits.")
            if before_qc:
                waiting = [one.model_copy(update={"awaits_pool": False}) for one in waiting]
            ids = [one.result_id for one in waiting if not one.caveat]
        ids += result or []
        bodies = [ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)]
        done = [
            signature
            for some in bodies
            for signature in client.post(
                "/api/releases", {"results": some, "note": note}, list[Signature]
            )
        ]
    refused = [one for one in done if one.refused]
    if as_json:
        emit(done)
    else:
        say(f"Released: {len(done) - len(refused):,}.")
        if everything and (left := [one for one in waiting if one.caveat]):
            say(f"Left: {len(left):,}.")
            table(map(_row, left))
    if refused:
        causes = "; ".join(f'"{one.sample_id}": {one.refused}' for one in refused[:10])
        raise ConflictError(f"{len(refused):,} not released. {causes}")
    return None


def amend(
    ctx: typer.Context,
    sample: Annotated[str, typer.Argument(metavar="SAMPLE")],
    reason: Annotated[str, option("TEXT", "Why, for the report and the ledger.")],
    task: OfTask = None,
    result: Annotated[str | None, option("ID", "This very result, or none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put a sample's latest result in the place of its released one."""
    with connect(ctx, writes=True) as client:
        found = [r for r in _standing(client, {"sample": sample, "task": task}) if r.newer_result]
        if not found:
            raise ConflictError(f'"{sample}" has no released result with a newer one')
        if len(found) > 1:
            raise InputError(f"name one with --task: {', '.join(one.task for one in found)}")
        [old] = found
        path = f"/api/results/{segment(result or old.newer_result or '', 'result')}"
        new = client.get(path, Result)
        if (new.sample_id, new.task) != (old.sample_id, old.task):
            raise InputError(f'result {new.result_id} is of "{new.sample_id}", for "{new.task}"')
        done = client.post(f"{path}/amend", {"reason": reason}, Signature)
    if as_json:
        return emit([done])
    before, after = (said_as(one.status, one.call or one.estimate) for one in (old, new))
    return say(f'Amended "{done.sample_id}", for "{done.task}": {before} is now {after}.')


def _standing(client: Client, query: Mapping[str, object]) -> list[Result]:
    return [client.parse(line, Result) for line in client.lines("/api/results.jsonl", **query)]


def _row(one: Waiting) -> dict[str, object]:
    return {
        "sample": one.sample_id,
        "subject": one.subject,
        "task": one.task,
        "status": one.status,
        "call": one.call,
        "probability": (one.probabilities or {}).get(one.call or ""),
        "estimate": one.estimate and one.estimate.words,
        "contaminated": one.contaminated,
        "result": one.result_id,
        "note": one.caveat,
    }
