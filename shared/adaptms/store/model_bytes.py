"""A model as it is stored: less the values that its reference's measurements already hold.

Those are most of its bytes. What is kept in their place is the bits in which they differ from a
guess made from the measurements, so any model comes back byte for byte.
"""

import hashlib
import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from adaptms.domain.errors import StoreError
from adaptms.domain.types import Floats, Ints, Value
from adaptms.method.model import Model
from adaptms.store.history import History
from adaptms.store.vocabulary import Vocabulary

_MARK = b"less its measurements\n"  # format 1 stored a model as it is, and so is a calibration
_GAP = 0x7FC00000  # NaN, in single precision


class _Layout(Value):
    start: int  # of the values, among the model's bytes
    rows: list[int]  # measurements' entries
    proteins: list[int]  # their numbers
    sha256: str  # of the whole


class ModelBytes:
    def __init__(self, history: History, vocabulary: Vocabulary) -> None:
        self._history, self._vocabulary = history, vocabulary
        self._rows: dict[int, tuple[Ints, Floats]] = {}  # the last model's: the next has most

    def stored(self, content: bytes, measurement_seqs: Sequence[int]) -> bytes:
        """The payload of a model that learnt from these measurements, in order."""
        model = Model.from_bytes(content)
        columns = np.flatnonzero(model.table.column >= 0)
        layout = _Layout(
            start=content.index(model.table.values.tobytes()),
            rows=list(measurement_seqs),
            proteins=self._vocabulary.numbers([model.proteins[i] for i in columns]).tolist(),
            sha256=hashlib.sha256(content).hexdigest(),
        )
        head = layout.model_dump_json().encode()
        return _MARK + zlib.compress(head + b"\n" + self._toggled(content, layout), 3)

    def whole(self, payload: bytes) -> bytes:
        """The inverse. Raises StoreError if the payload or a measurement has been changed."""
        if not payload.startswith(_MARK):
            return payload
        with suppress(zlib.error, ValueError, IndexError):
            head, _, rest = zlib.decompress(payload[len(_MARK) :]).partition(b"\n")
            content = self._toggled(rest, layout := _Layout.model_validate_json(head))
            if hashlib.sha256(content).hexdigest() == layout.sha256:
                return content
        raise StoreError(
            "a model, or a measurement that it learnt from, was edited or removed: "
            "`adaptms verify` names the entry. Restore a backup."
        )

    def forget(self) -> None:
        """After an erasure."""
        self._rows = {}

    def _toggled(self, content: bytes, layout: _Layout) -> bytes:
        """With the guess taken out of a model's values, or put back."""
        known = self._rows
        rows = {seq: known[seq] for seq in layout.rows if seq in known}
        found = self._history.measurements([seq for seq in layout.rows if seq not in rows])
        self._rows = rows = rows | {seq: (numbers, values) for seq, numbers, values in found}
        width = len(layout.proteins)
        column = np.full(len(self._vocabulary), width)  # other proteins land in the last place
        column[layout.proteins] = np.arange(width)
        values = np.zeros((len(layout.rows), width + 1))
        for row, seq in zip(values, layout.rows, strict=True):
            if measured := rows.get(seq):
                row[column[measured[0]]] = measured[1]
        seen = values[:, :width] > 0
        guess = np.full(seen.shape, _GAP, "<u4")
        guess[seen] = _log10(values[:, :width][seen]).astype("<f4").view("<u4")
        guess ^= np.frombuffer(content, "<u4", guess.size, layout.start).reshape(guess.shape)
        return content[: layout.start] + guess.tobytes() + content[layout.start + guess.nbytes :]


def _log10(values: Floats) -> Floats:
    """By arithmetic alone, which gives the same bits on every machine, as `np.log10` may not."""
    fraction, exponent = np.frexp(values)
    z = (fraction - 0.7071067811865476) / (fraction + 0.7071067811865476)
    square, series = z * z, np.zeros_like(z)
    for odd in range(13, 0, -2):
        series *= square
        series += 1 / odd
    return np.asarray(series * z * 0.8685889638065036 + (exponent - 0.5) * 0.3010299956639812)
