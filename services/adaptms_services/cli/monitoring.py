"""`calibrate` and `monitor`."""

from typing import Annotated, Literal

import typer

from adaptms_services.answers.tasks import Calibrated, Monitored
from adaptms_services.cli.context import connect, task_path, task_paths
from adaptms_services.cli.options import AsJson, TaskName, option
from adaptms_services.cli.output import emit, say, table

_FIGURES = ("results", "n", "auc", "brier", "balanced_accuracy", "called", "called_accuracy")


def calibrate(
    ctx: typer.Context,
    task: TaskName = None,
    *,
    site: Annotated[str, option("NAME", 'As in the sheet\'s "site" column.')],
    basis: Annotated[
        Literal["labelled", "bridging", "qc"], typer.Option(help="The kind of runs to learn from.")
    ] = "labelled",
    sample: Annotated[list[str] | None, option("ID", "Its runs; unset, all that suit.")] = None,
    anchor: Annotated[
        list[str] | None, option("ID", "The same subjects' or pool's runs at other sites.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Do without offsets again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Learn a site's offsets for a task, from labelled, bridging or pooled QC runs."""
    body = {"site": site, "basis": basis, "samples": sample, "anchors": anchor}
    with connect(ctx, writes=True) as client:
        path = f"{task_path(client, task)}/calibrations"
        if lift:
            found = client.delete(path, Calibrated, site=site)
        else:
            found = client.post(path, body, Calibrated)
    if as_json:
        return emit([found])
    how = "without offsets" if lift else f"with offsets from {len(found.samples)} {basis} runs"
    if found.proposal:
        look = f"adaptms proposals show {found.proposal}"
        return say(f'Scoring site "{site}" {how} awaits approval: see `{look}`.')
    return say(f'"{found.task}" now scores site "{site}" {how}.')


def monitor(ctx: typer.Context, task: TaskName = None, as_json: AsJson = False) -> None:
    """Show the accuracy of results issued before their labels came, drift, and confounding."""
    with connect(ctx) as client:
        found = [client.get(f"{path}/monitor", Monitored) for path in task_paths(client, task)]
    if as_json:
        return emit(found)
    for report in found:
        _show(report)
    return None if found else say("No tasks yet.")


def _show(report: Monitored) -> None:
    live, drift = report.live, report.drift
    groups = [("all", live.overall)]
    groups += [(f"model {m.model_id[:12]}", m) for m in live.models]
    groups += [(f"site {site.site}", site) for site in live.sites]
    say(f'Task "{report.task}": live accuracy, on the n results that now have a label')
    table({"of": name, **{key: getattr(of, key) for key in _FIGURES}} for name, of in groups)
    if drift.groups:
        say()
        say("Recent runs")
        table(
            {"of": f"{group.by} {group.name or '(none)'}"}
            | group.recent.model_dump(exclude={"scores"})
            for group in drift.groups
        )
    say()
    alerts = [*drift.alerts, *report.confounding]
    for message in [f"Alert: {alert.message}" for alert in alerts] or ["No alerts."]:
        say(message)
    say()
