"""A call on a contaminated run stands only if it is made without the contaminant's proteins too."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from adaptms.domain.evidence import UsualLevels
from adaptms.domain.outcome import Outcome, ReasonCode
from adaptms.domain.rules.changes import agree
from adaptms.domain.sample import Measurement, Sample
from adaptms.method.model import Model
from adaptms.method.scoring import Offsets, score
from adaptms.monitoring.contamination import flag

_BLOODY = -1.3  # log10: haemoglobin is 5% of the signal


def score_doubting(
    samples: Sequence[Sample], model: Model, offsets: Offsets, doubted: Sequence[Collection[str]]
) -> list[Outcome]:
    """As `score`. `doubted` has each sample's proteins that a contaminant may have moved."""
    outcomes = score(samples, model, offsets)
    for i, (outcome, proteins) in enumerate(zip(outcomes, doubted, strict=True)):
        if proteins and outcome.status == "called" and _rests_on(outcome, proteins):
            [clean] = score([_without(samples[i], proteins)], model, [offsets[i]])
            if clean.status != "called" or not agree(outcome, clean):
                reason = "the call does not stand without the contaminant's own proteins"
                doubt = {"reason": reason, "reason_code": ReasonCode.CONTAMINATED}
                outcomes[i] = outcome.model_copy(update=doubt | {"status": "uncertain"})
    return outcomes


def flags_of(outcome: Outcome, levels: dict[str, float], usual: UsualLevels) -> tuple[str, ...]:
    """The panels to show with an outcome.

    A run that gets no call is unlike the reference anyhow, so only plain blood is worth naming.
    """
    flagged = flag(levels, usual)
    if outcome.status != "no_call":
        return flagged
    return tuple(p for p in flagged if p == "haemolysis" and levels[p] > _BLOODY)


def _rests_on(outcome: Outcome, proteins: Collection[str]) -> bool:
    scoring = outcome.provenance
    stand_ins = scoring.regrouped.matched.values() if scoring.regrouped else ()
    return not set(proteins).isdisjoint([*scoring.proteins_used, *stand_ins])


def _without(sample: Sample, proteins: Collection[str]) -> Sample:
    run = sample.measurement
    kept = np.array([protein not in proteins for protein in run.proteins])
    return replace(
        sample, measurement=Measurement.of(run.proteins, run.values * kept, run.quantity)
    )
