"""A sample: one run, its protein quantities, and what is known about it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from adaptms.domain.names import fold
from adaptms.domain.source import SheetSource, Source
from adaptms.domain.types import Floats, Ints, Metadata

# The quantity of a plain matrix or a bare event. It may be scored against any reference.
UNSPECIFIED = "unspecified"


@dataclass(frozen=True, eq=False)
class Measurement:
    """The proteins quantified in one run. Build one with `of`, which sorts and drops gaps."""

    proteins: list[str]  # group ids such as "P1;P2": sorted, unique
    values: Floats  # float64, linear scale, positive and finite
    quantity: str = UNSPECIFIED  # equal for two runs only if their values are comparable

    @classmethod
    def of(
        cls, proteins: Sequence[str], values: Floats, quantity: str = UNSPECIFIED
    ) -> "Measurement":
        """From unique protein ids and linear intensities, in any order and with gaps."""
        import numpy as np  # here, so that a command that only reads answers does without it

        values = np.asarray(values, dtype=np.float64)
        # Zero means "not detected" in every engine's output.
        seen = np.isfinite(values) & (values > 0)
        names, values = (
            list(proteins if seen.all() else compress(proteins, seen.tolist())),
            values[seen],
        )
        if names == sorted(names):
            return cls(names, values, quantity)
        order = sorted(range(len(names)), key=names.__getitem__)
        return cls([names[i] for i in order], values[order], quantity)

    @property
    def depth(self) -> int:
        """How many proteins were quantified."""
        return len(self.values)

    def proteins_at(self, places: Ints) -> list[str]:
        return [self.proteins[i] for i in places.tolist()]

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the proteins and their values: the same in every store."""
        names = "\n".join(self.proteins).encode()
        return hashlib.sha256(names + b"\0" + self.values.astype("<f8").tobytes()).hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """As the ledger holds it."""
        from adaptms.domain import fingerprint

        return fingerprint.encode(fingerprint.of(self))

    @cached_property
    def position(self) -> dict[str, int]:
        """Protein -> index into `values`, built once and shared by every task."""
        return dict(zip(self.proteins, range(len(self.proteins)), strict=True))


@dataclass(frozen=True, eq=False)
class Sample:
    """What is scored. The ids are opaque: the method only ever compares them for equality."""

    id: str
    subject: str
    measurement: Measurement
    metadata: Metadata = field(default_factory=dict)
    # Ids of the subject's other samples: a model may know them under an outdated subject.
    relatives: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class SampleEvent:
    """What ingest takes, from a file or a stream: a measurement, metadata, or both."""

    sample_id: str
    measurement: Measurement | None = None
    # Folded column -> text. A column left out stays as it was; None clears it.
    metadata: Mapping[str, str | None] = field(default_factory=dict)
    source: Source = field(default_factory=lambda: Source(name="event"))
    genes: Mapping[str, str] = field(default_factory=dict)  # protein -> gene names, where known
    sheet: SheetSource | None = None  # if `metadata` is a sheet's row, which may be an old one
    unless_known: frozenset[str] = frozenset()  # columns of `metadata` that only fill a gap
    revises: bool = False  # the sender's word that it is the sample stored under this id


def is_reference(metadata: Metadata) -> bool:
    """Whether a run is a TMT reference channel: a pool to divide by, and nobody's sample."""
    return fold(metadata.get("is_reference", "")) == "true"
