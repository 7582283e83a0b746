"""What monitoring finds, as the ledger keeps it."""

from typing import Literal

from pydantic import Field

from adaptms.domain.types import Value

SwapCheck = Literal["reversed", "scrambled", "one_class", "contradicted"]
NumberCheck = Literal["reversed", "scrambled", "mis_scaled"]


class MetricComparison(Value):
    """One metric of two models, on samples that neither had learnt from."""

    current: float
    candidate: float
    loss: float
    standard_error: float
    p: float
    worse: bool


class SwapFinding(Value):
    """A batch of labels that failed a check."""

    batch: str  # in words
    check: SwapCheck | NumberCheck
    classes: tuple[str, str] | None = None  # a label, and the class that its samples look like
    p: float  # corrected for the number of batches tested
    novelty: float | None = None  # the batch effect, in standard deviations of a typical protein


class GateEvidence(Value):
    """It holds no sample ids, so it can be kept when a sample is erased. Empty without a gate."""

    samples: int | None = None
    new: int | None = None
    relabelled: int | None = None
    unchecked: int | None = None  # new or changed labels too few or too hard to check
    metrics: dict[str, MetricComparison] = Field(default_factory=dict)  # by name
    findings: tuple[SwapFinding, ...] = ()  # the strongest first
    level: float | None = None
    margin: float | None = None


class Suspect(Value):
    """A label to check: its score contradicts it, or it came in a batch that looks swapped."""

    label: str
    looks_like: str | None  # a class, or an estimate; None if only its batch speaks against it
    probability: float | None  # that the label is wrong, by its score alone; None without one
    batch: str | None = None  # in words


class Verdict(Value):
    """The gate's decision."""

    passed: bool
    reason: str  # for a lab manager
    evidence: GateEvidence = Field(default_factory=GateEvidence)
    suspects: dict[str, Suspect] = Field(default_factory=dict)  # by sample id, likeliest first


class Alert(Value):
    """Drift or confounding."""

    key: str  # the same for as long as it is the same news
    message: str


class UsualLevel(Value):
    """One contamination panel in a reference, in log10 of its share of a run's signal."""

    median: float | None  # None if it is hardly ever detected
    low: float | None  # None unless too little of it means something
    high: float
    detected: float  # share of runs


UsualLevels = dict[str, UsualLevel]  # by panel
