"""When other values under an id in use are evidently the same material."""

from typing import NamedTuple

import numpy as np

from adaptms.domain import fingerprint as prints
from adaptms.domain.fingerprint import Fingerprints
from adaptms.domain.sample import Measurement
from adaptms.domain.source import Source
from adaptms.domain.twins import FEWEST_OTHERS, STRANGER, limit, usual_apart

# Without a cohort to judge by. Two searches of a run are under 0.025 apart, and the likest
# strangers, in one TMT plex, 0.04.
SEARCHED_AGAIN = 0.03
_ALTERED = 0.05  # of a growing file's values: its last row may have been cut short
FEWEST_PAIRS = 8  # for the offsets between two searches to be more than these runs' own
_OWN_GAPS = 8  # slots in which every other run differs


class Comparison(NamedTuple):
    is_same: bool
    distance: float | None  # None if they share too few proteins
    strangers: float | None  # None without a cohort


def is_same_file(stored: Source, new: Source) -> bool:
    """The file read in another way, or its TMT ratios."""
    return bool(new.sha256) and stored.sha256 == new.sha256


def has_grown(stored: Measurement, new: Measurement) -> bool:
    """Whether the new values repeat those stored, as when a file was read before its end."""
    places = np.array([new.position.get(protein, -1) for protein in stored.proteins], np.intp)
    same = int((np.append(new.values, np.nan)[places] == stored.values).sum())
    altered = len(places) - same
    return altered <= min(same, max(1, _ALTERED * len(places)))


def is_plainly_same(first: Measurement, new: Measurement) -> bool:
    """Without a cohort to judge by."""
    apart = prints.distance(prints.of(first), prints.of(new))
    return bool(apart < SEARCHED_AGAIN) or has_grown(first, new)


def compare(stored: Fingerprints, new: Fingerprints, others: Fingerprints) -> Comparison:
    """Whether they are twins, given the `others` that are most like the stored run."""
    apart = float(prints.distance(stored, new))
    around = prints.distance(stored, others)
    order = np.argsort(around)[: np.isfinite(around).sum()]
    found = round(apart, 4) if np.isfinite(apart) else None
    if len(order) < FEWEST_OTHERS:
        return Comparison(apart < SEARCHED_AGAIN, found, None)
    ratio, _ = limit(around[order], int((stored["tags"] > 0).sum()))
    strangers = min(float(around[order[STRANGER - 1]]), usual_apart(others[order]))
    is_same = apart <= max(float(ratio) * strangers, min(SEARCHED_AGAIN, strangers / 2))
    return Comparison(is_same, found, round(strangers, 4))


def has_same_gaps(stored: Fingerprints, new: Fingerprints, others: Fingerprints) -> bool:
    """For another quantity of one search: it has the same proteins, as no other run has."""
    if len(others) < FEWEST_OTHERS:
        return False
    fewest = (others["tags"] != stored["tags"]).sum(axis=-1).min()
    return bool(fewest >= _OWN_GAPS and 4 * (new["tags"] != stored["tags"]).sum() < fewest)


def without_offsets(stored: Fingerprints, new: Fingerprints) -> Fingerprints:
    """Many new runs, less what they all differ by from those stored: the engine or the quantity."""
    apart, keys = prints.differences(new, stored), prints.keys_of(new)
    shared, size = np.isfinite(apart), prints.SLOTS * prints.TAGS
    own = np.where(shared, apart, 0)
    # From the other pairs only, or a protein that one pair has would agree by construction.
    count = np.bincount(keys[shared], minlength=size)[keys] - shared
    total = np.bincount(keys[shared], apart[shared], size)[keys] - own
    moved = prints.shifted(new, total / np.maximum(count, 1))
    moved["tags"][count < FEWEST_PAIRS // 2] = 0
    return moved
