"""Look each protein id up once in a store, not once in each run: it is a run's dearest step."""

from collections.abc import Callable, Hashable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from adaptms.domain.sample import Measurement
from adaptms.domain.types import Ints

_UNSET = -(2**62)


class Numbering:
    """Numbers that stand for protein ids for good, with what has been found for each."""

    def __init__(self) -> None:
        self.found: WeakKeyDictionary[Hashable, Ints] = WeakKeyDictionary()

    def note(self, measurement: Measurement, numbers: Ints) -> Measurement:
        """Remember a run's numbers for as long as it is in use."""
        _NUMBERED[measurement] = self, numbers
        return measurement

    def noted(self, measurement: Measurement) -> Ints | None:
        numbering, numbers = _NUMBERED.get(measurement, (None, None))
        return numbers if numbering is self else None


_NUMBERED: WeakKeyDictionary[Measurement, tuple[Numbering, Ints]] = WeakKeyDictionary()


def per_protein(
    measurement: Measurement, asker: Hashable, find: Callable[[Sequence[str]], Ints]
) -> Ints:
    """`find(measurement.proteins)`, where each id always has one answer for that asker."""
    if (numbered := _NUMBERED.get(measurement)) is None or not measurement.proteins:
        return find(measurement.proteins)
    numbering, numbers = numbered
    table = numbering.found.get(asker, np.empty(0, np.int64))
    if len(table) <= (last := int(numbers.max())):
        table = numbering.found[asker] = np.append(table, np.full(last + 1 - len(table), _UNSET))
    answers = table.take(numbers)
    if answers.min() == _UNSET:
        new = np.flatnonzero(answers == _UNSET)
        answers[new] = table[numbers[new]] = find([measurement.proteins[i] for i in new.tolist()])
    return answers
