"""What a validation study finds: the types behind `evaluation.json` and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, WrapSerializer

from adaptms.domain.errors import InputError
from adaptms.domain.monitoring import Accuracy
from adaptms.domain.outcome import IfNumeric, Status
from adaptms.domain.task import Task
from adaptms.domain.types import Value
from adaptms.evaluation.cohort import Cohort
from adaptms.reports.exports import Bounded

# `uncertain` and `no_call` are left out; are errors; or count by the likeliest class, if any.
Counting = Literal["called", "strict", "likeliest"]


@dataclass(frozen=True)
class Plan:
    """How a study is run."""

    folds: int = 5
    repeats: int | None = None  # unset: 3, or 1 for a large reference
    site_column: str = "site"
    calibration_runs: int = 10  # labelled runs given to each held-out site; 0 for none
    shuffle_labels: bool = False
    quick: bool = False  # the task alone: no comparisons and no experiments
    seed: int = 0
    at_prevalence: float | None = None  # for predictive values; unset: the task's, or as tested

    def __post_init__(self) -> None:
        for name, least in (("folds", 2), ("repeats", 1), ("calibration_runs", 0), ("seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} must be at least {least}, not {value}")
        if self.at_prevalence is not None and not 0 < self.at_prevalence < 1:
            raise InputError(f"a prevalence is a share such as 0.05, not {self.at_prevalence:g}")

    def check(self, task: Task) -> None:
        if self.at_prevalence and len(task.classes) != 2:
            raise InputError(
                "--at-prevalence is for a task of two classes; give more than two their "
                "prevalences with --prevalence CLASS=P"
            )


class Prediction(Value):
    """What a study keeps of one outcome."""

    sample_id: str
    subject: str
    split: str = ""
    repeat: int = 0
    label: str | float  # a class, or a numeric task's number
    status: Status
    call: str | None
    probabilities: dict[str, float] | None
    reason: str | None
    features_used: int
    features_missing: int
    estimate: IfNumeric = None
    site: str | None = None
    sex: str | None = None
    age: float | None = None


class Measures(Accuracy):
    """Accuracy, with the share of each status."""

    called: float
    uncertain: float
    no_call: float
    accuracy_when_called: float | None

    @property
    def bounded_auc(self) -> Bounded | None:
        if self.auc is None or self.auc_low is None or self.auc_high is None:
            return None
        return Bounded(value=self.auc, low=self.auc_low, high=self.auc_high)


class Curves(Measures):
    """Also the axes of each class's curves against the rest; with two classes, of the cases."""

    roc: dict[str, list[list[float]]]
    calibration: dict[str, list[list[int | float]]]


class Calls(Value):
    """How many samples of one label, per repeat, were given each result."""

    called: dict[str, float]
    uncertain: float
    no_call: float


class Rates(Value):
    answered: float  # the share of results that count as positive or negative
    sensitivity: Bounded | None
    specificity: Bounded | None
    ppv: Bounded | None
    npv: Bounded | None


class NetBenefit(Value):
    threshold: float
    model: float
    everyone: float  # of acting on every subject


class Diagnostic(Value):
    """Of one class against the rest, by subject."""

    cases: int
    others: int
    prevalence: float
    prevalence_stated: bool  # or else it is the cases' share of the tested subjects
    rates: dict[Counting, Rates]
    net_benefit: list[NetBenefit]


class Group(Value):
    """Some of the tested subjects."""

    by: str  # "all", or a column
    name: str
    subjects: int
    runs: int
    per_class: dict[str, int]  # subjects
    called: float
    no_call: float
    # `auc`, `sensitivity` and `specificity`; or `spearman`, `mean_error`, `bias` and `coverage`.
    measures: dict[str, Bounded | None]
    width: float | None  # of a numeric task's median interval


class DesignResult(Value):
    """A numeric task has `groups`, `qualified` and `predictions` alone."""

    title: str
    description: str
    notes: list[str]
    pipelines: dict[str, Curves]  # the task's own first; the other fields are of that one
    splits: dict[str, Measures]
    calibrated: dict[str, Measures]
    calls: dict[str, Calls]
    diagnostic: dict[str, Diagnostic]  # by class
    groups: list[Group]  # everyone first
    qualified: list[Group]  # each held-out set after site calibration
    qualified_diagnostic: dict[str, Diagnostic]  # of those sets together
    predictions: list[Prediction]

    @property
    def own(self) -> Curves:
        return next(iter(self.pipelines.values()))


class BySubjects(Measures):
    subjects: int  # learnt from


class ByFeatures(Measures):
    top: int
    features_used: float  # by the median refit


class ByRemoved(Measures):
    removed: float  # the further share of each run's proteins


class GridCell(Measures):
    selector: str
    classifier: str


class Experiments(Value):
    learning_curve: dict[str, list[BySubjects]]  # by pipeline
    features: list[ByFeatures]
    missingness: dict[str, list[ByRemoved]]
    grid: list[GridCell]


class SampleCounts(Value):
    samples: int
    subjects: int
    left_out: int
    per_class: dict[str, int]
    cohort: Cohort


class Repeatability(Value):
    """The score is a numeric task's estimate, or else the log-odds against the first class."""

    of: str
    materials: int
    runs: int
    no_calls: int  # left out of what follows
    sd: Bounded | None  # of the score, within a material
    sd_between_subjects: float  # in the reference
    same_result: float | None  # of pairs of runs: the same call, or both uncertain
    opposite_calls: int | None  # materials
    protein_cv: float | None


class Place(Value):
    site: str
    label: str | None
    x: float
    y: float


class RunMap(Value):
    proteins: int
    explained: tuple[float, float]
    places: list[Place]


class ModelInUse(Value):
    id: str
    version: int
    current: bool  # built by today's method, and not by a release's before it


class TripodItem(Value):
    item: str
    topic: str
    where: str
    left: str  # what only the authors can add; empty if the item is answered in full


class Evaluation(Value):
    notice: str
    version: str
    # Without its discovery study, which names subjects who are not tested here.
    task: Annotated[Task, PlainSerializer(lambda t: t.model_dump(mode="json", exclude={"study"}))]
    plan: Plan
    reference: SampleCounts
    external: dict[str, SampleCounts]
    notes: list[str]
    main_design: str  # the one that the experiments use
    designs: dict[str, DesignResult]
    experiments: Annotated[
        Experiments | None,
        BeforeValidator(lambda x: x or None),
        WrapSerializer(lambda x, dump: dump(x) or {}),
    ] = None
    model: ModelInUse | None = None  # unless the study fitted its own
    failed_runs: dict[str, str] = Field(default_factory=dict)  # left out of the reference: why
    repeatability: list[Repeatability]
    run_map: RunMap | None
    methods: str = ""
    tripod: Sequence[TripodItem] = ()
