"""A design's results overall, and by site, sex and age."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from adaptms.domain.names import spellings
from adaptms.domain.task import Task
from adaptms.evaluation.cohort import MOST_LEVELS, NOT_STATED
from adaptms.evaluation.intervals import by_subject, correlation, mean_of, share_of, wilson
from adaptms.evaluation.predictions import measure
from adaptms.evaluation.summary import Group, Measures, Prediction
from adaptms.method import metrics
from adaptms.reports.exports import Bounded

_FEWEST = 3  # subjects in a class, below which an AUC has no honest interval


def subgroups(predictions: Sequence[Prediction], task: Task, site_column: str) -> list[Group]:
    """All of them first. A column that nobody states, or that sets nobody apart, is left out."""
    groups = [group_of("all", "", predictions, task)]
    columns: list[tuple[str, Iterable[str | None], list[str] | None]] = [
        (site_column, (p.site for p in predictions), None),
        ("sex", (p.sex for p in predictions), None),
        ("age", *_age_bands(predictions)),
    ]
    for column, values, order in columns:
        members = defaultdict(list)
        for name, one in zip(spellings(v or NOT_STATED for v in values), predictions, strict=True):
            members[name].append(one)
        names = [*(order or sorted(members.keys() - {NOT_STATED})), NOT_STATED]
        if 1 < len(members) <= MOST_LEVELS:
            groups += [group_of(column, n, members[n], task) for n in names if n in members]
    return groups


def group_of(by: str, name: str, predictions: Sequence[Prediction], task: Task) -> Group:
    def share(status: str) -> float:
        return share_of((p.subject, p.status == status) for p in predictions).value

    members = {(p.subject, p.label) for p in predictions}
    widths = [p.estimate.high - p.estimate.low for p in predictions if p.estimate]
    return Group(
        by=by,
        name=name,
        subjects=len({p.subject for p in predictions}),
        runs=len({p.sample_id for p in predictions}),
        per_class={own: sum(label == own for _, label in members) for own in task.classes},
        called=share("called"),
        no_call=share("no_call"),
        measures=_of_estimates(predictions) if task.numeric else _of_calls(predictions, task),
        width=median(widths) if widths else None,
    )


def _of_calls(predictions: Sequence[Prediction], task: Task) -> dict[str, Bounded | None]:
    m, control = measure(Measures, predictions, task), task.classes[0]
    cases, controls = (
        share_of(
            (p.subject, p.call == p.label) for p in predictions if (p.label == control) == side
        )
        for side in (False, True)
    )
    sizes = Counter(label for _, label in {(p.subject, p.label) for p in predictions})
    return {
        "auc": m.bounded_auc if min(sizes.values()) >= _FEWEST else None,
        "sensitivity": wilson(cases),
        "specificity": wilson(controls),
    }


def _of_estimates(predictions: Sequence[Prediction]) -> dict[str, Bounded | None]:
    """A `no_call` has no estimate, so it counts only in the share of them."""
    scored = [(p, p.estimate, float(p.label)) for p in predictions if p.estimate]
    repeats = defaultdict(list)
    for p, estimate, truth in scored:
        repeats[p.repeat].append((truth, estimate.value))
    ranks = [metrics.spearman(*np.array(pairs).T) for pairs in repeats.values()]
    errors = [(p.subject, estimate.value - truth) for p, estimate, truth in scored]
    return {
        "spearman": correlation(fmean(ranks), len(dict(errors))) if ranks else None,
        "mean_error": mean_of(((subject, abs(error)) for subject, error in errors), least=0),
        "bias": mean_of(errors),
        "coverage": wilson(share_of((p.subject, e.holds(truth)) for p, e, truth in scored)),
    }


def _age_bands(predictions: Sequence[Prediction]) -> tuple[Iterator[str | None], list[str]]:
    """Each one's band, and the bands in order: thirds of the subjects, cut at whole years."""
    ages = by_subject((p.subject, p.age) for p in predictions if p.age is not None)
    cuts = sorted({round(age) for age in np.quantile(ages or [0], (1 / 3, 2 / 3))})
    bands = [f"under {cuts[0]}", *(f"{a} to {b - 1}" for a, b in pairwise(cuts))]
    bands.append(f"{cuts[-1]} and over")
    ages_of = (p.age for p in predictions)
    return (None if a is None else bands[sum(a >= cut for cut in cuts)] for a in ages_of), bands
