"""From scored runs to a design's results: the same for a study of files and a model in use."""

from collections.abc import Mapping, Sequence

import numpy as np

from adaptms.domain.names import fold, number
from adaptms.domain.outcome import Outcome
from adaptms.domain.task import Task
from adaptms.domain.types import Metadata
from adaptms.evaluation.cohort import Cohort, Member, cohort_of, sex_of
from adaptms.evaluation.diagnostic import diagnostic
from adaptms.evaluation.predictions import by_split, calls, curves
from adaptms.evaluation.subgroups import group_of, subgroups
from adaptms.evaluation.summary import DesignResult, Plan, Prediction, SampleCounts


def prediction_of(
    task: Task, plan: Plan, metadata: Metadata, outcome: Outcome, **fields: object
) -> Prediction:
    """`fields` say which run and split it is of, and overrule the outcome."""
    truth = task.truth_of(metadata)
    assert truth is not None, "a study holds labelled samples only"
    found = {
        "label": truth if task.numeric else task.classes[int(truth)],
        "site": metadata.get(fold(plan.site_column)),
        "sex": sex_of(metadata),
        "age": number(metadata.get("age")),
        "features_used": len(outcome.provenance.proteins_used),
        "features_missing": len(outcome.provenance.proteins_missing),
    }
    return Prediction.model_validate(vars(outcome) | found | fields)


def design_result(
    task: Task,
    plan: Plan,
    found: Mapping[str, list[Prediction]],
    *,
    title: str,
    description: str,
    notes: Sequence[str] = (),
    calibrated: Sequence[Prediction] = (),
    by_site: bool = False,
) -> DesignResult:
    """`found` is by pipeline. `calibrated` are the task's own, after a site's calibration."""
    own, classified = found[task.method], not task.numeric
    return DesignResult(
        title=title,
        description=description,
        notes=list(notes),
        pipelines={name: curves(part, task) for name, part in found.items() if classified},
        splits=by_split(own, task) if by_site and classified else {},
        calibrated=by_split(calibrated, task) if classified else {},
        calls=calls(own, task),
        diagnostic=diagnostic(own, task, plan.at_prevalence),
        groups=subgroups(own, task, fold(plan.site_column)),
        qualified=[
            group_of("calibrated", name, [p for p in calibrated if p.split == name], task)
            for name in dict.fromkeys(p.split for p in calibrated)
        ],
        qualified_diagnostic=diagnostic(calibrated, task, plan.at_prevalence) if calibrated else {},
        predictions=own,
    )


def counts_of(
    task: Task, plan: Plan, runs: Sequence[tuple[str, Metadata, int]], given: int
) -> SampleCounts:
    """Of runs as (subject, metadata, depth)."""
    cohort = _cohort(task, plan, runs)
    return SampleCounts(
        samples=len(runs),
        subjects=cohort.subjects[-1],
        left_out=given - len(runs),
        per_class=dict(zip(task.classes, cohort.runs, strict=False)),
        cohort=cohort,
    )


def _cohort(task: Task, plan: Plan, runs: Sequence[tuple[str, Metadata, int]]) -> Cohort:
    """By class; for a numeric task, on either side of the median."""
    truths = [task.truth_of(metadata) or 0 for _, metadata, _ in runs]
    groups, columns = list(task.classes), list(task.inputs)
    if task.numeric:
        cut = float(np.median(truths))
        if cut == max(truths):  # of a coarse score
            cut = max((truth for truth in truths if truth < cut), default=cut)
        groups = [f"{task.label} up to {cut:g}", f"{task.label} over {cut:g}"]
        truths, columns = [truth > cut for truth in truths], [task.label, *columns]
    members = [
        Member(subject, groups[int(truth)], metadata, depth)
        for (subject, metadata, depth), truth in zip(runs, truths, strict=True)
    ]
    return cohort_of(members, groups, columns, fold(plan.site_column))
