"""How far a result moves when the same material is run again: specimens, and pools."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median

import numpy as np

from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.rules.acquisition import material_named
from adaptms.domain.rules.specimens import specimen_of
from adaptms.domain.sample import Sample
from adaptms.domain.standing import origin_of
from adaptms.domain.task import Task
from adaptms.evaluation.intervals import by_subject, deviation
from adaptms.evaluation.summary import Repeatability
from adaptms.method.model import Model
from adaptms.monitoring.pools import log_odds
from adaptms.monitoring.repeatability import pooled, score_of

MOST_SETS, MOST_RUNS = 300, 100  # specimens, and runs of a pool; more would add no precision

Repeats = dict[str, list[list[Sample]]]  # by what is repeated: the runs of each material


def repeats_among(
    task: Task, specimens: Sequence[Sequence[Sample]], controls: Sequence[Sample]
) -> Repeats:
    """Pools are kept apart as on the QC charts: by material, site and instrument.

    So are specimens that only their values show to be one: they may be visits a few days apart.
    """
    found: Repeats = defaultdict(list)
    for runs in specimens[:MOST_SETS]:
        # One file read twice is no repeat, and runs whose labels differ may be no repeat either.
        runs = list({run.measurement.hash: run for run in runs}.values())
        if len(runs) < 2 or len({task.truth_of(run.metadata) for run in runs} - {None}) > 1:
            continue
        names = {specimen_of(run.metadata) for run in runs}
        kind = "Named specimens" if len(names) == 1 and all(names) else "Twins, by their values"
        across = len({origin_of(run.metadata) for run in runs}) > 1
        found[kind + ", across sites or instruments" * across].append(runs)
    pools = defaultdict(list)
    for run in controls:
        if (material := material_named(run.id, run.metadata)) not in (None, "blank"):
            where = ", ".join(dict.fromkeys(filter(None, origin_of(run.metadata))))
            pools[f"QC: {material}" + f" ({where})" * bool(where)].append(run)
    repeated = {name: [runs[-MOST_RUNS:]] for name, runs in sorted(pools.items()) if len(runs) > 1}
    return dict(sorted(found.items())) | repeated


def repeatability(
    repeats: Repeats, model: Model, score: Callable[[Sequence[Sample]], Sequence[Outcome]]
) -> list[Repeatability]:
    """`score` is the model's, and never uses a subject's own label."""
    runs = [run for sets in repeats.values() for own in sets for run in own]
    outcomes = dict(zip(runs, score(runs), strict=True))
    held_out = model.held_out()[:, 0].tolist()
    scores = held_out if model.task.numeric else [log_odds({"": p}) for p in held_out]
    between = float(np.nanstd(by_subject(zip(model.subjects, scores, strict=True)), ddof=1))
    return [_of_sets(name, sets, outcomes, between) for name, sets in repeats.items()]


def _of_sets(
    name: str, sets: list[list[Sample]], outcomes: Mapping[Sample, Outcome], between: float
) -> Repeatability:
    scored = [[run for run in runs if outcomes[run].status != "no_call"] for runs in sets]
    no_calls = sum(map(len, sets)) - sum(map(len, scored))
    scored = [runs for runs in scored if len(runs) > 1]
    results = [[outcomes[run] for run in runs] for runs in scored]
    squares, freedom = pooled([score_of(one) or 0 for one in own] for own in results)
    calls = [[one.call if one.status == "called" else None for one in own] for own in results]
    classified = any(one.call for own in results for one in own)
    variations = [cv for runs in scored if (cv := _protein_cv(runs)) is not None]
    return Repeatability(
        of=name,
        materials=len(sets),
        runs=sum(map(len, sets)),
        no_calls=no_calls,
        sd=deviation(squares, freedom),
        sd_between_subjects=between,
        same_result=fmean(map(_agreeing, calls)) if classified else None,
        opposite_calls=sum(len(set(own) - {None}) > 1 for own in calls) if classified else None,
        protein_cv=median(variations) if variations else None,
    )


def _agreeing(results: list[str | None]) -> float:
    """The share of pairs that are equal."""
    return sum(results.count(own) - 1 for own in results) / (len(results) * (len(results) - 1))


def _protein_cv(runs: Sequence[Sample]) -> float | None:
    """Of the median protein that all runs have, once each run's loading is taken out."""
    logs = Reference.of(runs).values.astype(float)
    if not (logs := logs[:, np.isfinite(logs).all(axis=0)]).size:
        return None
    linear = 10 ** (logs - np.median(logs - logs.mean(axis=0), axis=1, keepdims=True))
    return float(np.median(linear.std(axis=0, ddof=1) / linear.mean(axis=0)))
