"""Everything that decides a study, apart from the samples. Light enough for the CLI's start-up."""

import itertools
from typing import Literal, NamedTuple, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from adaptms.domain.names import category
from adaptms.domain.task import Column
from adaptms.domain.types import Value

Missing = Literal["drop", "minimum", "mice"]
Aggregate = Literal["union", "intersection", "rank"]
Search = Literal["bayesian", "grid", "random"]


class Variant(NamedTuple):
    """One cell of the comparison of imputation, ComBat and SMOTE."""

    missing: Missing
    combat: bool
    smote: bool


class Settings(Value):
    """Each field is an option of `adaptms discover`."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    label: Column
    classes: tuple[str, ...]  # the control comes first
    strata: Column | None = None
    batch: Column | None = None  # unset: the first of plex, batch and site that varies; or "none"
    group_by: Column = "subject"

    outliers: bool = True
    normalise: bool = True
    missing: Missing = "drop"
    max_missing: float = Field(0.5, ge=0, lt=1)
    combat: bool = True
    keep: int = Field(10, ge=1)
    aggregate: Aggregate = "union"
    smote: bool = True
    search: Search = "bayesian"
    trials: int = Field(20, ge=1, le=1000)

    folds: int = Field(5, ge=2)
    repeats: int = Field(10, ge=1, le=1000)
    compare: bool = False
    shuffle_labels: bool = False
    seed: int = Field(0, ge=0, lt=2**31)

    min_share: float = Field(1.0, gt=0, le=1)  # of the folds, for a feature to be a candidate
    markers: tuple[str, ...] = ()  # established ones, by id or gene

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({category(name) for name in self.classes} - {""}) < max(len(self.classes), 2):
            raise ValueError("name two or more different classes: --class CONTROL --class CASE")
        if self.label in (self.strata, self.batch, self.group_by):
            raise ValueError(
                f'"{self.label}" is the label: it cannot also be the strata, batch or groups'
            )
        return self

    def variants(self, batched: bool) -> list[Variant]:
        """What to run, the study's own variant first. Without batches there is no ComBat."""
        own = Variant(self.missing, self.combat and batched, self.smote)
        cells = itertools.product(get_args(Missing), [False, True][: 1 + batched], [False, True])
        return [own, *(Variant(*cell) for cell in cells if self.compare and cell != own)]
