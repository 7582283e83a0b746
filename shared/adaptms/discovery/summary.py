"""What a study finds: the types behind `summary.json`, the tables and the report."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field

from adaptms.discovery.settings import Missing, Settings
from adaptms.domain.conditions import Condition
from adaptms.domain.types import Value
from adaptms.evaluation.cohort import Cohort

# None where the data cannot give it.
Number = Annotated[
    float | None, AfterValidator(lambda x: None if x is None or math.isnan(x) else x)
]


class Estimate(Value):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


class Interval(Value):
    """A metric over the folds that have it, with its 95% interval."""

    mean: float
    sd: float
    low: float
    high: float
    folds: int


Performance = dict[str, dict[str, Interval]]  # by model, then metric


class Comparison(Value):
    missing: Missing
    combat: bool
    smote: bool
    models: Performance


class Level(Value):
    """A feature's log10 level among one group's subjects."""

    n: int
    mean: Number
    sd: Number


class Dunn(Value):
    first: str
    second: str
    p: Number
    p_holm: Number


class Marker(Value):
    feature: str
    gene: str
    share: float  # of the folds that selected it
    share_lasso: float
    share_logistic_regression: float
    share_random_forest: float
    share_xgboost: float
    log2_fold_change: Number
    kruskal_h: Number
    p: Number
    q: Number
    groups: dict[str, Level]
    dunn: list[Dunn]


class EstablishedMarker(Marker):
    marker: str  # the user's name for it
    q_established: Number  # named in advance, so also adjusted among these alone


class Stability(Value):
    jaccard: float  # the mean overlap of two folds' lists
    nogueira: Number  # 1 if all lists are equal, 0 if random, None if every feature is always kept
    mean_features: float


class BatchPrediction(Value):
    """The balanced accuracy with which a held-out sample's batch is named, around ComBat."""

    chance: Number = None
    before: Number = None
    after: Number = None


class BatchEffect(Value):
    column: str | None
    combat: bool
    prediction: BatchPrediction | None


class Step(Value):
    """What a step of cleaning leaves."""

    step: str
    samples: int
    features: int
    missing: float


class Missingness(Value):
    batch: str
    samples: int
    features: int
    within: float  # the share missing of the features that this batch has
    across: float  # of all features


class Inputs(Value):
    samples: int
    measurements_sha256: str
    metadata_sha256: str


class Heading(Value):
    """What was asked, and of which samples."""

    notice: str
    settings: Settings
    where: dict[str, str | Condition]
    inputs: Inputs
    software: dict[str, str]


class Summary(Heading):
    """A study without strata, or one stratum."""

    folder: str = Field("", exclude_if=lambda folder: not folder)  # a stratum's, within the study's
    warnings: list[str]
    models: Performance
    panel: list[str]
    candidates: list[Marker]
    runners_up: list[Marker]
    established: list[EstablishedMarker]
    not_measured: list[str]
    stability: dict[str, Stability]  # of the ensemble and of each selector
    batch: BatchEffect
    comparison: list[Comparison]
    groups: dict[str, int]
    cohort: Cohort
    folds: int
    flow: list[Step]
    outliers: dict[str, str]  # sample id -> why it was left out
    constant: list[str]  # features that were left out
    missingness: list[Missingness]
    methods: str
    subjects: list[str]

    @property
    def strata(self) -> dict[str, "Summary"]:
        return {"": self}


class MarkerInStratum(Value):
    stratum: str
    feature: str
    gene: str
    share: float
    log2_fold_change: Number
    q: Number


class StratifiedSummary(Heading):
    warnings: list[str]
    models: dict[str, dict[str, Estimate]]  # the mean over the strata
    shared_candidates: list[str]
    candidates_by_stratum: list[MarkerInStratum]
    no_stratum: int  # samples left out for having none
    strata: dict[str, Summary]
