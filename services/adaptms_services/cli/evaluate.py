"""`adaptms evaluate`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptms import NOTICE
from adaptms.domain.errors import InputError
from adaptms.domain.expressions import read_filters
from adaptms_services.cli import output
from adaptms_services.cli.context import connect, task_path
from adaptms_services.cli.definitions import task_options, with_classes
from adaptms_services.cli.inputs import load_inputs
from adaptms_services.cli.options import AsJson, Sheet, expands, option, read_options

if TYPE_CHECKING:
    from adaptms.domain.sample import Sample
    from adaptms.domain.task import Task
    from adaptms.evaluation.summary import Evaluation, Measures

_MOST_JOBS = 5  # one per fold; each holds a copy of the reference


def plan_options(
    folds: Annotated[int, option("N", "Folds of cross-validation.")] = 5,
    repeats: Annotated[
        int | None, option("N", "Draws of the folds: 3, or 1 from 500 samples.")
    ] = None,
    site_column: Annotated[str, option("COLUMN", "Leave out each value of this in turn.")] = "site",
    calibration_runs: Annotated[
        int, option("N", "Labelled runs to calibrate a site with; 0 for none.")
    ] = 10,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="Check for leaks: expect AUC 0.5.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="No comparisons or experiments.")] = False,
    seed: Annotated[int, option("N", "Decides the folds and every other draw.")] = 0,
) -> dict[str, Any]:
    """The fields of a `Plan`."""
    return locals()


@expands(definition=task_options, plan=plan_options, reading=read_options)
def evaluate(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="The reference; without any, the store."),
    ] = None,
    *,
    sheet: Sheet = None,
    task: Annotated[str | None, option("NAME", "A stored task; options below amend it.")] = None,
    external: Annotated[
        list[Path] | None, option("PATH", "A file or folder to validate on.")
    ] = None,
    hold_out: Annotated[list[str] | None, option("FILTER", "Validate on these samples.")] = None,
    out: Annotated[Path, option("DIR", "For evaluation.html and .json.")] = Path("evaluation"),
    as_json: AsJson = False,
    jobs: Annotated[int | None, option("N", "Processes: one per core, up to 5.", min=1)] = None,
    plan: dict[str, Any],
    definition: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Measure a task's accuracy on subjects that it has not learnt from. Nothing is stored."""
    from adaptms.domain.slices import choose
    from adaptms.evaluation.report import write_report
    from adaptms.evaluation.study import Plan, evaluate

    question, planned = _task(ctx, task, definition), Plan(**plan)
    # With the store as the reference, a sheet is for the external files.
    samples, genes = load_inputs(
        ctx, paths, sheet if paths or not external else None, None, reading
    )
    sets = {
        name: load_inputs(ctx, [path], sheet, None, reading, learnt=False)[0]
        for name, path in _named(external or []).items()
    }
    for condition in hold_out or ():
        sets[condition] = choose(samples, read_filters([condition]))
    held = {sample for members in sets.values() for sample in members}
    samples = [sample for sample in samples if sample not in held]
    if task and question.study:
        question = _with_studied(ctx, task, question, [*samples, *held])

    out.mkdir(parents=True, exist_ok=True)  # fail before the long work, not after it
    jobs = jobs or min(os.cpu_count() or 1, _MOST_JOBS)
    summary = evaluate(question, samples, sets, planned, genes=genes, jobs=jobs, track=_track)
    page = write_report(summary, out)
    if as_json:
        return output.emit([summary])
    output.table(_rows(summary))
    output.say()
    for note in summary.notes + [n for design in summary.designs.values() for n in design.notes]:
        output.say(note)
    output.say(f"Report: {page}")
    return output.say(NOTICE)


def _track(splits: Any, title: str) -> Any:
    """A bar on a terminal; elsewhere a line."""
    from rich import console, markup, progress

    if (stderr := console.Console(stderr=True)).is_terminal:
        return progress.track(splits, markup.escape(title), console=stderr, transient=True)
    output.warn(f"{title} ...")
    return splits


def _task(ctx: typer.Context, name: str | None, definition: dict[str, Any]) -> "Task":
    from adaptms.domain.task import Task
    from adaptms.method.classifiers import check_classifier
    from adaptms_services.answers.tasks import TaskStanding

    if name:
        with connect(ctx) as client:
            stored = client.get(task_path(client, name), TaskStanding).task.model_dump()
        where = stored["where"] | definition.get("where", {})
        task = Task(**stored | with_classes(definition, stored["label"]) | {"where": where})
    elif {"label", "classes"} <= definition.keys():
        task = Task(name=re.sub(r"\W+", "_", definition["label"])[:64] or "task", **definition)
    else:
        raise InputError(
            "say what to evaluate: --task NAME, or --label COLUMN --class CONTROL --class CASE"
        )
    check_classifier(task.classifier)
    return task


def _with_studied(ctx: typer.Context, name: str, task: "Task", samples: list["Sample"]) -> "Task":
    """A stored task knows who chose its panel by pseudonym only, which the hub can look up."""
    subjects = {s.subject for s in samples} | {s.metadata.get("subject", s.id) for s in samples}
    with connect(ctx) as client:
        known = client.call(
            "POST", f"{task_path(client, name)}/studied", list[str], json=[*subjects]
        )
    return task.model_copy(update={"study": {"subjects": known}})


def _named(paths: list[Path]) -> dict[str, Path]:
    """Each path under its last part or, where those are not all different, in full."""
    short = {path.resolve().name: path for path in paths}
    return short if len(short) == len(paths) else {str(path): path for path in paths}


def _rows(summary: "Evaluation") -> Iterator[dict[str, object]]:
    for design in summary.designs.values():
        method = summary.task.method
        rows: list[tuple[str, str, Measures]]
        rows = [(design.title, name, m) for name, m in design.pipelines.items()]
        if len(design.splits) > 1:
            rows += [(f"  {name}", method, m) for name, m in design.splits.items()]
        rows += [(f"  {name}, calibrated", method, m) for name, m in design.calibrated.items()]
        for title, pipeline, m in rows:
            yield {
                "tested": title,
                "pipeline": pipeline,
                "samples": m.n,
                "AUC": m.auc,
                "95% interval": m.auc_high and f"{m.auc_low:.2f} to {m.auc_high:.2f}",
                "Brier": m.brier,
                "sensitivity": m.sensitivity,
                "specificity": m.specificity,
                "no_call": f"{m.no_call:.0%}",
            }
