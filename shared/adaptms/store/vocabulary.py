"""Protein ids are stored once; a stored measurement holds their numbers."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from adaptms.domain.events import ProteinsNumbered
from adaptms.domain.numbering import Numbering, per_protein
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints

_ISOFORM = re.compile(r"\b([A-Z]\d[A-Z\d]{3}\d(?:[A-Z\d]{3}\d)?)-\d+\b")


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


def _accessions(group: str) -> list[str]:
    """Without the numbers of UniProt's isoforms."""
    return list(dict.fromkeys(_ISOFORM.sub(r"\1", group).split(";")))


class Vocabulary:
    """Every protein that the store has seen, in order of arrival, with gene names."""

    def __init__(self) -> None:
        self.genes: dict[str, str] = {}
        self._gene_by_accession: dict[str, str] = {}
        self.weight = 0
        self._numbering = Numbering()
        self._numbers: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._numbering.names)

    def missing(
        self, measurements: Sequence[Measurement], genes: Iterable[Mapping[str, str]]
    ) -> ProteinsNumbered | None:
        """The event that would add what is new here, or None if nothing is."""
        strange = [one.proteins for one in measurements if self._numbers_of(one) is None]
        names = sorted(set().union(*strange).difference(self._numbers))
        named = {
            p: gene for given in genes for p, gene in given.items() if gene and p not in self.genes
        }
        if named:
            seen: set[str] = set().union(*(one.proteins for one in measurements))
            named = {protein: gene for protein, gene in named.items() if protein in seen}
        return ProteinsNumbered(names=names, genes=named) if names or named else None

    def extend(self, event: ProteinsNumbered) -> None:
        """Apply such an event."""
        known = self._numbering.names
        self._numbering.names = np.concatenate([known, np.array(event.names, dtype=object)])
        self._numbers.update((name, i) for i, name in enumerate(event.names, len(known)))
        self.genes.update(event.genes)
        for group, gene in event.genes.items():
            if len(accessions := _accessions(group)) == 1:
                self._gene_by_accession.setdefault(accessions[0], gene)
        self.weight += weight(event.names, event.genes.values())

    def gene_of(self, group: str) -> str:
        """Its own or, as a search may name no gene for a group of isoforms, that of its protein."""
        if gene := self.genes.get(group):
            return gene
        found = dict.fromkeys(map(self._gene_by_accession.get, _accessions(group)))
        return ";".join(filter(None, found))

    def names(self, numbers: Ints) -> list[str]:
        """The ids behind protein numbers."""
        names: list[str] = self._numbering.names[numbers].tolist()
        return names

    def measurement(self, numbers: Ints, values: Floats, quantity: str) -> Measurement:
        """A stored run."""
        return self._numbering.measurement(numbers, values, quantity)

    def numbers(self, proteins: Sequence[str]) -> Ints:
        """The inverse of `names`."""
        return np.fromiter(map(self._numbers.__getitem__, proteins), "<i4", len(proteins))

    def encode(self, measurement: Measurement) -> bytes:
        """The payload of a measurement's entry."""
        numbers = self._numbers_of(measurement)
        assert numbers is not None, "what is `missing` comes first"
        return pack(numbers, measurement.values)

    def _numbers_of(self, measurement: Measurement) -> Ints | None:
        """None if it has an id that is new."""
        if self._numbering.noted(measurement) is None:
            with suppress(KeyError):
                self._numbering.note(measurement, per_protein(measurement, self, self.numbers))
        return self._numbering.noted(measurement)
