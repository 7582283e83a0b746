"""Statistics of matrices with gaps, without the row-by-row loops of numpy's `nan` functions."""

from collections.abc import Iterator, Sequence

import numpy as np

from adaptms.domain.types import Floats, Ints

# Standardised values are capped here, so that one aberrant protein cannot decide a result.
CLIP = 3.0
_NORMAL_DECILES = 2.563  # from the first to the ninth, in standard deviations
_ENOUGH_ROWS = 1000  # for a protein's median and spread
_MIN_SCALE = 1e-3  # log10; far below any instrument's noise
_BLOCK_CELLS = 500_000  # of the reference at a time: they stay in the cache


def blocks(proteins: Ints, rows: int) -> Iterator[Ints]:
    """A few of the proteins at a time."""
    width = max(_BLOCK_CELLS // rows, 64)
    return (proteins[first : first + width] for first in range(0, len(proteins), width))


def spaced(index: Ints, most: int) -> Ints:
    """At most `most` entries, evenly spread."""
    return index if len(index) <= most else index[np.arange(most) * len(index) // most]


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """(levels, rows): each row's quantiles of its observed values; NaN for a row without any."""
    ordered = np.sort(values, axis=1)
    last = np.maximum(np.count_nonzero(values == values, axis=1) - 1, 0)
    position = np.multiply.outer(levels, last)
    below, rows = position.astype(np.intp), np.arange(len(values))
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    return np.asarray(low + (position - below) * (high - low))


def zero_gaps(values: Floats) -> Floats:
    """Without a branch, which gaps at random would make several times slower."""
    return np.asarray(np.fmax(values, 0) + np.fmin(values, 0))


def observed_mean(values: Floats, weights: Floats) -> Floats:
    """Weighted column means, one set per row of `weights`; 0 where nothing is observed."""
    return np.asarray(weights @ zero_gaps(values) / np.maximum(weights @ (values == values), 1e-12))


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median and a standard deviation that a tenth of outliers cannot move."""
    values = values[spaced(np.arange(len(values)), _ENOUGH_ROWS)]
    low, centre, high = zero_gaps(quantiles(np.ascontiguousarray(values.T), (0.1, 0.5, 0.9)))
    variance, count = ((high - low) / _NORMAL_DECILES) ** 2, (values == values).sum(axis=0)
    # Three rows' worth of the typical variance: a few similar values are no proof of a tiny one.
    typical = np.median(variance)
    return centre, np.maximum(np.sqrt((count * variance + 3 * typical) / (count + 3)), _MIN_SCALE)
