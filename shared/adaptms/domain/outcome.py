"""What the method says about one sample under one model.

Field names are those of a result's JSON. Whatever a stored result may lack has a default.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from adaptms.domain.standing import SiteStanding
from adaptms.domain.summary import RecipeSummary
from adaptms.domain.types import Value

Status = Literal["called", "uncertain", "no_call"]


class ReasonCode(StrEnum):
    """Why a result is not `called`."""

    NOT_APPLICABLE = "not_applicable"  # the task is not for this sample
    FAILED = "failed"  # the job could not be run to its end
    OTHER_QUANTITY = "other_quantity"
    OWN_LABEL = "own_label"  # every pipeline of the model has learnt from the subject
    TOO_FEW_PROTEINS = "too_few_proteins"
    OTHER_SCALE = "other_scale"
    OTHER_PROFILE = "other_profile"  # abundances do not follow the reference's
    FAR_FROM_REFERENCE = "far_from_reference"
    # Of `uncertain` results:
    SEVERAL_PLAUSIBLE = "several_plausible"
    SMALL_REFERENCE = "small_reference"  # too few subjects to rule a class out, or for an interval
    AT_CHANCE = "at_chance"  # the model has shown no skill
    CONTAMINATED = "contaminated"  # the call does not stand without a contaminant's proteins
    UNQUALIFIED_SITE = "unqualified_site"
    DRIFTED_SITE = "drifted_site"
    UNLIKE_REFERENCE = "unlike_reference"  # the run is, whatever its site


class Estimate(Value):
    """Of a numeric task's label, in its own unit."""

    value: float
    low: float  # the conformal interval
    high: float
    level: float  # how often such an interval holds the label: 1 - alpha
    baseline: float  # the value less every contribution: that of an average run from the site
    unit: str = ""

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def rounded(self, number: float) -> str:
        """To the digits that the interval leaves any meaning."""
        width = self.high - self.low or abs(self.value) or 1
        places = 1 - math.floor(math.log10(width / 2))
        return f"{round(number, places) + 0.0:.{max(places, 0)}f}"

    @property
    def figure(self) -> str:
        return f"{self.rounded(self.value)} {self.unit}".strip()

    @property
    def interval(self) -> str:
        return f"{self.rounded(self.low)} to {self.rounded(self.high)}"

    @property
    def words(self) -> str:
        """For people."""
        return f"{self.figure} ({self.interval})"


def said_as(status: Status, answer: str | Estimate | None) -> str:
    """A result's status and its call or estimate, for people."""
    return f"{status} {answer.words if isinstance(answer, Estimate) else answer or ''}".strip()


# Only a numeric task's results have the field at all.
IfNumeric = Annotated[Estimate | None, Field(exclude_if=lambda estimate: estimate is None)]


class Contribution(Value):
    """A protein's or a covariate's part in a result."""

    protein: str
    gene: str
    value: float  # log10, normalised
    # In log-odds of `contributions_towards` against the other classes, or in an estimate's unit.
    contribution: float


class Quality(Value):
    """A run against the reference. Anchors are the proteins that its runs nearly always have."""

    depth: int | None = None  # proteins quantified
    missing: float | None = None  # share of the feature list
    anchors: float | None = None  # share of them measured; without any, the next four are None
    shift: float | None = None  # median log10 difference: the loading
    distance: float | None = None  # from the nearest class; 1 is typical of the reference
    spread: float | None = None  # standard deviation, log10
    correlation: float | None = None
    contamination: dict[str, float] = Field(default_factory=dict)  # panel -> log10 of its share
    contaminated: tuple[str, ...] = ()  # the panels that are out of the reference's range


class Widening(Value):
    """Rows from outside the matching limits, taken to give a class enough of them."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    label: str = Field(validation_alias="class", serialization_alias="class")
    added: int
    beyond: tuple[str, ...]  # the columns whose limits they break


class Balance(Value):
    """One covariate in a cohort."""

    sample: float | str
    means: dict[str, float | None]  # by class; for a category, the share equal to the sample
    smd: float | None  # the widest gap between them, in standard deviations
    smd_unmatched: float | None


class CohortSummary(Value):
    """The reference rows that a refit learnt from."""

    size: int
    per_class: dict[str, int]
    hash: str  # identifies the rows within the model
    widened: tuple[Widening, ...] = ()
    balance: dict[str, Balance] = Field(default_factory=dict)
    missing_covariates: tuple[str, ...] = ()  # could not be matched on


class ProteinInCohort(Value):
    """In log10, normalised as the refit saw it."""

    sample: float | None  # None if it was not measured
    classes: dict[str, list[float]]  # minimum, quartiles and maximum


class Regrouped(Value):
    """Features that the sample's search put in other protein groups."""

    matched: dict[str, str] = Field(default_factory=dict)  # feature -> the group standing for it
    ambiguous: tuple[str, ...] = ()


class Scoring(Value):
    """The method's part of a result's provenance. A job that never ran has none of it."""

    proteins_used: tuple[str, ...] = ()
    proteins_missing: tuple[str, ...] = ()
    regrouped: Regrouped | None = None
    feature_list: str | None = None  # its hash
    recipe: RecipeSummary | None = None
    cross_fitted: bool = False  # by a pipeline fitted without the subject's fold
    prevalence: dict[str, float] | None = None
    cohort: CohortSummary | None = None
    notes: tuple[str, ...] = ()
    reselected: bool = False
    plausible: tuple[str, ...] = ()  # the conformal set
    contributions_towards: str | None = None
    failed: bool = False


class Outcome(Value):
    """A result, less its ids and the service's part of its provenance.

    A numeric task's has an `estimate` in place of `call` and `probabilities`. It is `called` if
    the interval's level was measured on runs like this one, by a model with evident skill.
    """

    status: Status
    call: str | None = None  # the likeliest class, also when uncertain; None for `no_call`
    probabilities: dict[str, float] | None = None  # None only for `no_call`
    estimate: IfNumeric = None  # also when uncertain
    reason: str | None = None  # why it is not `called`, for people
    reason_code: ReasonCode | None = None  # and for programs; results of format 1 have none
    standing: SiteStanding | None = None  # None for `no_call`, and under a model of format 1
    contributions: tuple[Contribution, ...] = ()  # the weightiest first
    quality: Quality = Field(default_factory=Quality)
    provenance: Scoring = Field(default_factory=Scoring)

    @property
    def answer(self) -> list[float] | None:
        """The probabilities, or the estimate and its interval's ends; None for `no_call`."""
        if found := self.estimate:
            return [found.value, found.low, found.high]
        return list(self.probabilities.values()) if self.probabilities else None


@dataclass(frozen=True)
class NoCall:
    """Why a sample cannot be scored."""

    code: ReasonCode
    reason: str

    def outcome(self, quality: Quality | None = None, scoring: Scoring | None = None) -> Outcome:
        return Outcome(
            status="no_call",
            reason=self.reason,
            reason_code=self.code,
            quality=quality or Quality(),
            provenance=scoring or Scoring(failed=self.code is ReasonCode.FAILED),
        )
