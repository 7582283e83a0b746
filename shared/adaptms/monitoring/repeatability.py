"""What repeat measurement alone does to a score, and whether a change is more than that."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from adaptms.domain.change_over_time import FEWEST_REPEATS, ChangeFromBaseline, RepeatSpread
from adaptms.domain.outcome import Outcome
from adaptms.monitoring.pools import log_odds

Scores = Sequence[float]  # of the runs of one material

_LEVEL = 0.95


def score_of(outcome: Outcome) -> float | None:
    """The estimate, or the log-odds against the control, which unlike a probability is linear."""
    if outcome.estimate:
        return outcome.estimate.value
    return log_odds(outcome.probabilities) if outcome.probabilities else None


def pooled(materials: Iterable[Scores]) -> tuple[float, int]:
    """The sum of squares within materials, and its degrees of freedom."""
    squares, freedom = 0.0, 0
    for scores in filter(None, materials):
        mean = fmean(scores)
        squares += sum((score - mean) ** 2 for score in scores)
        freedom += len(scores) - 1
    return squares, freedom


def distinct(scores: Scores) -> list[float]:
    """Equal scores are one file under two names, or at the end of the scale: no repeats."""
    return list({round(score, 9): score for score in scores}.values())


def spread_of(specimens: Iterable[Scores], pools: Iterable[Scores]) -> RepeatSpread:
    """The wider of the two, as each misses what the other sees; both together if neither will do.

    A pool is prepared once, and a specimen is often run again on the same day.
    """
    of_specimens, of_pools = (
        [own for own in map(distinct, kind) if len(own) > 1] for kind in (specimens, pools)
    )
    kinds = {"specimens": of_specimens, "pools": of_pools}
    if enough := [s for kind in kinds.items() if (s := _spread(*kind)).sd is not None]:
        return max(enough, key=lambda spread: spread.sd or 0)
    return _spread("specimens and pools", of_specimens + of_pools)


def change_between(
    baseline: Scores, visit: Scores, spread: RepeatSpread | None, doubt: str | None = None
) -> ChangeFromBaseline:
    """Of the runs' means, against Student's limit. A `doubt` is why no spread applies."""
    value = fmean(visit) - fmean(baseline)
    if doubt or spread is None or spread.sd is None:
        reason = doubt or "too few repeats"
        return ChangeFromBaseline(value=value, limit=None, exceeds=None, reason=reason)
    from scipy.special import stdtrit  # here: it takes longer to import than a command to run

    runs = 1 / len(distinct(baseline)) + 1 / len(distinct(visit))
    limit = float(stdtrit(spread.repeats, (1 + _LEVEL) / 2)) * spread.sd * math.sqrt(runs)
    return ChangeFromBaseline(value=value, limit=limit, exceeds=abs(value) > limit)


def _spread(of: str, materials: list[list[float]]) -> RepeatSpread:
    squares, freedom = pooled(materials)
    sd = math.sqrt(squares / freedom) if freedom >= FEWEST_REPEATS else None
    return RepeatSpread.model_validate(
        {"of": of, "sd": sd, "repeats": freedom, "materials": len(materials)}
    )
