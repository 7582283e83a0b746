"""`adaptms discover`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from adaptms import NOTICE
from adaptms.domain.errors import AdaptmsError, InputError
from adaptms.domain.expressions import read_filters
from adaptms_services.cli import output, progress
from adaptms_services.cli.inputs import load_inputs
from adaptms_services.cli.options import AsJson, Sheet, Where, expands, option, read_options

_EXTRA = ("imblearn", "optuna", "xgboost")


def study_options(
    label: Annotated[str, option("COLUMN", "The column that holds the class.")],
    classes: Annotated[list[str], option("NAME", "Twice or more; the control first.", "--class")],
    strata: Annotated[str | None, option("COLUMN", "Study each value apart, and compare.")] = None,
    batch: Annotated[
        str | None, option("COLUMN", "Or none.  [default: plex, else batch, else site]")
    ] = None,
    group_by: Annotated[str, option("COLUMN", "Hold out whole plexes or sites.")] = "subject",
    outliers: Annotated[
        bool,
        typer.Option("--clean-outliers/--keep-outliers", help="Failed runs and extreme values."),
    ] = True,
    normalise: Annotated[bool, typer.Option(help="Median normalisation.")] = True,
    missing: Annotated[
        Literal["drop", "minimum", "mice"], typer.Option(help="Features with missing values.")
    ] = "drop",
    max_missing: Annotated[float, option("SHARE", "Impute no feature with more gaps.")] = 0.5,
    combat: Annotated[bool, typer.Option(help="Correct for the batch.")] = True,
    keep: Annotated[int, option("K", "Features that each selector keeps.")] = 10,
    aggregate: Annotated[
        Literal["union", "intersection", "rank"], typer.Option(help="Of the selectors' lists.")
    ] = "union",
    smote: Annotated[bool, typer.Option(help="Balance the training classes.")] = True,
    search: Annotated[
        Literal["bayesian", "grid", "random"], typer.Option(help="Of each model's settings.")
    ] = "bayesian",
    trials: Annotated[int, option("N", "Settings tried per model and fold.")] = 20,
    folds: Annotated[int, option("N", "Folds of cross-validation.")] = 5,
    repeats: Annotated[int, option("N", "Draws of the folds.")] = 10,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run missing x ComBat x SMOTE.")
    ] = False,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="Check for leaks: expect AUC 0.5.")
    ] = False,
    seed: Annotated[int, option("N", "Decides the folds and every other draw.")] = 0,
    min_share: Annotated[float, option("SHARE", "Of folds that must select a candidate.")] = 1.0,
    marker: Annotated[
        list[str] | None, option("NAME", "An established marker, by id or gene.")
    ] = None,
    markers: Annotated[
        Path | None, option("FILE", "Established markers, one a line.", exists=True, dir_okay=False)
    ] = None,
) -> dict[str, Any]:
    """The fields of a `Settings`."""
    fields = {name: value for name, value in locals().items() if name != "marker"}
    listed = markers.read_text(encoding="utf-8-sig", errors="replace") if markers else ""
    names = map(str.strip, re.split(r"[,\t\n]", ",".join([*(marker or ()), listed])))
    return fields | {"markers": list(dict.fromkeys(filter(None, names)))}


@expands(study=study_options, reading=read_options)
def discover(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files or folders; without any, the store."),
    ] = None,
    *,
    sheet: Sheet = None,
    store: Annotated[bool, typer.Option("--store", help="Study the store's samples.")] = False,
    where: Where = None,
    out: Annotated[Path, option("DIR", "For the report, tables and summary.")] = Path("discovery"),
    study: dict[str, Any],
    jobs: Annotated[int | None, option("N", "Processes: one per core.", min=1)] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Look for biomarkers, fitting every step within the folds. Run it again to resume."""
    if absent := [name for name in _EXTRA if find_spec(name) is None]:
        raise AdaptmsError(f'discovery needs {absent[0]}: pip install "adaptms[discovery]"')
    if store and paths:
        raise InputError("give files or --store, not both")
    from adaptms.discovery.settings import Settings

    settings, wanted = Settings(**study), read_filters(where)
    samples, genes = load_inputs(ctx, paths, sheet, where, reading)

    from adaptms.discovery.output import REPORT
    from adaptms.discovery.performance import METRICS, MODELS
    from adaptms.discovery.study import discover

    with _progress() as shown:
        summary = discover(
            samples, settings, out, genes=genes, where=wanted, jobs=jobs, progress=shown
        )
    for warning in summary.warnings:
        output.warn(f"Warning: {warning}")
    if as_json:
        return output.emit([summary])
    cell = "{0.mean:.2f} ({0.low:.2f} to {0.high:.2f})".format
    for name, part in summary.strata.items():
        groups = ", ".join(f"{part.groups[group]} {group}" for group in settings.classes)
        output.say(f"{name + ': ' if name else ''}{groups}; {part.folds} folds, 95% intervals")
        output.table(
            {"model": MODELS[model]} | {METRICS[m]: cell(scores[m]) for m in METRICS}
            for model, scores in part.models.items()
        )
        output.say()
        candidates = [one.gene or one.feature for one in part.candidates]
        output.fields(
            {
                "candidates": candidates or "none; a lower --min-share reuses these folds",
                "left out as failed runs": list(part.outliers),
                "left out as constant": part.constant and output.some(part.constant, "feature"),
                "markers not measured": part.not_measured,
            }
        )
        output.say()
    output.say(f"Report: {out / REPORT}")
    return output.say(NOTICE)


@contextmanager
def _progress() -> Iterator[progress.Show]:
    started = set()

    def show(stratum: str, done: int, total: int) -> None:
        title = f"Folds of {stratum}" if stratum else "Folds"
        if done and stratum not in started:
            output.warn(f"{title}: {done} of {total} are reused from an earlier run")
        started.add(stratum)
        bars(title, done, total)

    try:
        with progress.showing() as bars:
            yield show
    except KeyboardInterrupt:
        output.warn("Interrupted. Finished folds are saved: run the same command to go on.")
        raise
