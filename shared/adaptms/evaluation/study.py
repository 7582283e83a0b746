"""A validation study: every design that the samples allow, as one summary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import adaptms
from adaptms.domain.errors import InputError, NotReadyError
from adaptms.domain.expressions import hint
from adaptms.domain.names import category, fold
from adaptms.domain.rules.membership import quantity_of
from adaptms.domain.sample import UNSPECIFIED, Sample
from adaptms.domain.task import Task
from adaptms.domain.twins import in_two_classes, specimen_rows
from adaptms.domain.types import Json
from adaptms.evaluation import admission, designs, experiments
from adaptms.evaluation.designs import Design
from adaptms.evaluation.experiments import comparisons
from adaptms.evaluation.methods import with_methods
from adaptms.evaluation.repeatability import Repeats, repeatability, repeats_among
from adaptms.evaluation.results import counts_of, design_result
from adaptms.evaluation.run_map import run_map
from adaptms.evaluation.runner import Runner, Track
from adaptms.evaluation.subjects import link_subjects, shuffle_labels
from adaptms.evaluation.summary import (
    DesignResult,
    Evaluation,
    Prediction,
    Repeatability,
    SampleCounts,
)
from adaptms.evaluation.summary import Plan as Plan
from adaptms.method.scoring import score
from adaptms.method.training import fit_model

_LARGE = 500  # samples; from here on, fewer random draws are steady enough
_MOST_SITES = 30  # each costs a model; more suggest a column of ids, not of sites


class _Admitted(NamedTuple):
    reference: list[Sample]
    sets: dict[str, list[Sample]]
    specimens: list[list[Sample]]  # the runs of each that has several, labelled or not


def evaluate(
    task: Task,
    samples: Sequence[Sample],
    external: Mapping[str, Sequence[Sample]] | None = None,
    plan: Plan | None = None,
    *,
    genes: Mapping[str, str] | None = None,
    jobs: int = 1,
    track: Track = lambda splits, _: splits,
) -> Evaluation:
    """Measure a task on the labelled `samples`, and on each named `external` set.

    Pools and unlabelled repeats among them serve repeatability alone. Failed runs are left out of
    the reference, and count in an external set. The figures depend on the plan's seed, and not
    on the number of processes, `jobs`.
    """
    plan, external = plan or Plan(), external or {}
    plan.check(task)
    controls = admission.controls([s for own in (samples, *external.values()) for s in own])
    samples = admission.patients(samples)
    external = {name: admission.patients(own) for name, own in external.items()}
    notes, failed = _caveats(task, plan), admission.failed_runs(samples) if samples else {}
    usable = [sample for sample in samples if sample.id not in failed]
    reference, sets, specimens = _admit(task, usable, external, plan, notes)
    runner = Runner(task, reference, genes or {}, plan, jobs, track)
    planned = _designs(runner, sets, plan, notes)
    results = {
        name: _run(runner, design, plan, name != "cross_validation")
        for name, design in planned.items()
    }
    # The experiments plot AUC, which an external set of one class does not have.
    external_auc = "external" in results and results["external"].groups[0].measures.get("auc")
    main = "external" if external_auc else next(iter(planned))
    splits = [s for s in planned[main].splits if s.repeat == 0 and not runner.lacks(s)]
    repeated = _repeatability(runner, repeats_among(task, specimens, controls), notes)
    summary = Evaluation(
        notice=adaptms.NOTICE,
        version=adaptms.__version__,
        task=task,
        plan=plan,
        reference=_count(runner, reference, len(samples)),
        external={name: _count(runner, kept, len(external[name])) for name, kept in sets.items()},
        notes=notes,
        main_design=main,
        designs=results,
        experiments=experiments.run_experiments(runner, splits) if _compares(task, plan) else None,
        failed_runs=failed,
        repeatability=repeated,
        run_map=run_map({"reference": reference, **sets}, task, fold(plan.site_column)),
    )
    return with_methods(summary)


def run_study(*args: Any, **options: Any) -> Json:
    """As `evaluate`, with the summary as `evaluation.json` holds it."""
    return evaluate(*args, **options).model_dump(mode="json")


def _compares(task: Task, plan: Plan) -> bool:
    """The comparisons and the experiments are of classifiers."""
    return not (plan.quick or task.numeric)


def _admit(
    task: Task,
    samples: Sequence[Sample],
    external: Mapping[str, Sequence[Sample]],
    plan: Plan,
    notes: list[str],
) -> _Admitted:
    """The samples that have a label of the task's, with their subjects linked across sets."""
    groups = []
    for name, given in (("the reference", samples), *external.items()):
        if all(task.class_of(sample.metadata) is None for sample in given):
            raise InputError(f"{name}: {_why_unlabelled(task, given)}")
        # In the store's order, so that the order of the files changes nothing.
        groups.append(
            sorted((s for s in given if not task.excludes(s.metadata)), key=lambda s: s.id)
        )
    own = [sample for sample in groups[0] if task.class_of(sample.metadata) is not None]
    comparable = (quantity_of(own), UNSPECIFIED)  # type: ignore[arg-type]
    groups[0] = [sample for sample in groups[0] if sample.measurement.quantity in comparable]
    if others := sum(sample.measurement.quantity not in comparable for sample in own):
        why = f"their quantity is not {comparable[0]}"
        notes.append(f"{others} reference samples were left out: {why}.")
    everyone = [sample for group in groups for sample in group]
    sides = [side for side, group in enumerate(groups) for _ in group]
    specimens, classes = specimen_rows(everyone), [task.truth_of(s.metadata) for s in everyone]
    labelled = [[row for row in rows if classes[row] is not None] for rows in specimens]
    doubted = in_two_classes(classes, labelled)
    if repeated := sum(len(rows) > 1 for rows in labelled):
        notes.append(f"{repeated} specimens were run more than once: each is one subject's.")
    if doubted:
        names = ", ".join(everyone[row].id for row in sorted(doubted)[:10])
        notes.append(
            f"{len(doubted)} runs were left out, as twins whose labels differ: {names}. If they "
            "are separate visits, give them a `specimen` or `collected_at` column."
        )
    rows = [row for row, own in enumerate(classes) if own is not None and row not in doubted]
    linked = link_subjects(everyone, specimens)
    everyone = [linked[row] for row in rows]
    if plan.shuffle_labels:
        everyone = shuffle_labels(everyone, task, np.random.default_rng([plan.seed, 1]))
    reference, *sets = (
        [sample for sample, row in zip(everyone, rows, strict=True) if sides[row] == side]
        for side in range(len(groups))
    )
    if not all((reference, *sets)):
        raise InputError("a whole set has twins with other labels: check the sheet")
    runs = [[linked[row] for row in own] for own in specimens]
    return _Admitted(reference, dict(zip(external, sets, strict=True)), runs)


