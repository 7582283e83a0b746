"""Whether one model says next to nothing that another does not."""

import numpy as np

from adaptms.domain.reference import Reference
from adaptms.method.model import Model
from adaptms.monitoring.held_out import as_strangers

# A refit with one label changed, and so with other folds, moves about half of each.
_MEAN_MOVE = 0.03  # of a probability
_OTHER_STATUS = 0.05  # of the runs


def is_alike(one: Model, other: Model, reference: Reference) -> bool:
    """On the reference's runs, taken for new ones: no call is reversed, and few are touched."""
    pairs = list(zip(as_strangers(one, reference), as_strangers(other, reference), strict=True))
    if any(a.status == b.status == "called" and a.call != b.call for a, b in pairs):
        return False
    moves = [
        max(abs(p - b.probabilities[name]) for name, p in a.probabilities.items())
        for a, b in pairs
        if a.probabilities and b.probabilities
    ]
    touched = np.mean([a.status != b.status for a, b in pairs])
    return bool(moves and np.mean(moves) <= _MEAN_MOVE and touched <= _OTHER_STATUS)
