"""`results`. With --json it prints the hub's bytes, and loads none of the answers' types."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from adaptms import NOTICE
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, AsOf, OfTask, Samples, Subjects
from adaptms_services.cli.output import emit, say, table, when

if TYPE_CHECKING:
    from adaptms.domain.result import Result


def results(
    ctx: typer.Context,
    sample: Samples = None,
    subject: Subjects = None,
    task: OfTask = None,
    superseded: Annotated[bool, typer.Option("--all", help="Superseded results too.")] = False,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Print each sample's result for each task: the released one, or else the latest."""
    query = {"sample": sample, "subject": subject, "task": task, "all": superseded, "as_of": as_of}
    with connect(ctx) as client:
        lines = client.lines("/api/results.jsonl", details=as_json, **query)
        if as_json:
            return emit(lines)
        from adaptms.domain.result import Result

        return print_results((client.parse(line, Result) for line in lines), dated=superseded)


def print_results(found: Iterable["Result"], *, dated: bool = False) -> None:
    """A table of results; if `dated`, with when and why each was issued."""
    rows = [_row(result, dated) for result in found]
    table(rows, "No results.")
    return say(NOTICE) if rows else None


def _row(result: "Result", dated: bool) -> dict[str, object]:
    from adaptms.domain.standing import caution

    probability = (result.probabilities or {}).get(result.call or "")
    row: dict[str, object] = {
        "sample": result.sample_id,
        "task": result.task,
        "status": result.status,
        "call": result.call,
        "probability": probability and f"{probability:.3f}",
        "estimate": result.estimate and result.estimate.words,
        "state": None if result.state == "final" else result.state,
        "by": result.released_by,
        "model": f"v{result.provenance.model_version}",
    }
    if dated:
        why = result.why + ", call changed" * result.call_changed
        row |= {"issued": when(result.issued_at), "why": why, "result": result.result_id}
    row["contaminated"] = result.quality.contaminated
    doubt = caution(result.standing)
    row["standing"] = doubt and result.standing and result.standing.state
    return row | {"reason": result.reason or doubt, "note": result.state_reason}
