"""Look each protein id up once in a store, not once in each run: it is a run's dearest step."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints

_UNSET = -(2**62)


class _Numbered(Measurement):
    """Its ids are listed only if they are asked for, and storing and scoring do not ask."""

    _names: NDArray[np.object_]
    _numbers: Ints

    def __init__(self, names: NDArray[np.object_], numbers: Ints, values: Floats, quantity: str):
        vars(self).update(_names=names, _numbers=numbers, values=values, quantity=quantity)

    @cached_property
    def proteins(self) -> list[str]:
        return self.proteins_at(np.arange(self.depth))

    def proteins_at(self, places: Ints) -> list[str]:
        names: list[str] = self._names[self._numbers[places]].tolist()
        return names


class Numbering:
    """Numbers that stand for protein ids for good, with what has been found for each."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = np.array(names, dtype=object)
        self.found: WeakKeyDictionary[Hashable, Ints] = WeakKeyDictionary()

    def measurement(self, numbers: Ints, values: Floats, quantity: str) -> Measurement:
        return self.note(_Numbered(self.names, numbers, values, quantity), numbers)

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
    if (numbered := _NUMBERED.get(measurement)) is None or not measurement.depth:
        return find(measurement.proteins)
    numbering, numbers = numbered
    table = numbering.found.get(asker, np.empty(0, np.int64))
    if len(table) <= (last := int(numbers.max())):
        table = numbering.found[asker] = np.append(table, np.full(last + 1 - len(table), _UNSET))
    answers = table.take(numbers)
    if answers.min() == _UNSET:
        new = np.flatnonzero(answers == _UNSET)
        answers[new] = table[numbers[new]] = find(measurement.proteins_at(new))
    return answers
