"""Whether one model says next to nothing that another does not."""

import numpy as np

from adaptms.domain.reference import Reference
from adaptms.domain.rules.changes import agree
from adaptms.method.model import Model
from adaptms.monitoring.held_out import as_strangers

# A refit with one label changed, and so with other folds, moves about half of each.
_MEAN_MOVE = 0.03  # of a probability, or of an interval's width
_OTHER_STATUS = 0.05  # of the runs


def is_alike(one: Model, other: Model, reference: Reference) -> bool:
    """On the reference's runs, taken for new ones: no call is reversed, and few are touched."""
    pairs = list(zip(as_strangers(one, reference), as_strangers(other, reference), strict=True))
    if any(a.status == b.status == "called" and not agree(a, b) for a, b in pairs):
        return False
    moves = [
        max(abs(p - b.probabilities[name]) for name, p in a.probabilities.items())
        for a, b in pairs
        if a.probabilities and b.probabilities
    ]
    moves += [
        abs(a.estimate.value - b.estimate.value) / (a.estimate.high - a.estimate.low or 1)
        for a, b in pairs
        if a.estimate and b.estimate
    ]
    touched = np.mean([a.status != b.status for a, b in pairs])
    return bool(moves and np.mean(moves) <= _MEAN_MOVE and touched <= _OTHER_STATUS)