def _why_unlabelled(task: Task, samples: Sequence[Sample]) -> str:
    if not samples:
        return "there are no samples. Name files, or store some with `adaptms add`."
    columns = sorted({column for sample in samples for column in sample.metadata})
    for column in (task.label, *task.where, *([task.horizon.column] if task.horizon else [])):
        if column not in columns:
            found = ", ".join(columns) or "none"
            return f'no sample has "{column}" (columns found: {found}). Check --sheet and --label.'
    values = sorted({s.metadata[task.label] for s in samples if task.label in s.metadata})
    meant = max((hint(task.label, name) for name in task.classes), default="")
    wanted, option = (
        (" or ".join(task.classes), "--class") if task.classes else ("a number", "--label")
    )
    return (
        f'no sample counts as {wanted}; "{task.label}" has '
        f"{', '.join(values[:10])}{meant}. Check {option} and --where."
    )


def _caveats(task: Task, plan: Plan) -> list[str]:
    notes = []
    if plan.shuffle_labels:
        chance = "no correlation" if task.numeric else "AUC 0.5"
        notes.append(f"The labels were shuffled between subjects: expect {chance} within noise.")
    if _compares(task, plan) and not experiments.has_xgboost():
        notes.append('XGBoost was skipped: it comes with `pip install "adaptms[discovery]"`.')
    if task.after:
        notes.append(
            f'Every labelled sample is tested, whatever "{task.after.task}" would call it.'
        )
    if task.panel and not task.study:
        notes.append(
            "The feature list was given. "
            "If these samples helped to choose it, the figures are too high."
        )
    return notes


