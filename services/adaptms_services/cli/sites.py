"""`sites` and `calibrate`."""

from typing import Annotated, Literal

import typer

from adaptms_services.answers.sites import Calibrated, SiteState
from adaptms_services.cli.context import connect, task_path
from adaptms_services.cli.options import AsJson, TaskName, option
from adaptms_services.cli.output import emit, say, table


def sites(ctx: typer.Context, task: TaskName = None, as_json: AsJson = False) -> None:
    """Show each site and instrument's standing, and what it lacks to qualify."""
    with connect(ctx) as client:
        found = client.get("/api/sites", list[SiteState], task=task)
    return emit(found) if as_json else table(map(site_row, found), "No task has a model yet.")


def calibrate(
    ctx: typer.Context,
    task: TaskName = None,
    *,
    site: Annotated[str, option("NAME", 'As in the sheet\'s "site" column.')],
    instrument: Annotated[str | None, option("NAME", "Unset, each of the site's.")] = None,
    basis: Annotated[
        Literal["labelled", "bridging", "qc"], typer.Option(help="The kind of runs to learn from.")
    ] = "labelled",
    sample: Annotated[list[str] | None, option("ID", "Its runs; unset, all that suit.")] = None,
    anchor: Annotated[
        list[str] | None, option("ID", "The same subjects' or pool's runs at other sites.")
    ] = None,
    lift: Annotated[
        bool, typer.Option("--lift", help="Do without a calibration until the next by hand.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Learn a site's offsets for a task now, from labelled, bridging or pooled QC runs."""
    runs = {"basis": basis, "samples": sample, "anchors": anchor}
    with connect(ctx, writes=True) as client:
        path = f"{task_path(client, task)}/calibrations"
        if lift:
            found = client.delete(path, Calibrated, site=site, instrument=instrument)
        else:
            found = client.post(path, {"site": site, "instrument": instrument} | runs, Calibrated)
    if as_json:
        return emit([found])
    how = "without offsets" if lift else f"with offsets from {len(found.samples)} {basis} runs"
    if found.proposal:
        look = f"adaptms proposals show {found.proposal}"
        return say(f'To score site "{site}" {how} awaits approval: see `{look}`.')
    said = "".join(f"; {standing.words}" for standing in found.standings)
    return say(f'"{found.task}" now scores site "{site}" {how}{said}.')


def site_row(found: SiteState) -> dict[str, object]:
    """A site as a row of a table."""
    return {
        "task": found.task,
        "site": found.site or "(none)",
        "instrument": found.instrument,
        "standing": found.standing.state if found.standing else "unknown",
        "runs": found.runs,
        "labelled": found.labelled,
        "pools": found.pools or None,
        "why": found.reason,
    }
