"""The options that define a task and its policy, for use with `options.expands`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from adaptms.domain.conditions import Condition
from adaptms.domain.errors import InputError
from adaptms.domain.expressions import read_classes, read_filters
from adaptms.domain.names import number
from adaptms.domain.task import Policy, Task
from adaptms_services.cli.options import Where, given, option, pairs, seconds

Label = Annotated[str | None, option("COLUMN", "The column of classes or numbers.", "--label")]
Classes = Annotated[list[str] | None, option("CLASS", 'Control first: AD, or "sofa>6".', "--class")]
_Many = list[str] | None


def _usually(field: str, text: str, metavar: str | None = None) -> Any:
    """An option that is None unless given, and whose help shows the field's own default."""
    default = (Task.model_fields | Policy.model_fields)[field].default
    return typer.Option(metavar=metavar, help=f"{text}  [default: {default}]")


def task_options(
    label: Label = None,
    classes: Classes = None,
    numeric: Annotated[
        bool, typer.Option("--numeric", help="The label is a number, to be estimated.")
    ] = False,
    unit: Annotated[str | None, option("UNIT", "That number's, such as pg/mL.")] = None,
    minimum: Annotated[float | None, option("X", "Smaller labels are not learnt from.")] = None,
    maximum: Annotated[float | None, option("X", "Nor are larger ones, such as 999.")] = None,
    where: Where = None,
    method: Annotated[
        Literal["auto", "paper"] | None, _usually("method", "Averaged, or as published.")
    ] = None,
    top: Annotated[int | None, option("N", "Features kept per subset.")] = None,
    selector: Annotated[
        Literal["ttest", "anova", "forest"] | None, _usually("selector", "How features are ranked.")
    ] = None,
    classifier: Annotated[
        str | None, _usually("classifier", "logistic, forest, xgboost or registered.", "NAME")
    ] = None,
    panel: Annotated[Path | None, option("DIR", "Use the panel that `discover` wrote.")] = None,
    feature: Annotated[list[str] | None, option("PROTEIN", "A fixed feature list.")] = None,
    covariate: Annotated[_Many, option("COLUMN", "A clinical value as a feature.")] = None,
    match: Annotated[_Many, option("COLUMN", "Match cohorts on the nearest values.")] = None,
    exact: Annotated[_Many, option("COLUMN", "Match cohorts on equal values.")] = None,
    caliper: Annotated[_Many, option("COLUMN=WIDTH", "Match within this distance.")] = None,
    cohort_size: Annotated[int | None, option("N", "Matched rows per class.")] = None,
    cohort_floor: Annotated[int | None, option("N", "Widen below this many per class.")] = None,
    reselect: Annotated[
        bool, typer.Option("--reselect", help="Choose features again in each cohort.")
    ] = False,
    prevalence: Annotated[_Many, option("[CLASS=]P", "A class's prior; bare, the case's.")] = None,
    alpha: Annotated[float | None, _usually("alpha", "Error rate behind `uncertain`.", "P")] = None,
    min_per_class: Annotated[int | None, _usually("min_per_class", "Subjects needed.", "N")] = None,
    max_reference: Annotated[
        int | None, _usually("max_reference", "Most samples to learn from.", "N")
    ] = None,
    after: Annotated[str | None, option("TASK=CALL", "Run only on this call of a task.")] = None,
    horizon: Annotated[
        str | None, option("COLUMN=TIME", "Prognostic: does the event occur within this time?")
    ] = None,
) -> dict[str, Any]:
    """The fields of a `Task` that were given, all but its name."""
    task: dict[str, Any] = {}
    if panel and feature:
        raise InputError("give the features with --panel or with --feature, not both")
    if panel:
        from adaptms.discovery.panel import read_panel

        # A study's classes are plain values, however they are spelt.
        task = read_panel(panel) | ({} if classes else {"class_values": {}})
    task |= given({
        "label": label, "classes": classes, "method": method, "top": top, "selector": selector,
        "classifier": classifier, "panel": feature, "covariates": covariate, "match": match,
        "exact": exact, "cohort_size": cohort_size, "cohort_floor": cohort_floor, "alpha": alpha,
        "reselect": reselect or None, "min_per_class": min_per_class,
        "max_reference": max_reference,
        "where": task.get("where", {}) | _as_json(read_filters(where)),
        "calipers": _numbers(caliper, "--caliper", "COLUMN=WIDTH"),
    })  # fmt: skip
    task = with_classes(task, task["label"]) if "label" in task else task
    about = {"unit": unit, "minimum": minimum, "maximum": maximum}
    if (about := {name: value for name, value in about.items() if value is not None}) or numeric:
        task["numeric"] = about
    if prevalence:
        task["prevalence"] = _prevalence(prevalence, task.get("classes", []))
    for parent, call in pairs([after] if after else [], "--after", "TASK=CALL").items():
        task["after"] = {"task": parent, "call": call}
    for column, time in _numbers([horizon] if horizon else [], "--horizon", "COLUMN=TIME").items():
        task["horizon"] = {"column": column, "time": time}
    return task


def with_classes(task: dict[str, Any], label: str) -> dict[str, Any]:
    """With its classes read, which takes the label: a stored task's, if none was given."""
    if "class_values" in task or not task.get("classes"):
        return task
    classes, values = read_classes(label, task["classes"])
    return task | {"classes": list(classes), "class_values": _as_json(values)}


def _as_json(wanted: Mapping[str, str | Condition]) -> dict[str, Any]:
    return {k: v if isinstance(v, str) else v.model_dump(mode="json") for k, v in wanted.items()}


def policy_options(
    every: Annotated[
        str | None, _usually("every_seconds", "Between refreshes: seconds, or as 10m.", "DURATION")
    ] = None,
    cron: Annotated[
        str | None, option("FIELDS", 'Refresh at set times, as "0 2 * * *" (UTC).')
    ] = None,
    min_new_labels: Annotated[
        int | None, option("N", "Before a scheduled refresh: 2% of the reference.")
    ] = None,
    approval: Annotated[
        Literal["automatic", "manual"] | None, _usually("approval", "Of models and calibrations.")
    ] = None,
    release: Annotated[
        Literal["automatic", "manual", "second_person"] | None,
        _usually("release", "Of results: by a person, or by one who did not send the run."),
    ] = None,
    rescore: Annotated[
        Literal["all", "unlabelled", "none"] | None,
        _usually("rescore", "Which samples a promotion scores again."),
    ] = None,
) -> dict[str, Any]:
    """The fields of a `Policy` that were given."""
    if every and cron:
        raise InputError("give the schedule with --every or with --cron, not both")
    return given({
        "every_seconds": seconds(every, "--every") if every else None, "cron": cron,
        "min_new_labels": min_new_labels, "approval": approval, "rescore": rescore,
        "release": release,
    })  # fmt: skip


def _numbers(items: list[str] | None, flag: str, form: str) -> dict[str, float]:
    found = {}
    for name, text in pairs(items, flag, form).items():
        if (value := number(text)) is None:
            raise InputError(f'{flag}: "{text}" is not a number such as 5 or 0.2')
        found[name] = value
    return found


def _prevalence(items: list[str], classes: list[str]) -> dict[str, float]:
    if len(classes) == 2:
        items = [item if "=" in item else f"{classes[1]}={item}" for item in items]
    return _numbers(items, "--prevalence", "CLASS=P")
