"""Reference rows as a pipeline learns from them: without their loading and their site's offsets."""

from dataclasses import dataclass, replace

import numpy as np

from adaptms.domain.types import Floats, Ints, Truth
from adaptms.method.ranks import Ranks
from adaptms.method.table import Table


@dataclass(frozen=True, eq=False)
class Levelled:
    table: Table
    rows: Ints
    shifts: Floats  # per row; zero without normalisation
    offsets: Floats | None = None  # (the table's origins, proteins)
    scores: Floats | None = None  # (rows, nuisance factors)
    ranks: Ranks | None = None  # of a numeric task

    @property
    def labels(self) -> Ints:
        return self.table.labels[self.rows]

    @property
    def truth(self) -> Truth:
        return self.truth_of(self.rows)

    def truth_of(self, rows: Ints) -> Truth:
        """What is fitted, for any of the table's rows: the class, or the number's normal score."""
        if self.ranks is None or self.table.numbers is None:
            return self.table.labels[rows]
        return self.ranks.score(self.table.numbers[rows])

    def values(self, proteins: Ints, dtype: type[np.floating] = np.float64) -> Floats:
        """(rows, proteins) in log10."""
        values = self.table.take(self.rows, proteins).astype(dtype, copy=False)
        values -= self.shifts.astype(dtype)[:, None]
        if self.offsets is not None:
            origins = self.table.origin_codes[self.rows]
            values[origins > 0] -= self.offsets.take(proteins, axis=1)[origins[origins > 0]]
        return values

    def take(self, index: Ints) -> "Levelled":
        scores = None if self.scores is None else self.scores[index]
        return replace(self, rows=self.rows[index], shifts=self.shifts[index], scores=scores)
