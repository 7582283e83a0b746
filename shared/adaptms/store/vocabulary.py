"""Protein ids are stored once; a stored measurement holds their numbers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from adaptms.domain.events import ProteinsNumbered
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints


def pack(numbers: Ints, values: Floats) -> bytes:
    """A measurement as its digest covers it: little-endian float64 intensities, int32 numbers."""
    return values.astype("<f8", copy=False).tobytes() + numbers.astype("<i4", copy=False).tobytes()


def unpack(payload: bytes) -> tuple[Ints, Floats]:
    """Protein numbers and intensities of a stored measurement."""
    count = len(payload) // 12
    return np.frombuffer(payload, "<i4", count, 8 * count), np.frombuffer(payload, "<f8", count)


def weight(names: Collection[str], genes: Iterable[str]) -> int:
    """What ids and gene names take in memory, in ids: every 100 characters count as one more."""
    return len(names) + sum(len(text) // 100 for text in chain(names, genes))


class Vocabulary:
    """Every protein that the store has seen, in order of arrival, with gene names."""

    def __init__(self) -> None:
        self.genes: dict[str, str] = {}
        self.weight = 0
        self._numbers: dict[str, int] = {}
        self._names = np.empty(0, dtype=object)

    def __len__(self) -> int:
        return len(self._names)

    def missing(
        self, measurements: Iterable[Measurement], genes: Iterable[Mapping[str, str]]
    ) -> ProteinsNumbered | None:
        """The event that would add what is new here, or None if nothing is."""
        seen: set[str] = set().union(*(measurement.proteins for measurement in measurements))
        names = sorted(seen.difference(self._numbers))
        named = {
            protein: gene
            for mapping in genes
            for protein, gene in mapping.items()
            if gene and protein not in self.genes and protein in seen
        }
        return ProteinsNumbered(names=names, genes=named) if names or named else None

    def extend(self, event: ProteinsNumbered) -> None:
        """Apply such an event."""
        self._numbers.update((name, i) for i, name in enumerate(event.names, len(self._names)))
        self._names = np.concatenate([self._names, np.array(event.names, dtype=object)])
        self.genes.update(event.genes)
        self.weight += weight(event.names, event.genes.values())

    def names(self, numbers: Ints) -> list[str]:
        """The ids behind protein numbers."""
        names: list[str] = self._names[numbers].tolist()
        return names

    def numbers(self, proteins: Sequence[str]) -> Ints:
        """The inverse."""
        return np.fromiter(map(self._numbers.__getitem__, proteins), "<i4", len(proteins))

    def encode(self, measurement: Measurement) -> bytes:
        """The payload of a measurement's entry."""
        return pack(self.numbers(measurement.proteins), measurement.values)
