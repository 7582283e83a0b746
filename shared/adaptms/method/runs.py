"""A batch of samples as one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptms.domain.outcome import Quality
from adaptms.domain.types import Floats, Metadata
from adaptms.method.profile import Comparison
from adaptms.method.site_effects import SiteEffect

BATCH = 256  # runs; larger ones are no quicker


class Measures(NamedTuple):
    """One run's share of the feature list that is missing, then its row of a `Comparison`."""

    missing: float
    shift: float
    distance: float
    anchors: float
    spread: float
    correlation: float

    def quality(self, depth: int) -> Quality:
        if not self.anchors:  # the rest is measured on them
            return Quality(depth=depth, missing=self.missing, anchors=0)
        return Quality(depth=depth, **self._asdict())


@dataclass(frozen=True, eq=False)
class Runs:
    values: Floats  # (runs, the model's proteins) log10; NaN where missing
    metadata: Sequence[Metadata]
    comparison: Comparison  # with a pipeline's profile
    missing: Floats  # share of its feature list
    effects: Sequence[SiteEffect | None]  # of their sites; None under a model of format 1

    def take(self, index: list[int]) -> "Runs":
        """Some of the runs, by ascending index."""
        if len(index) == len(self.values):
            return self
        comparison = Comparison(*(measure[index] for measure in self.comparison))
        metadata = [self.metadata[i] for i in index]
        effects = [self.effects[i] for i in index]
        return Runs(self.values[index], metadata, comparison, self.missing[index], effects)

    @cached_property
    def measures(self) -> list[Measures]:
        return list(map(Measures._make, np.transpose([self.missing, *self.comparison]).tolist()))
