"""A question that is tried on the stored cohort, and what comes of it."""

from pydantic import ConfigDict, Field, ValidationError

from adaptms import NOTICE
from adaptms.domain.errors import InputError, explain
from adaptms.domain.expressions import read_classes, read_filters
from adaptms.domain.monitoring import Accuracy
from adaptms.domain.outcome import Outcome
from adaptms.domain.summary import Feature
from adaptms.domain.task import Task
from adaptms.domain.types import Json, Value


class Question(Value):
    """As it is typed."""

    model_config = ConfigDict(extra="forbid", defer_build=False)  # a request's body

    label: str
    classes: tuple[str, ...] = Field(
        default=(), max_length=50, description="Values of the label, or as `severe: grade>=6`."
    )
    where: tuple[str, ...] = Field(default=(), description="As `age>60` or `site in A,B`.")
    settings: Json = Field(default_factory=dict, description="A task's other fields.")
    sample: str | None = Field(default=None, description="A stored sample to answer it for.")

    def task(self, name: str = "trial") -> Task:
        """The task that asks it."""
        own = {"name": name, "label": self.label, "where": read_filters(self.where)}
        own |= read_classes(self.label, self.classes)._asdict()
        if twice := sorted(own.keys() & self.settings.keys()):
            raise InputError(f'"{twice[0]}" is no setting: it comes from the question itself')
        try:
            return Task.model_validate(self.settings | own)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class Count(Value):
    samples: int
    subjects: int


class TrialAccuracy(Accuracy):
    spearman_low: float | None = None  # 95% interval
    spearman_high: float | None = None


class Trial(Value):
    """What a task would give. Nothing of it is recorded."""

    task: Task
    reference: Count = Field(description="What was learnt from.")
    per_class: dict[str, Count]
    left_out: dict[str, str] = Field(description="Labelled samples that were not, and why.")
    accuracy: TrialAccuracy = Field(description="Held out, in folds by subject.")
    at_chance: bool
    features: tuple[Feature, ...] = Field(description="The most stable first.")
    warnings: list[str]
    sample_id: str | None
    answer: Outcome | None = Field(description="For that sample, without its subject's labels.")
    notice: str = NOTICE
