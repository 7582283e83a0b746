"""`qc`: the charts as tables, and the holds."""

from typing import Annotated

import typer

from adaptms.domain.events import QcHoldCleared, QcRestarted
from adaptms_services.answers.qc import Chart, OpenHold, QcReport
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, group, option
from adaptms_services.cli.output import emit, say, some, table

qc = group("Show each instrument's pools and blanks, and clear holds.", "show")

Why = Annotated[str, option("TEXT", "For the ledger.")]


@qc.command()
def show(
    ctx: typer.Context,
    last: Annotated[int, option("N", "The runs to show of each chart.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the pools and blanks, the holds, and the labelled runs that are not learnt from."""
    with connect(ctx) as client:
        found = client.get("/api/qc", QcReport, last=last)
    if as_json:
        return emit([found])
    for chart in found.charts:
        _show(chart)
    if not found.charts:
        say("No pools or blanks yet. Name them QC_... or Blank_..., or give a run_type column.")
    if found.left_out:
        say("Labelled, and not learnt from")
        table(found.left_out)
        say()
    if found.rejected:
        say(f"On hold until measured again: {', '.join(found.rejected)}")
    for hold in found.holds:
        step = f"`adaptms qc clear {hold.hold_id}`" if hold.clearable else "a good pool"
        say(f"Hold {hold.hold_id}: {hold.reason}. It waits for {step}.")
        say(f"  Runs: {', '.join(hold.samples) or 'none yet'}")
    return None if found.holds else say("No holds.")


@qc.command()
def clear(
    ctx: typer.Context,
    hold: Annotated[int, typer.Argument(metavar="HOLD", help="Its number in `adaptms qc`.")],
    *,
    reason: Why,
    reject: Annotated[
        list[str] | None, option("ID", "A run that stays on hold until it is measured again.")
    ] = None,
    reject_all: Annotated[bool, typer.Option("--reject-all", help="All of its runs do.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a hold's results go, once a good pool has followed."""
    with connect(ctx, writes=True) as client:
        holds = client.get("/api/qc/holds", list[OpenHold]) if reject_all else []
        every = [name for own in holds if hold in own.entries for name in own.samples]
        body = {"reason": reason, "reject": every or reject or []}
        done = client.post(f"/api/qc/holds/{hold}/clear", body, QcHoldCleared)
    if as_json:
        return emit([done])
    kept = f" To be measured again: {some(done.rejected, 'run')}." if done.rejected else ""
    return say(f"Cleared: {some(done.samples, 'run')}.{kept}")


@qc.command()
def restart(
    ctx: typer.Context,
    *,
    reason: Why,
    instrument: Annotated[str | None, option("NAME", "If several have pools.")] = None,
    site: Annotated[str | None, option("NAME", "If several have pools.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge an instrument's next pools by a new baseline: after a service, or with a new lot."""
    body = {"reason": reason, "instrument": instrument, "site": site}
    with connect(ctx, writes=True) as client:
        done = client.post("/api/qc/restart", body, QcRestarted)
    said = f"The next pools on {done.instrument} make its new baseline."
    return emit([done]) if as_json else say(said)


def _show(chart: Chart) -> None:
    series = chart.series
    title = f'"{series.material}" on {series.instrument}: {chart.total} runs'
    if chart.protein_cv is not None:
        title += f"; median protein CV {chart.protein_cv:.0%} in a baseline of {chart.baseline}"
    say(title + (f", restarted at entry {series.restart_seq}" if series.restart_seq else ""))
    table(
        {"run": run.sample_id, "acquired": run.position.day, "proteins": run.depth}
        | {f"{reading.name} (SD)": f"{reading.z:+.1f}" for reading in run.readings}
        | {"carry-over": None if run.carry_over is None else f"{run.carry_over:.2%}"}
        | {"verdict": run.verdict, "rules": run.rules}
        for run in chart.runs
    )
    say()
    if chart.precision:
        table(
            dict(own) | {"cv": None if own.cv is None else f"{own.cv:.1%}"}
            for own in chart.precision
        )
        say()
