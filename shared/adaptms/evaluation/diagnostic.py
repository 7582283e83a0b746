"""What a result is worth to a clinic: sensitivity, specificity, predictive values, net benefit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from adaptms.domain.task import Task
from adaptms.evaluation.intervals import Share, at_prevalence, balance, share_of, wilson
from adaptms.evaluation.summary import Counting, Diagnostic, NetBenefit, Prediction, Rates

_THRESHOLDS = np.arange(1, 91) / 100  # beyond, one false positive swings the curve


def diagnostic(
    predictions: Sequence[Prediction], task: Task, stated: float | None
) -> dict[str, Diagnostic]:
    """Each class against the rest; with two classes, the second. `stated` is its prevalence."""
    found = {}
    for index, name in list(enumerate(task.classes))[len(task.classes) == 2 :]:
        cases = [p for p in predictions if p.label == name]
        others = [p for p in predictions if p.label != name]
        sizes = [len({p.subject for p in side}) for side in (cases, others)]
        given = stated or (task.priors[index] if task.prevalence else None)
        prevalence = given or sizes[0] / sum(sizes)
        found[name] = Diagnostic(
            cases=sizes[0],
            others=sizes[1],
            prevalence=prevalence,
            prevalence_stated=given is not None,
            rates={how: _rates(cases, others, name, how, prevalence) for how in get_args(Counting)},
            net_benefit=list(_net_benefit(cases, others, name, prevalence)) if all(sizes) else [],
        )
    return found


def _rates(
    cases: list[Prediction], others: list[Prediction], name: str, how: Counting, prevalence: float
) -> Rates:
    def answers(p: Prediction) -> bool:
        return p.status == "called" or (how == "likeliest" and p.status == "uncertain")

    def share(side: list[Prediction], positive: bool, answered: bool = False) -> Share:
        counted = filter(answers, side) if answered else side
        return share_of((p.subject, answers(p) and (p.call == name) == positive) for p in counted)

    # Of all runs, also for calls only: one class may be withheld more often than the other.
    positive = balance(share(cases, True), share(others, True))
    negative = balance(share(others, False), share(cases, False))
    return Rates(
        answered=share_of((p.subject, answers(p)) for p in (*cases, *others)).value,
        sensitivity=wilson(share(cases, True, how == "called")),
        specificity=wilson(share(others, False, how == "called")),
        ppv=at_prevalence(positive, prevalence),
        npv=at_prevalence(negative, 1 - prevalence),
    )


def _net_benefit(
    cases: list[Prediction], others: list[Prediction], name: str, prevalence: float
) -> Iterator[NetBenefit]:
    """Vickers and Elkin's, of acting on the reported probability, and never on a `no_call`."""

    def acted_on(side: list[Prediction]) -> list[float]:
        runs = Counter(p.subject for p in side)
        risks = np.array([p.probabilities[name] if p.probabilities else 0 for p in side])
        weights = [1 / runs[p.subject] for p in side]
        return [float(np.average(risks >= at, weights=weights)) for at in _THRESHOLDS]

    for at, true, false in zip(_THRESHOLDS, acted_on(cases), acted_on(others), strict=True):
        harm = (1 - prevalence) * at / (1 - at)
        benefit = prevalence * true - harm * false
        yield NetBenefit(threshold=at, model=benefit, everyone=prevalence - harm)
