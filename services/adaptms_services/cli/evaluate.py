"""`adaptms evaluate`."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptms import NOTICE
from adaptms.domain.errors import InputError
from adaptms.domain.expressions import read_filters
from adaptms_services.cli import output, progress
from adaptms_services.cli.context import connect, task_path
from adaptms_services.cli.definitions import task_options, with_classes
from adaptms_services.cli.inputs import load_runs
from adaptms_services.cli.options import AsJson, Sheet, expands, given, option, read_options

if TYPE_CHECKING:
    from adaptms.domain.sample import Sample
    from adaptms.domain.task import Task
    from adaptms.evaluation.summary import Evaluation, Measures, Plan

_MOST_JOBS = 5  # one per fold; each holds a copy of the reference


def plan_options(
    folds: Annotated[int, option("N", "Folds of cross-validation.")] = 5,
    repeats: Annotated[
        int | None, option("N", "Draws of the folds: 3, or 1 from 500 samples.")
    ] = None,
    site_column: Annotated[str, option("COLUMN", "Leave out each value of this in turn.")] = "site",
    calibration_runs: Annotated[
        int, option("N", "Labelled subjects to qualify a site; 0 for none.")
    ] = 10,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="Check for leaks: expect AUC 0.5.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="No comparisons or experiments.")] = False,
    seed: Annotated[int, option("N", "Decides the folds and every other draw.")] = 0,
    at_prevalence: Annotated[
        float | None, option("P", "For predictive values: the task's, or as tested.")
    ] = None,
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
    in_use: Annotated[
        bool, typer.Option("--in-use", help="That task's model in use, and its live results.")
    ] = False,
    external: Annotated[
        list[Path] | None, option("PATH", "A file or folder to validate on.")
    ] = None,
    hold_out: Annotated[list[str] | None, option("FILTER", "Validate on these samples.")] = None,
    out: Annotated[Path, option("DIR", "For the report, figures and tables.")] = Path("evaluation"),
    as_json: AsJson = False,
    jobs: Annotated[int | None, option("N", "Processes: one per core, up to 5.", min=1)] = None,
    plan: dict[str, Any],
    definition: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Measure a task's accuracy on subjects that it has not learnt from. Nothing is stored."""
    from adaptms.evaluation.report import write_report
    from adaptms.evaluation.summary import Plan

    planned = Plan(**plan)
    if in_use:
        if paths or sheet or external or hold_out or definition or not task:
            raise InputError(
                "--in-use measures the model of --task NAME as it is: it takes no files, sets or "
                "task options. For predictive values, use --at-prevalence."
            )
        summary = _of_model_in_use(ctx, task, planned)
    else:
        question = _task(ctx, task, definition)
        samples, sets, genes = _inputs(ctx, paths, sheet, external, hold_out, reading)
        if task and question.study:
            tested = [sample for own in (samples, *sets.values()) for sample in own]
            question = _with_studied(ctx, task, question, tested)
        out.mkdir(parents=True, exist_ok=True)  # fail before the long work, not after it
        from adaptms.evaluation.study import evaluate

        jobs = jobs or min(os.cpu_count() or 1, _MOST_JOBS)
        with progress.showing() as show:
            track = partial(_track, show)
            summary = evaluate(
                question, samples, sets, planned, genes=genes, jobs=jobs, track=track
            )
    for name, reason in summary.failed_runs.items():
        output.warn(f'Left out "{name}", {reason}.')
    out.mkdir(parents=True, exist_ok=True)
    page = write_report(summary, out)
    if as_json:
        return output.emit([summary])
    _print(summary)
    output.say(f"Report: {page}")
    return output.say(NOTICE)


def _of_model_in_use(ctx: typer.Context, task: str, plan: "Plan") -> "Evaluation":
    from adaptms.evaluation.summary import Evaluation, Plan

    asked: dict[str, Any] = {"site_column": plan.site_column, "at_prevalence": plan.at_prevalence}
    if plan != Plan(**asked, quick=plan.quick):
        raise InputError("--in-use fits nothing: it has no folds, draws or shuffled labels")
    with connect(ctx) as client:
        return client.get(f"{task_path(client, task)}/validation", Evaluation, **given(asked))


def _inputs(
    ctx: typer.Context,
    paths: list[Path] | None,
    sheet: Path | None,
    external: list[Path] | None,
    hold_out: list[str] | None,
    reading: dict[str, Any],
) -> tuple[list["Sample"], dict[str, list["Sample"]], dict[str, str]]:
    """The reference, the sets to validate on, and gene names. The study sorts out pools itself."""
    from adaptms.domain.slices import choose

    # With the store as the reference, a sheet is for the external files.
    samples, genes = load_runs(ctx, paths, sheet if paths or not external else None, None, reading)
    sets = {
        name: load_runs(ctx, [path], sheet, None, reading)[0]
        for name, path in _named(external or []).items()
    }
    for condition in hold_out or ():
        sets[condition] = choose(samples, read_filters([condition]))
    held = {sample for members in sets.values() for sample in members}
    return [sample for sample in samples if sample not in held], sets, genes


def _track(show: progress.Show, splits: Sequence[Any], title: str) -> Iterator[Any]:
    for done, split in enumerate(splits):
        show(title, done, len(splits))
        yield split
    show(title, len(splits), len(splits))


def _task(ctx: typer.Context, name: str | None, definition: dict[str, Any]) -> "Task":
    from adaptms.domain.task import Task
    from adaptms.method.classifiers import check_classifier
    from adaptms_services.answers.tasks import TaskStanding

    if name:
        with connect(ctx) as client:
            stored = client.get(task_path(client, name), TaskStanding).task.model_dump()
        where = stored["where"] | definition.get("where", {})
        task = Task(**stored | with_classes(definition, stored["label"]) | {"where": where})
    elif "label" in definition and definition.keys() & {"classes", "numeric"}:
        task = Task(name=re.sub(r"\W+", "_", definition["label"])[:64] or "task", **definition)
    else:
        raise InputError(
            "say what to evaluate: --task NAME, or --label COLUMN --class CONTROL --class CASE "
            "(or --numeric)"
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


def _print(summary: "Evaluation") -> None:
    from adaptms.evaluation.tables import design_tables, repeatability_table
    from adaptms.reports.exports import shown

    main = (
        ("subgroups", "calibrated")
        if summary.task.numeric
        else ("diagnostic", "calibrated-diagnostic")
    )
    tables = [
        (f"{design.title}. ", table)
        for design in summary.designs.values()
        for name, table in design_tables(design, summary).items()
        if name in main
    ]
    tables += [("", repeatability_table(summary))] * bool(summary.repeatability)
    if not summary.task.numeric:
        output.say("By run, and by the likeliest class")
        output.table(_rows(summary))
        output.say()
    for design, table in tables:
        output.say(design + table.title)
        output.table(dict(zip(table.headings, map(shown, row), strict=True)) for row in table.rows)
        output.say()
    for note in summary.notes + [n for design in summary.designs.values() for n in design.notes]:
        output.say(note)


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
