"""What a validation study finds: the types behind `evaluation.json` and the report."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer, WrapSerializer

from adaptms.domain.errors import InputError
from adaptms.domain.monitoring import Accuracy
from adaptms.domain.outcome import Status
from adaptms.domain.task import Task
from adaptms.domain.types import Value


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

    def __post_init__(self) -> None:
        for name, least in (("folds", 2), ("repeats", 1), ("calibration_runs", 0), ("seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} must be at least {least}, not {value}")


class Prediction(Value):
    """What a study keeps of one outcome."""

    sample_id: str
    subject: str
    split: str
    repeat: int
    label: str
    status: Status
    call: str | None
    probabilities: dict[str, float] | None
    reason: str | None
    features_used: int
    features_missing: int


class Measures(Accuracy):
    """Accuracy, with the share of each status."""

    called: float
    uncertain: float
    no_call: float
    accuracy_when_called: float | None


class Curves(Measures):
    """Also the axes of each class's curves against the rest; with two classes, of the cases."""

    roc: dict[str, list[list[float]]]
    calibration: dict[str, list[list[int | float]]]


class Calls(Value):
    """How many samples of one label, per repeat, were given each result."""

    called: dict[str, float]
    uncertain: float
    no_call: float


class DesignResult(Value):
    title: str
    description: str
    notes: list[str]
    pipelines: dict[str, Curves]  # the task's own first; the other fields are of that one
    splits: dict[str, Measures]
    calibrated: dict[str, Measures]
    calls: dict[str, Calls]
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
    experiments: Annotated[Experiments | None, WrapSerializer(lambda x, dump: dump(x) or {})]