def _designs(
    runner: Runner, sets: Mapping[str, list[Sample]], plan: Plan, notes: list[str]
) -> dict[str, Design]:
    """The designs in which a model can be fitted; a note says why any other was skipped."""
    task, samples, column = runner.task, runner.samples, fold(plan.site_column)
    repeats = plan.repeats or (1 if len(samples) >= _LARGE else 3)
    rng = np.random.default_rng(plan.seed)
    wanted = {"cross_validation": designs.cross_validation(samples, task, plan.folds, repeats, rng)}
    skipped = []
    sites = {category(s.metadata[column]) for s in samples if column in s.metadata}
    if 1 < len(sites) <= _MOST_SITES:
        wanted["leave_one_site_out"] = designs.leave_one_site_out(samples, column)
    else:
        notes.append(
            f"Leave one {column} out was skipped: it takes 2 to {_MOST_SITES} "
            f'values of "{column}", and the reference has {len(sites)}.'
        )
    if sets:
        wanted["external"] = designs.external_validation(samples, sets)
    possible = {}
    for name, design in wanted.items():
        design = designs.without_panel_subjects(design, task)
        lacking = [
            f"without {s.name}, the task {why}" for s in design.splits if (why := runner.lacks(s))
        ]
        # A site without a model is a finding. Folds without one only mean too few subjects.
        if len(lacking) < len(design.splits) and not (lacking and name == "cross_validation"):
            counted = [f"No model, so each sample is a no_call: {why}." for why in lacking]
            possible[name] = replace(design, notes=design.notes + counted)
            continue
        why = f"{design.title} is not possible: {'; '.join([*lacking[:1], *design.notes])}"
        if name == "external":
            raise NotReadyError(why)
        skipped.append(why.rstrip(".") + ".")
    if not possible:
        raise NotReadyError(f"{skipped[0]} Add labelled subjects, or raise --folds.")
    notes += skipped
    return possible


def _run(runner: Runner, design: Design, plan: Plan, by_site: bool) -> DesignResult:
    task = runner.task
    pipelines = comparisons(task) if _compares(task, plan) else comparisons(task, task.method)
    found = runner.run(design.title, design.splits, pipelines)
    calibrated: list[Prediction] = []
    refusals: list[str] = []
    if by_site and plan.calibration_runs:
        draws = 3 if len(runner.samples) >= _LARGE else 10
        calibrated, refusals = experiments.site_calibration(
            runner, design.splits, plan.calibration_runs, draws
        )
    return design_result(
        task,
        plan,
        found,
        title=design.title,
        description=design.description,
        notes=design.notes + refusals,
        calibrated=calibrated,
        by_site=by_site,
    )


def _repeatability(runner: Runner, repeats: Repeats, notes: list[str]) -> list[Repeatability]:
    """Under one cross-fitted model of the reference, as the hub would build it."""
    if not repeats:
        return []
    try:
        model = fit_model(runner.task, runner.learnt_from(range(len(runner.samples))))
    except NotReadyError as error:
        notes.append(f"Repeatability was not measured: {error}.")
        return []
    return repeatability(repeats, model, lambda runs: score(runs, model))


def _count(runner: Runner, samples: Sequence[Sample], given: int) -> SampleCounts:
    runs = [(s.subject, s.metadata, s.measurement.depth) for s in samples]
    return counts_of(runner.task, runner.plan, runs, given)
