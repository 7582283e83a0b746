"""A run's fingerprint: enough of its values to tell it from other people's, in 384 bytes.

Each protein hashes to a slot, and a slot keeps the protein with the lowest hash. Two runs
therefore keep much the same proteins, whatever cohort, store or search they are in.
"""

import base64
import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptms.domain.numbering import per_protein
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints

SLOTS = 128
TAGS = 256  # a slot's tag tells which protein it kept; 0 is an empty slot
FINGERPRINT = np.dtype([("tags", "u1", SLOTS), ("logs", "<i2", SLOTS)])
Fingerprints = NDArray[Any]

_PLACE_BITS, _EMPTY = 24, 2**62  # a protein ranks by its hash, and then by its place
_STEP = 0.001  # log10
_MIN_SHARED = 12  # over fewer proteins, strangers agree by chance
# The worst differences are a few misread peaks. A median would do for those, but is 0 between
# strangers once half of the values are imputed.
_KEPT = 0.9


def fingerprints(proteins: Sequence[str], logs: Floats) -> Fingerprints:
    """Of (runs, proteins) log10 values, with NaN for a gap."""
    return _fingerprints(_shared_hashes(tuple(proteins)), logs)


def _fingerprints(hashes: Ints, logs: Floats) -> Fingerprints:
    made = np.zeros(len(logs), FINGERPRINT)
    if not logs.size:
        return made
    floor = logs == np.fmin.reduce(logs, axis=1, keepdims=True)
    # A lowest value that recurs was filled in, and is a gap.
    seen = np.isfinite(logs) & ~(floor & (floor.sum(axis=1, keepdims=True) > 2))
    ranks = np.where(seen, hashes << _PLACE_BITS | np.arange(len(hashes)), _EMPTY)
    slots, lowest = hashes // (2**32 // SLOTS), np.full((len(logs), SLOTS), _EMPTY)
    for run, own in zip(lowest, ranks, strict=True):
        np.minimum.at(run, slots, own)
    kept, filled = lowest % 2**_PLACE_BITS, lowest != _EMPTY
    made["tags"] = (hashes[kept] % (TAGS - 1) + 1) * filled
    values = logs[np.arange(len(logs))[:, None], kept]
    made["logs"] = np.rint(np.where(filled, values, 0).clip(-32, 32) / _STEP)
    return made


def fingerprint(proteins: Sequence[str], logs: Floats) -> Fingerprints:
    """Of one run."""
    return fingerprints(proteins, logs[None]).reshape(())


def of(measurement: Measurement) -> Fingerprints:
    """The same from a measurement."""
    hashes = per_protein(measurement, _hashes, _hashes)
    return _fingerprints(hashes, np.log10(measurement.values)[None]).reshape(())


def encode(one: Fingerprints) -> str:
    """As the ledger holds it."""
    return base64.b64encode(one.tobytes()).decode()


def decode(texts: Sequence[str]) -> Fingerprints:
    """The inverse of `encode`, for many."""
    return np.frombuffer(base64.b64decode("".join(texts)), FINGERPRINT)


def logs_of(prints: Fingerprints) -> Floats:
    """(..., slots) log10, NaN where empty."""
    return np.where(prints["tags"] > 0, prints["logs"] * np.float32(_STEP), np.float32("nan"))


def keys_of(prints: Fingerprints) -> Ints:
    """(..., slots): a number under SLOTS * TAGS for each protein kept."""
    return np.asarray(prints["tags"] + np.arange(SLOTS) * TAGS)


def differences(one: Fingerprints, other: Fingerprints) -> Floats:
    """(..., slots) log10, less their median, which is the amount injected. NaN unless shared."""
    shared = (one["tags"] == other["tags"]) & (one["tags"] > 0)
    found = (one["logs"].astype(np.float32) - other["logs"]) * np.float32(_STEP)
    return centred(np.where(shared, found, np.float32("nan")))


def centred(values: Floats) -> Floats:
    """Less the median of the last axis. NaN is a gap."""
    middle = np.isfinite(values).sum(axis=-1, keepdims=True) // 2
    return np.asarray(values - np.take_along_axis(np.sort(values), middle, -1))


def distance(one: Fingerprints, other: Fingerprints) -> Floats:
    """The mean absolute log10 difference, less its worst tenth. Infinite if too few are shared."""
    sizes = np.sort(np.abs(differences(one, other)))
    shared = np.isfinite(sizes).sum(axis=-1)
    kept = np.maximum((shared * _KEPT).astype(np.intp), 1)
    total = np.take_along_axis(sizes.cumsum(axis=-1), kept[..., None] - 1, -1)[..., 0]
    return np.where(shared >= _MIN_SHARED, total / kept, np.inf)


def shifted(prints: Fingerprints, offsets: Floats) -> Fingerprints:
    """With these log10 offsets, one for each slot, taken out."""
    moved = prints.copy()
    moved["logs"] = np.rint((prints["logs"] - offsets / _STEP).clip(-32_000, 32_000))
    return moved


class _Hashes(dict[str, int]):
    def __missing__(self, group: str) -> int:
        if len(self) > 1_000_000:
            self.clear()
        # Searches differ in what they list after a group's first accession.
        digest = hashlib.blake2b(group.partition(";")[0].encode(), digest_size=4).digest()
        self[group] = number = int.from_bytes(digest, "little")
        return number


_HASHES = _Hashes()


def _hashes(proteins: Sequence[str]) -> Ints:
    return np.fromiter(map(_HASHES.__getitem__, proteins), np.int64, len(proteins))


@lru_cache(maxsize=1)  # the rows of a matrix share theirs
def _shared_hashes(proteins: tuple[str, ...]) -> Ints:
    return _hashes(proteins)
