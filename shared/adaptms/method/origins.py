"""The sites and instruments in a reference, and what each adds to each protein."""

import numpy as np

from adaptms.domain.standing import Origin
from adaptms.domain.types import Floats, Ints
from adaptms.method.levelled import Levelled
from adaptms.method.robust import blocks, observed_mean, zero_gaps

_ROUNDS = 20  # of fitting classes and sites in turn
_SEXTILES = (-0.97, -0.43, 0.0, 0.43, 0.97)  # of normal scores


def fitting_origins(origin: Origin, known: list[Origin]) -> list[int]:
    """Which known origins a run may be from: its own, or all that agree with what it states."""
    if any(origin) and origin in known:
        return [known.index(origin)]
    site, instrument = origin
    return [
        code
        for code, other in enumerate(known)
        if site in ("", other.site) and instrument in ("", other.instrument)
    ]


def origin_offsets(reference: Levelled) -> Floats:
    """Each origin's difference from the largest, class for class, so that case mix is none."""
    table, labels = reference.table, reference.labels
    if reference.ranks:  # a number's halves would leave much of the case mix in
        labels = np.searchsorted(_SEXTILES, reference.truth)
    classes = labels.max() + 1
    origins, count = table.origin_codes[reference.rows], len(table.origins)
    known = np.flatnonzero(origins >= 0)
    cells, cell_of = np.unique((origins * classes + labels)[known], return_inverse=True)
    members = np.zeros((len(cells), len(labels)), dtype=np.float32)
    members[cell_of, known] = table.shares[reference.rows[known]]
    found = []
    for proteins in blocks(np.arange(len(table.column)), len(labels)):
        values = reference.values(proteins, np.float32)
        seen = np.isfinite(values)
        # Single precision keeps its digits for the squares only near zero.
        values = zero_gaps(values - observed_mean(values, np.ones(len(values), np.float32)))
        size, total, squares = (members @ own for own in (seen, values, values * values))
        found.append(_two_way(cells // classes, cells % classes, count, size, total, squares))
    gaps, sizes, squares, freedom = (
        np.concatenate(own, axis=-1) for own in zip(*found, strict=True)
    )
    noise = (squares + 3 * squares.sum() / max(freedom.sum(), 1)) / (freedom + 3)
    pairs = 1 / (1 / np.maximum(sizes, 1e-9) + 1 / np.maximum(sizes[0], 1))
    pairs[sizes == 0] = 0
    return np.array([shrink(*own, noise) for own in zip(gaps, pairs, strict=True)], np.float32)


def _two_way(
    origins: Ints, labels: Ints, count: int, size: Floats, total: Floats, squares: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """From (cells, proteins) moments: each origin's gap and size, and the scatter within cells."""
    by_origin = 1.0 * (origins == np.c_[:count])
    by_class = 1.0 * (labels == np.c_[: labels.max() + 1])
    sizes, class_sizes = by_origin @ size, np.maximum(by_class @ size, 1e-9)
    gaps = np.zeros(sizes.shape)
    for _ in range(_ROUNDS):
        means = by_class @ (total - size * gaps[origins]) / class_sizes
        gaps = by_origin @ (total - size * means[labels]) / np.maximum(sizes, 1e-9)
    within = np.maximum(squares - total**2 / np.maximum(size, 1e-9), 0).sum(axis=0)
    return gaps - gaps[0], sizes, within, np.maximum(size - 1, 0).sum(axis=0)


def shrink(mean: Floats, count: Floats, noise: Floats) -> Floats:
    """Mean gaps, each shrunk as far as noise could explain it (empirical Bayes)."""
    if not (seen := count > 0).any():
        return np.zeros(len(mean))
    error = noise / np.maximum(count, 1e-9)
    between = max(float(np.average((mean**2 - error)[seen], weights=count[seen])), 0)
    return np.asarray(seen * mean * between / np.maximum(between + error, 1e-12))
