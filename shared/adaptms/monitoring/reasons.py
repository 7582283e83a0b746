"""The gate's decision in words, for a lab manager."""

from collections.abc import Sequence

import numpy as np

from adaptms.domain.evidence import MetricComparison
from adaptms.domain.task import Task
from adaptms.monitoring.batches import Batch
from adaptms.monitoring.label_swaps import Finding
from adaptms.monitoring.number_checks import Mismatch

_SIGNS = {
    "reversed": 'those labelled "{0}" look like "{1}", and the other way round',
    "scrambled": '"{0}" and "{1}" are not told apart, as they are in the rest of the reference',
    "one_class": 'those labelled "{0}" look like "{1}"',
    "contradicted": "too many of them clearly look like another class",
}
_NUMBER_SIGNS = {
    "reversed": "reversed: they fall where the estimates rise",
    "scrambled": "scrambled: they do not follow the estimates, as the rest of the reference's do",
    "mis_scaled": "mis-scaled, as in another unit: they are too far from the estimates",
}
_METRICS = {
    "auc": "AUC",
    "brier": "Brier score",
    "spearman": "Spearman correlation",
    "rank_error": "mean error, in standard deviations of the label's normal scores,",
}


def swapped(task: Task, findings: Sequence[Finding]) -> str:
    """Names the batch with the strongest evidence, which comes first, or the sheet around it."""
    rows = findings[0].batch.rows
    sheets = (f for f in findings if f.batch.is_sheet and np.isin(rows, f.batch.rows).all())
    first = next(sheets, findings[0])
    sign = _SIGNS[first.check].format(*(task.classes[c] for c in first.classes))
    return _to_check(first.batch, f"swapped: {sign}")


def mismatched(finding: Mismatch) -> str:
    """The same for a numeric task."""
    return _to_check(finding.batch, _NUMBER_SIGNS[finding.check])


def _to_check(batch: Batch, look: str) -> str:
    return (
        f"The labels of {batch.name} look {look}. Check all {len(batch.rows)}, also those that "
        "look right. Correct them, or promote the candidate by hand if they are right."
    )


def compared(metrics: dict[str, MetricComparison], unchecked: int) -> str:
    """Why a candidate with no sign of swapped labels passed or failed."""
    for name, metric in metrics.items():
        if metric.worse:
            return f"The candidate is worse than the current model: {_figures(name, metric)}."
    reason = "The models have too few scored samples in common to be compared"
    if metrics:
        reason = (
            f"The candidate is not demonstrably worse: {_figures(*next(iter(metrics.items())))}"
        )
    if unchecked:
        reason += f". New or changed labels that were too few or too hard to check: {unchecked}"
    return f"{reason}."


def _figures(name: str, metric: MetricComparison) -> str:
    return (
        f"its {_METRICS[name]} is {metric.candidate:.3f} against {metric.current:.3f}, "
        "on samples that each scored without having learnt from their subject"
    )
