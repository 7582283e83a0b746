"""A task: one diagnostic question, how to answer it, and when to update the answer."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from adaptms.domain.conditions import Condition, in_words, meets, simplest
from adaptms.domain.expressions import Where, hint, read_filters
from adaptms.domain.names import category, fold, number
from adaptms.domain.types import Metadata

Column = Annotated[str, AfterValidator(fold), Field(min_length=1, max_length=200)]
Share = Annotated[float, Field(gt=0, lt=1)]
_Bound = Annotated[float | None, Field(allow_inf_nan=False)]

# A numeric task's reference is split at its median, so that folds and cohorts span its range.
HALVES = ("lower half", "upper half")
_LARGEST = 1e100  # a label's square must stay finite


class _Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, defer_build=True
    )


class Policy(_Frozen):
    """When a task is refreshed, and what follows. Changing it needs no new model."""

    every_seconds: float = Field(default=3600, gt=0)
    cron: str | None = None  # five fields, in UTC; replaces `every_seconds`
    # Unset: 2% of the reference, so that re-scoring everything stays linear in a growing store.
    min_new_labels: int | None = Field(default=None, ge=1)
    approval: Literal["automatic", "manual"] = "automatic"
    release: Literal["automatic", "manual", "second_person"] = "automatic"  # not the run's sender
    rescore: Literal["all", "unlabelled", "none"] = "all"


class After(_Frozen):
    """Run only on samples that another task has called this way."""

    task: str
    call: str


class Horizon(_Frozen):
    """Makes a two-class task prognostic: does the second class occur within `time`?"""

    column: Column  # time to the event or, without one, to the last follow-up
    time: float = Field(gt=0)


class Numeric(_Frozen):
    """Makes the label a number to estimate. One outside the bounds, such as 999, is no label."""

    unit: str = Field("", max_length=40)
    minimum: _Bound = None
    maximum: _Bound = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError("the minimum must be below the maximum")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.minimum, self.maximum
        return -_LARGEST if low is None else low, _LARGEST if high is None else high

    def read(self, text: str | None) -> float | None:
        """The number that a label counts as, if any."""
        value, (low, high) = number(text), self.bounds
        return value if value is not None and low <= value <= high else None


def _switched(value: object) -> object:
    return {} if value is True else None if value is False else value


def _as_typed(where: object) -> object:
    is_typed = isinstance(where, list) and all(isinstance(text, str) for text in where)
    return read_filters(cast(list[str], where)) if is_typed else where


_Wanted = Annotated[str | Condition, AfterValidator(simplest)]


class Task(_Frozen):
    """Everything that decides a model, apart from the reference."""

    name: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    label: Column
    classes: tuple[str, ...] = Field((), max_length=50)  # the control comes first
    numeric: Annotated[Numeric | None, BeforeValidator(_switched)] = None  # in place of classes
    class_values: dict[str, Condition] = {}  # for a class that is more than the value of its name
    # Hard filters, such as the biofluid. Also taken as a list of expressions.
    where: Annotated[dict[Column, _Wanted], BeforeValidator(_as_typed)] = {}
    after: After | None = None
    horizon: Horizon | None = None
    min_per_class: int = Field(default=5, ge=5)  # subjects
    max_reference: int = Field(default=2000, ge=20)  # samples that a model learns from

    method: Literal["auto", "paper"] = "auto"
    top: int | None = Field(default=None, ge=1)  # per subset; unset: 50 for `paper`, 100 for `auto`
    selector: Literal["ttest", "anova", "forest"] = "ttest"  # t-tests go pair by pair
    classifier: str = "linear"  # or "logistic", "forest", "xgboost", or a registered name
    panel: tuple[str, ...] = ()  # a given feature list, in place of selection
    study: dict[str, Any] | None = None  # the discovery study that the panel came from
    covariates: tuple[Column, ...] = ()  # clinical values used as features

    match: tuple[Column, ...] = ()  # the cohort is the nearest rows per class on these
    exact: tuple[Column, ...] = ()
    calipers: dict[Column, Annotated[float, Field(gt=0)]] = {}  # in the column's own unit
    cohort_size: int | None = Field(default=None, ge=1)  # rows per class; unset: the method's own
    cohort_floor: int | None = Field(default=None, ge=1)  # per class: matching widens below it
    reselect: bool = False  # choose features again within each matched cohort

    prevalence: dict[str, Share] | None = None  # class -> prior; unset: equal priors
    alpha: Share = 0.1  # how often a class may be missing from its own conformal set

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.numeric:
            for name in ("classes", "horizon", "prevalence", "method", "selector", "classifier"):
                if getattr(self, name) != Task.model_fields[name].default:
                    raise ValueError(f'"{name}" is for a task with classes, not a numeric one')
        elif len(self.classes) < 2:
            raise ValueError("classes: name at least 2, or make the task numeric")
        if len(self._index) < len(self.classes) or "" in self._index:
            raise ValueError("classes must be named, and differ by more than case and spaces")
        if unknown := [name for name in self.class_values if name not in self.classes]:
            raise ValueError(f'class_values names "{unknown[0]}", which is not a class')
        pairs = combinations(zip(self.classes, self.conditions, strict=True), 2)
        for (name, one), (other_name, other) in pairs if self.class_values else ():
            if both := one.and_also(other):
                raise ValueError(
                    f'"{name}" and "{other_name}" overlap where "{self.label}" is {both}: '
                    "leave that to one of them"
                )
        if self.horizon and len(self.classes) != 2:
            raise ValueError("a prognostic task has two classes: no event, then event")
        outcomes = {self.label, *([self.horizon.column] if self.horizon else [])}
        if leaked := outcomes & {*self.inputs, *self.filters}:
            raise ValueError(f'"{min(leaked)}" is the outcome: it cannot also be an input')
        if self.after and self.after.task == self.name:
            raise ValueError("a task cannot run after itself")
        if self.prevalence is not None:
            if unknown := [name for name in self.prevalence if category(name) not in self._index]:
                raise ValueError(f'prevalence names "{unknown[0]}", which is not a class')
            if min(self.priors) <= 0 or abs(sum(self.priors) - 1) > 1e-6:
                raise ValueError("the prevalences of all classes must add up to 1")
        return self

    @cached_property
    def _index(self) -> dict[str, int]:
        return {category(name): i for i, name in enumerate(self.classes)}

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """For each class, what its samples' label is."""
        return tuple(Condition.of(self.class_values.get(name, name)) for name in self.classes)

    @cached_property
    def filters(self) -> Where:
        """What a scored sample must meet. A range of the label narrows the reference alone."""
        narrows = isinstance(self.where.get(self.label), Condition)
        return {c: wanted for c, wanted in self.where.items() if not (narrows and c == self.label)}

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The metadata columns that matching and the classifier read from a scored sample."""
        return tuple(sorted({*self.covariates, *self.match, *self.exact, *self.calipers}))

    @property
    def groups(self) -> tuple[str, ...]:
        """What the reference's rows are counted, dealt and matched by."""
        return HALVES if self.numeric else self.classes

    @property
    def answer_size(self) -> int:
        """The length of `Outcome.answer`."""
        return 3 if self.numeric else len(self.classes)

    @property
    def most_rows(self) -> int:
        """`max_reference`, unless that leaves too little room for `min_per_class`."""
        return max(self.max_reference, 2 * len(self.groups) * self.min_per_class)

    @property
    def studied(self) -> list[str]:
        """The subjects whose labels chose the panel: by name or, once stored, by pseudonym."""
        study = self.study or {}
        return [*study.get("subjects", ()), *study.get("subject_pseudonyms", ())]

    @cached_property
    def priors(self) -> tuple[float, ...]:
        """One per class. Classes without a stated prevalence share what is left."""
        stated = {self._index[category(k)]: v for k, v in (self.prevalence or {}).items()}
        rest = (1 - sum(stated.values())) / max(len(self.classes) - len(stated), 1)
        return tuple(stated.get(i, rest) for i in range(len(self.classes)))

    def excludes(self, metadata: Metadata) -> str | None:
        """Why the task is not for this sample. A filter column that is unknown is no reason."""
        for column, wanted in self.filters.items():
            if column in metadata and not meets(metadata[column], wanted):
                return f'the task is for {column} {in_words(wanted)}, not "{metadata[column]}"'
        return None

    def admits(self, metadata: Metadata) -> bool:
        """Whether a sample is known to meet every filter, as one in the reference must."""
        return all(meets(metadata.get(column), wanted) for column, wanted in self.where.items())

    def class_named(self, label: str) -> int | None:
        """The class that a value of the label belongs to."""
        if not self.class_values:
            return self._index.get(category(label))
        return next((i for i, own in enumerate(self.conditions) if meets(label, own)), None)

    def class_of(self, metadata: Metadata) -> int | None:
        """The class that a sample counts as in the reference, or None if it is not in it.

        All members of a numeric task's are in class 0: `truth_of` tells them apart.
        """
        if self.where and not self.admits(metadata):
            return None
        if self.numeric:
            return None if self.numeric.read(metadata.get(self.label)) is None else 0
        index = self.class_named(metadata.get(self.label, ""))
        if index is None or self.horizon is None:
            return index
        time = number(metadata.get(self.horizon.column))
        if time is None:
            return None
        if index == 1 and time <= self.horizon.time:
            return 1
        # Someone lost to follow-up before the horizon is neither a case nor a control.
        return 0 if time >= self.horizon.time else None

    def is_label(self, text: str) -> bool:
        """Whether a value of the label's column is one that the task can learn."""
        return (self.numeric.read(text) if self.numeric else self.class_named(text)) is not None

    def truth_of(self, metadata: Metadata) -> float | None:
        """What a model learns as a sample's label: its class, or its number."""
        index = self.class_of(metadata)
        return self.numeric.read(metadata[self.label]) if self.numeric and index == 0 else index

    def lacks(self, members: Iterable[tuple[str, float]]) -> str | None:
        """What a reference of (subject, truth) pairs lacks for a model; None if it is ready."""
        if self.numeric:
            return self._lacks_numbers(set(members))
        counts = Counter(index for _, index in set(members))
        short = [
            f'"{name}" has {counts[i]}'
            for i, name in enumerate(self.classes)
            if counts[i] < self.min_per_class
        ]
        if not short:
            return None
        empty = (name for i, name in enumerate(self.classes) if not counts[i])
        hints = [hint(self.label, self.class_values.get(name, name)) for name in empty]
        hints += [hint(*each) for each in self.where.items() if not counts]
        return (
            f"needs {self.min_per_class} measured subjects per class of "
            f'"{self.label}": {", ".join(short)}{next(filter(None, hints), "")}'
        )

    def _lacks_numbers(self, members: set[tuple[str, float]]) -> str | None:
        subjects, needed = len({subject for subject, _ in members}), 2 * self.min_per_class
        if subjects < needed:
            return (
                f'needs {needed} measured subjects with a number in "{self.label}": has {subjects}'
            )
        [(usual, _)] = Counter(value for _, value in members).most_common(1)
        if (others := len({s for s, value in members if value != usual})) < self.min_per_class:
            return (
                f'needs {self.min_per_class} measured subjects whose "{self.label}" is not '
                f"{usual:g}: has {others}"
            )
        return None
