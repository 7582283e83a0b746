"""How unlike the trusted runs a batch is, whatever its labels say.

A batch that was prepared or measured differently may honestly be scored too high, too low or less
sharply. One that looks like every other run gets no such allowance.
"""

from collections.abc import Iterable

import numpy as np

from adaptms.domain.types import Floats, Ints, Mask

_PROTEINS = 200  # enough for a steady median, and the cost no longer grows with depth
MAD_TO_SD = 1.4826


def profiles_of(values: Floats, *, normalised: bool) -> Floats:
    """(rows, proteins): the most complete proteins, with or without each run's overall level."""
    blocks = np.array_split(values, len(values) // 500 + 1)
    counts = np.sum([np.isfinite(block).sum(0) for block in blocks], 0)
    columns = np.argsort(-counts, kind="stable")[: min(_PROTEINS, np.count_nonzero(counts))]
    profiles = values[:, columns].astype(np.float64)
    profiles = np.nan_to_num(profiles - np.nanmedian(profiles, 0))
    return profiles - np.median(profiles, 1, keepdims=True) if normalised else profiles


def without_sites(values: Floats, labels: Ints, sites: Iterable[Ints], trusted: Mask) -> Floats:
    """Less each site's usual distance from the class means, as its trusted rows show it."""
    own_rows = [(rows, rows[trusted[rows]]) for rows in sites]
    values = values.copy()
    for _ in range(3):  # in turn, since a site's mix of classes also moves its mean
        means = np.zeros((labels.max() + 1, values.shape[1]))
        for label in np.unique(labels[trusted]):
            means[label] = values[trusted & (labels == label)].mean(0)
        for rows, own in own_rows:
            if len(own) >= 5:
                values[rows] -= (values[own] - means[labels[own]]).mean(0)
    return values


class ClassProfiles:
    """Where each class of the trusted rows lies, protein by protein."""

    def __init__(self, profiles: Floats, labels: Ints, trusted: Mask) -> None:
        self._profiles = profiles
        classes = [profiles[trusted & (labels == label)] for label in np.unique(labels[trusted])]
        within = np.sum([part.var(0) * len(part) for part in classes], 0)
        self._spread = np.sqrt(np.maximum(within / (trusted.sum() - len(classes)), 1e-12))
        self._centres = np.array([part.mean(0) for part in (profiles[trusted], *classes)])
        self._sizes = np.array([trusted.sum(), *map(len, classes)])

    def novelty(self, rows: Ints) -> float:
        """From the nearest class, since a batch of cases is not technically new."""
        apart = self._profiles[rows].mean(0) - self._centres
        return float(self._excess(apart, 1 / len(rows) + 1 / self._sizes).min())

    def split(self, a: Ints, b: Ints) -> float:
        """Between two sets of rows, beyond what lies between the trusted classes."""
        if not len(a) or not len(b):
            return 0.0
        usual = self._excess(self._centres[2:] - self._centres[1], 1 / self._sizes[1:].min()).max()
        apart = self._profiles[a].mean(0) - self._profiles[b].mean(0)
        return float(self._excess(apart[None], 1 / len(a) + 1 / len(b) + usual**2)[0])

    def _excess(self, apart: Floats, noise: Floats | float) -> Floats:
        """A typical protein's displacement beyond sampling noise, in standard deviations."""
        typical = MAD_TO_SD * np.median(abs(apart) / self._spread, 1)
        return np.asarray(np.sqrt(np.maximum(typical**2 - noise, 0)))
