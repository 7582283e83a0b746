"""The promotion gate: may a candidate replace the current model?

Two questions decide. Do the new or changed labels look swapped? Is the candidate worse? Every score
behind either comes from a pipeline that never saw the scored subject.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from adaptms.domain.evidence import GateEvidence, Suspect, SwapFinding, Verdict
from adaptms.domain.names import category
from adaptms.domain.reference import Reference
from adaptms.domain.task import Task
from adaptms.domain.types import Mask
from adaptms.method.model import Model
from adaptms.method.settings import settings_of
from adaptms.method.sites import SiteOffsets, corrected
from adaptms.method.training import fit_model
from adaptms.monitoring.batch_effects import profiles_of
from adaptms.monitoring.batches import batches_of, blocked_before
from adaptms.monitoring.checks import LEVEL
from adaptms.monitoring.comparison import MARGIN, compare_scores
from adaptms.monitoring.grouping import codes, rows_by
from adaptms.monitoring.held_out import at_most, held_out_scores
from adaptms.monitoring.label_swaps import Finding, LabelSwapTest, Rows
from adaptms.monitoring.number_gate import judge_numbers
from adaptms.monitoring.reasons import compared, swapped
from adaptms.monitoring.suspects import (
    DOUBTS_LISTED,
    FINDINGS_LISTED,
    doubted,
    still_suspected,
    suspects_of,
)

_FITTED = 300  # the most rows behind the model that confirms a finding
_CONFIRMATION_LEVEL = 0.2  # that model need only agree, not prove the case again


def judge(
    current: Model,
    candidate: Model,
    reference: Reference,
    known: Mapping[str, float],
    *,
    offsets: Sequence[SiteOffsets | None] | None,
    labelled_at: Sequence[str],
    suspected: Mapping[str, Suspect],
) -> Verdict:
    """Pass a candidate for the same question, unless its labels look swapped or it is worse.

    Args:
        reference: The candidate's rows and any others with new labels, before site offsets, in
            order of the samples' own names.
        known: Sample id -> the `Task.truth_of` that the current model learnt, for its members
            whose measurement is unchanged.
        offsets: The site calibration of each row, as the candidate was fitted.
        labelled_at: When each row got its label (ISO 8601): the same for the rows of one sheet.
        suspected: The suspects of the last verdict, whose batches are tested again.
    """
    task = candidate.task
    if task.numeric:
        return judge_numbers(current, candidate, reference, known, labelled_at, suspected)
    was = [category(name) for name in current.task.classes]
    order = [was.index(category(name)) for name in task.classes]
    reference = corrected(reference, offsets or [])
    labels = np.array([task.class_of(about) for about in reference.metadata])
    learnt = np.array(
        [order.index(int(known[s])) if s in known else -1 for s in reference.sample_ids]
    )
    new, kept = learnt < 0, learnt == labels
    relabelled = ~new & ~kept
    normalised = all(settings_of(model.task).normalises for model in (current, candidate))
    rows = Rows(
        labels,
        codes(reference.subjects),
        rows_by(reference.metadata, "site"),
        profiles_of(reference.values, normalised=normalised),
    )
    uncorrected = still_suspected(
        suspected, reference.sample_ids, [task.classes[k] for k in labels]
    )
    retested = np.isin(np.arange(len(new)), list(uncorrected))
    unlearnt = ~np.isin(reference.sample_ids, candidate.sample_ids)
    before = held_out_scores(current, reference, new, retested)[:, order]
    after = held_out_scores(candidate, reference, unlearnt, retested)

    # With nearly every label changed, only the old ones are left to go by.
    overturned = relabelled.sum() > 3 * kept.sum()
    by_current = (
        LabelSwapTest(before, rows, ~new, learnt)
        if overturned
        else LabelSwapTest(before, rows, kept)
    )
    # The candidate knows a new site, and is the better judge of a small batch in a large delivery.
    by_candidate = LabelSwapTest(after, rows, np.ones_like(new))
    arrivals, edits = (
        blocked_before(uncorrected, rows.sites, changed)
        + batches_of(reference.metadata, labelled_at, changed, change)
        for changed, change in ((new, "new"), (relabelled, "relabelled"))
    )
    disputed = [finding for batch in edits for finding in by_current.examine(batch)]
    if disputed and not overturned:
        disputed = _confirmed(disputed, task, reference, rows, kept)
    findings = disputed + [finding for batch in arrivals for finding in by_current.examine(batch)]
    # It comes second: if most labels are swapped, it takes the honest ones for wrong.
    findings = findings or [f for batch in (*arrivals, *edits) for f in by_candidate.examine(batch)]
    findings.sort(key=lambda finding: finding.p)

    metrics = compare_scores(before, after, labels, rows.subjects)
    unchecked = int((~kept & ~by_current.examined & ~by_candidate.examined).sum())
    evidence = GateEvidence(
        samples=len(labels),
        new=int(new.sum()),
        relabelled=int(relabelled.sum()),
        unchecked=unchecked,
        metrics=metrics,
        findings=tuple(_evidence(task, finding) for finding in findings[:FINDINGS_LISTED]),
        level=LEVEL,
        margin=MARGIN,
    )
    if findings:
        reason = swapped(task, findings)
        suspects = list(suspects_of(findings, task, labels).items())
    else:
        reason = compared(metrics, unchecked)
        # Wrong labels shelter each other in the candidate, and a new site misleads the current one.
        doubts = {row: d for row, d in by_current.doubts().items() if after[row].argmax() == d[1]}
        doubts |= by_candidate.doubts()
        suspects = list(doubted(doubts, task, labels, {}).items())[:DOUBTS_LISTED]
    return Verdict(
        passed=not findings and not any(metric.worse for metric in metrics.values()),
        reason=reason,
        evidence=evidence,
        suspects={reference.sample_ids[row]: suspect for row, suspect in suspects},
    )


def _confirmed(
    findings: list[Finding], task: Task, reference: Reference, rows: Rows, kept: Mask
) -> list[Finding]:
    """Ask a model that learnt from neither the old nor the new labels of the disputed rows.

    The current one may have learnt a wrong label with its batch, and would defend it for ever.
    """
    share = max(_FITTED // len(task.classes), 2 * task.min_per_class)
    classes = [np.flatnonzero(kept & (rows.labels == c)) for c in range(len(task.classes))]
    chosen = np.sort(np.concatenate([at_most(share, own) for own in classes]))
    if task.lacks((reference.subjects[row], rows.labels[row]) for row in chosen):
        return findings
    disputed = np.zeros_like(kept)
    for finding in findings:
        disputed[finding.batch.rows] = True
    model = fit_model(task, reference.take(chosen))
    test = LabelSwapTest(held_out_scores(model, reference, disputed), rows, kept)
    return [
        finding
        for finding in findings
        if list(test.examine(finding.batch, _CONFIRMATION_LEVEL * finding.batch.peers))
        or not test.examined[finding.batch.rows].any()
    ]


def _evidence(task: Task, finding: Finding) -> SwapFinding:
    label, other = finding.classes
    return SwapFinding(
        batch=finding.batch.name,
        check=finding.check,
        classes=(task.classes[label], task.classes[other]),
        p=finding.p,
        novelty=finding.novelty,
    )
