"""How a task is doing, as monitoring answers. A figure that the data cannot give is None."""

from typing import Literal

from adaptms.domain.evidence import Alert
from adaptms.domain.summary import EstimateAccuracy, Feature
from adaptms.domain.types import Value


class Accuracy(EstimateAccuracy):
    """A task has either the figures of estimates, or these of classes."""

    n: int  # results with both a label and an answer
    auc: float | None = None
    auc_low: float | None = None  # 95% interval
    auc_high: float | None = None
    brier: float | None = None
    balanced_accuracy: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None


class LiveFigures(Accuracy):
    results: int
    no_call: int
    per_class: dict[str, int]
    called: float | None  # share of `n`
    called_accuracy: float | None  # of estimates: the share whose interval holds the label


class ModelFigures(LiveFigures):
    model_id: str
    since: str


class SiteFigures(LiveFigures):
    site: str


class CurvePoint(Accuracy):
    """Over a window of labelled results, which ends at the `labelled`th."""

    at: str
    model_id: str
    labelled: int


class RocCurve(Value):
    false_positive: list[float]
    true_positive: list[float]


class ReliabilityCurve(Value):
    """One entry per bin of predicted probability that holds samples."""

    predicted: list[float]
    observed: list[float]
    counts: list[int]


class LiveAccuracy(Value):
    """Of results that were issued before their labels came."""

    overall: LiveFigures
    models: list[ModelFigures]
    sites: list[SiteFigures]
    roc: dict[str, RocCurve]  # by class, against the rest
    calibration: dict[str, ReliabilityCurve]
    curve: list[CurvePoint]
    estimates: tuple[tuple[float, float], ...] = ()  # (label, estimate) of the latest, if numeric


class RunMeans(Value):
    runs: int
    scores: list[int]  # a histogram in tenths of the probability of not being a control
    depth: float | None
    missing: float | None
    shift: float | None
    score: float | None  # share of results that do not lean to control, or are above their baseline


class RunGroup(Value):
    """The runs of one site or instrument, beside those of the reference."""

    by: str  # the column
    name: str
    runs: int
    last: str
    verdict: Literal["too_few", "steady", "alert"]
    alerts: list[str]  # their keys
    recent: RunMeans
    earlier: RunMeans
    reference: RunMeans  # its own there, if it has enough, or else all

    @property
    def words(self) -> str:
        """The verdict, for people."""
        return {"too_few": "too few to tell", "steady": "none found"}.get(self.verdict, "alert")


class Drift(Value):
    groups: list[RunGroup]
    alerts: list[Alert]


class KeptFeature(Feature):
    stability_before: float


class FeatureChanges(Value):
    added: list[Feature]
    removed: list[Feature]
    kept: list[KeptFeature]
    overlap: float | None  # Jaccard
    stable_overlap: float | None


class SettingChange(Value):
    before: str | int | float | None
    after: str | int | float | None


class FigureChange(Value):
    before: int | float | None
    after: int | float | None
    change: int | float | None


class VersionComparison(Value):
    features: FeatureChanges
    recipe: dict[str, SettingChange]  # those that differ
    metrics: dict[str, FigureChange]
    samples: FigureChange
    per_class: dict[str, FigureChange]
