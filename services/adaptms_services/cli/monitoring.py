"""`monitor`."""

import typer

from adaptms_services.answers.tasks import Monitored
from adaptms_services.cli.context import connect, task_paths
from adaptms_services.cli.options import AsJson, TaskName
from adaptms_services.cli.output import emit, say, table

_FIGURES = (
    "results",
    "n",
    "auc",
    "brier",
    "balanced_accuracy",
    "spearman",
    "mean_error",
    "bias",
    "coverage",
    "called",
    "called_accuracy",
)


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
            {"of": f"{group.by} {group.name or '(none)'}", "drift": group.words}
            | group.recent.model_dump(exclude={"scores"})
            for group in drift.groups
        )
    say()
    alerts = [*drift.alerts, *report.confounding]
    few = [group for group in drift.groups if group.verdict == "too_few"]
    for alert in alerts:
        say(f"Alert: {alert.message}")
    for group in few:
        say(f"{group.by.title()} {group.name or '(none)'}: {group.words}, at {group.runs} runs.")
    if not (alerts or few):
        say("No alerts." if drift.groups else "No run has come since the first model.")
    say()
