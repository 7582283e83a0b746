"""The gate's two questions, for a numeric task: do the labels look wrong, and is it worse?"""

from collections.abc import Mapping, Sequence

import numpy as np

from adaptms.domain.evidence import GateEvidence, Suspect, SwapFinding, Verdict
from adaptms.domain.reference import Reference
from adaptms.domain.types import Floats, Ints
from adaptms.method.model import Model
from adaptms.monitoring.batches import batches_of, blocked_before
from adaptms.monitoring.checks import LEVEL
from adaptms.monitoring.comparison import MARGIN, compare_estimates
from adaptms.monitoring.grouping import codes, rows_by
from adaptms.monitoring.held_out import held_out_scores
from adaptms.monitoring.number_checks import Mismatch, NumberTest
from adaptms.monitoring.reasons import compared, mismatched
from adaptms.monitoring.suspects import DOUBTS_LISTED, FINDINGS_LISTED, still_suspected


def judge_numbers(
    current: Model,
    candidate: Model,
    reference: Reference,
    known: Mapping[str, float],
    labelled_at: Sequence[str],
    suspected: Mapping[str, Suspect],
) -> Verdict:
    """As `gate.judge`."""
    task, ids, metadata = candidate.task, reference.sample_ids, reference.metadata
    numbers = np.array([task.truth_of(about) for about in metadata])
    learnt = np.array([known.get(name, np.nan) for name in ids])
    new, kept = np.isnan(learnt), learnt == numbers
    relabelled = ~new & ~kept
    subjects, sites = codes(reference.subjects), rows_by(metadata, "site")
    uncorrected = still_suspected(suspected, ids, [about[task.label] for about in metadata])
    retested = np.isin(np.arange(len(new)), list(uncorrected))
    before = held_out_scores(current, reference, new, retested)[:, 0]
    after = held_out_scores(candidate, reference, ~np.isin(ids, candidate.sample_ids), retested)
    after = after[:, 0]

    # With nearly every label changed, only the old ones are left to go by.
    trusted = learnt if relabelled.sum() > 3 * kept.sum() else np.where(kept, numbers, np.nan)
    by_current = NumberTest(before, numbers, trusted, subjects, sites)
    by_candidate = NumberTest(after, numbers, numbers, subjects, sites)
    findings = [
        finding
        for changed, change in ((new, "new"), (relabelled, "relabelled"))
        for batch in blocked_before(uncorrected, sites, changed)
        + batches_of(metadata, labelled_at, changed, change)
        for finding in by_current.examine(batch)
        # Labels that can be learnt are not scrambled: it is the current model that fails there.
        if finding.check != "scrambled" or not by_candidate.follows(batch)
    ]
    findings.sort(key=lambda finding: (finding.p, -len(finding.batch.rows)))
    metrics = compare_estimates(before, after, numbers, subjects)
    unchecked = int((~kept & ~by_current.examined).sum())
    evidence = GateEvidence(
        samples=len(numbers),
        new=int(new.sum()),
        relabelled=int(relabelled.sum()),
        unchecked=unchecked,
        metrics=metrics,
        findings=tuple(
            SwapFinding(batch=found.batch.name, check=found.check, p=found.p)
            for found in findings[:FINDINGS_LISTED]
        ),
        level=LEVEL,
        margin=MARGIN,
    )
    named = _named(findings, by_current.doubts()[:DOUBTS_LISTED])
    return Verdict(
        passed=not findings and not any(metric.worse for metric in metrics.values()),
        reason=mismatched(findings[0]) if findings else compared(metrics, unchecked),
        evidence=evidence,
        suspects={
            ids[row]: _suspect(metadata[row][task.label], before, row, batch)
            for row, batch in named.items()
        },
    )


def _named(findings: Sequence[Mismatch], doubted: Ints) -> dict[int, str | None]:
    """Row -> its batch. One that overlaps a stronger finding is no news, unless it is a sheet."""
    named: dict[int, str | None] = {}
    for batch in (finding.batch for finding in findings):
        if batch.is_sheet or named.keys().isdisjoint(batch.rows.tolist()):
            named = dict.fromkeys(batch.rows.tolist(), batch.name) | named
    return dict.fromkeys(doubted.tolist()) | named


def _suspect(label: str, estimates: Floats, row: int, batch: str | None) -> Suspect:
    said = None if np.isnan(estimates[row]) else f"{float(f'{estimates[row]:.3g}'):g}"
    return Suspect(label=label, looks_like=said, probability=None, batch=batch)
