"""A validation study: every design that the samples allow, as one summary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import adaptms
from adaptms.domain.errors import InputError, NotReadyError
from adaptms.domain.names import category, fold
from adaptms.domain.rules.membership import quantity_of
from adaptms.domain.sample import UNSPECIFIED, Sample
from adaptms.domain.task import Task
from adaptms.domain.twins import in_two_classes, specimen_rows
from adaptms.domain.types import Json
from adaptms.evaluation import designs, experiments
from adaptms.evaluation.designs import Design
from adaptms.evaluation.experiments import comparisons
from adaptms.evaluation.predictions import by_split, calls, curves
from adaptms.evaluation.runner import Runner, Track
from adaptms.evaluation.subjects import link_subjects, shuffle_labels
from adaptms.evaluation.summary import DesignResult, Evaluation, Prediction, SampleCounts
from adaptms.evaluation.summary import Plan as Plan

_LARGE = 500  # samples; from here on, fewer random draws are steady enough
_MOST_SITES = 30  # each costs a model; more suggest a column of ids, not of sites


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

    The figures depend on the plan's seed, and not on the number of processes, `jobs`.
    """
    plan, external = plan or Plan(), external or {}
    notes = _caveats(task, plan)
    reference, sets = _labelled(task, samples, external, plan, notes)
    runner = Runner(task, reference, genes or {}, plan.seed, jobs, track)
    planned = _designs(runner, sets, plan, notes)
    results = {
        name: _run(runner, design, plan, name != "cross_validation")
        for name, design in planned.items()
    }
    # The experiments plot AUC, which an external set of one class does not have.
    external_auc = "external" in results and results["external"].own.auc
    main = "external" if external_auc else next(iter(planned))
    splits = [s for s in planned[main].splits if s.repeat == 0 and not runner.lacks(s)]
    return Evaluation(
        notice=adaptms.NOTICE,
        version=adaptms.__version__,
        task=task,
        plan=plan,
        reference=_count(task, reference, len(samples)),
        external={name: _count(task, kept, len(external[name])) for name, kept in sets.items()},
        notes=notes,
        main_design=main,
        designs=results,
        experiments=None if plan.quick else experiments.run_experiments(runner, splits),
    )


def run_study(*args: Any, **options: Any) -> Json:
    """As `evaluate`, with the summary as `evaluation.json` holds it."""
    return evaluate(*args, **options).model_dump(mode="json")


def _labelled(
    task: Task,
    samples: Sequence[Sample],
    external: Mapping[str, Sequence[Sample]],
    plan: Plan,
    notes: list[str],
) -> tuple[list[Sample], dict[str, list[Sample]]]:
    """The samples that have one of the task's classes, with their subjects linked across sets."""
    groups = []
    for name, given in (("the reference", samples), *external.items()):
        kept = [sample for sample in given if task.class_of(sample.metadata) is not None]
        if not kept:
            raise InputError(f"{name}: {_why_unlabelled(task, given)}")
        # In the store's order, so that the order of the files changes nothing.
        groups.append(sorted(kept, key=lambda sample: sample.id))
    usual = quantity_of(groups[0])  # type: ignore[arg-type]
    comparable = [s for s in groups[0] if s.measurement.quantity in (usual, UNSPECIFIED)]
    if others := len(groups[0]) - len(comparable):
        groups[0] = comparable
        notes.append(f"{others} reference samples were left out: their quantity is not {usual}.")
    everyone = [sample for group in groups for sample in group]
    specimens = specimen_rows(everyone)
    doubted = in_two_classes([task.class_of(sample.metadata) for sample in everyone], specimens)
    if specimens:
        notes.append(f"{len(specimens)} specimens were run more than once, and count once.")
    if doubted:
        names = ", ".join(everyone[row].id for row in sorted(doubted)[:10])
        notes.append(f"{len(doubted)} runs were left out, as twins whose labels differ: {names}.")
    sides = [side for side, group in enumerate(groups) for _ in group]
    rows = [row for row in range(len(everyone)) if row not in doubted]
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
    return reference, dict(zip(external, sets, strict=True))


def _why_unlabelled(task: Task, samples: Sequence[Sample]) -> str:
    if not samples:
        return "there are no samples. Name files, or store some with `adaptms add`."
    columns = sorted({column for sample in samples for column in sample.metadata})
    for column in (task.label, *task.where, *([task.horizon.column] if task.horizon else [])):
        if column not in columns:
            found = ", ".join(columns) or "none"
            return f'no sample has "{column}" (columns found: {found}). Check --sheet and --label.'
    values = sorted({s.metadata[task.label] for s in samples if task.label in s.metadata})
    return (
        f'no sample counts as {" or ".join(task.classes)}; "{task.label}" has '
        f"{', '.join(values[:10])}. Check --class and --where."
    )


def _caveats(task: Task, plan: Plan) -> list[str]:
    notes = []
    if plan.shuffle_labels:
        notes.append("The labels were shuffled between subjects: expect AUC 0.5 within noise.")
    if not plan.quick and not experiments.has_xgboost():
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
    pipelines = comparisons(task, task.method) if plan.quick else comparisons(task)
    found = runner.run(design.title, design.splits, pipelines)
    own = found[task.method]
    calibrated: list[Prediction] = []
    refusals: list[str] = []
    if by_site and plan.calibration_runs:
        draws = 3 if len(runner.samples) >= _LARGE else 10
        calibrated, refusals = experiments.site_calibration(
            runner, design.splits, plan.calibration_runs, draws
        )
    return DesignResult(
        title=design.title,
        description=design.description,
        notes=design.notes + refusals,
        pipelines={name: curves(part, task) for name, part in found.items()},
        splits=by_split(own, task) if by_site else {},
        calibrated=by_split(calibrated, task),
        calls=calls(own, task),
        predictions=own,
    )


def _count(task: Task, samples: Sequence[Sample], given: int) -> SampleCounts:
    counts = Counter(task.class_of(sample.metadata) for sample in samples)
    return SampleCounts(
        samples=len(samples),
        subjects=len({sample.subject for sample in samples}),
        left_out=given - len(samples),
        per_class={name: counts[i] for i, name in enumerate(task.classes)},
    )
