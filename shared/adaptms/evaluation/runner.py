"""Run pipelines over splits. The method is called exactly as the workers call it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from joblib import Parallel, delayed

from adaptms.domain.errors import NotReadyError
from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.rules.membership import lacks
from adaptms.domain.rules.selection import select
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.evaluation.conventional import XGBOOST, FixedPanel, forest_selection, make_estimator
from adaptms.evaluation.designs import Split
from adaptms.evaluation.results import prediction_of
from adaptms.evaluation.summary import Plan, Prediction
from adaptms.method.model import Model
from adaptms.method.proteins import merge_groups
from adaptms.method.scoring import score
from adaptms.method.sites import SiteOffsets
from adaptms.method.training import fit_model

Key = TypeVar("Key", bound=Hashable)
Scored = Iterable[tuple[Sample, Outcome]]
# Wraps a loop over splits, given what it is for: a progress bar fits here.
Track = Callable[[Sequence[Split], str], Iterable[Split]]


class Training:
    """What can be learnt from one split's training rows, each thing fitted once."""

    def __init__(self, task: Task, reference: Reference, seed: int) -> None:
        self.task, self.reference, self.seed = task, reference, seed
        self._models: dict[str, Model] = {}
        self._panels: dict[str, FixedPanel] = {}

    def model(self, **changes: Any) -> Model:
        """The task's model, or that of the task with some fields changed."""
        task = Task.model_validate(self.task.model_dump() | changes)
        if (key := task.model_dump_json()) not in self._models:
            self._models[key] = fit_model(task, self.reference, cross_fit=False)
        return self._models[key]

    def feature_list(self, **changes: Any) -> list[str]:
        """The proteins that the method picks for its own classifier."""
        features = self.model(classifier="linear", **changes).summary().features
        return [feature.protein for feature in features]

    def adaptive(
        self, samples: Sequence[Sample], offsets: SiteOffsets | None = None, **changes: Any
    ) -> Scored:
        """The method: a refit for each sample."""
        outcomes = score(samples, self.model(**changes), [offsets] * len(samples))
        return zip(samples, outcomes, strict=True)

    def fixed(self, samples: Sequence[Sample], name: str) -> Scored:
        """Without a refit: on the paper's feature list or, for XGBoost, a random forest's."""
        if name not in self._panels:
            listed = (
                self._forest_selection if name in XGBOOST else self.feature_list(method="paper")
            )
            estimator = make_estimator(name, self.seed)
            self._panels[name] = FixedPanel(self.task, self._merged, listed, estimator)
        return zip(samples, self._panels[name].score(samples), strict=True)

    @cached_property
    def _merged(self) -> Reference:
        return merge_groups(self.reference)

    @cached_property
    def _forest_selection(self) -> list[str]:
        return forest_selection(self.task, self._merged, self.seed)


Scorer = Callable[[Training, list[Sample]], Scored]


@dataclass(frozen=True, eq=False)
class Runner:
    """One task on one reference, to be split in many ways."""

    task: Task
    samples: list[Sample]
    genes: Mapping[str, str]  # a panel may name its proteins by gene
    plan: Plan
    jobs: int
    track: Track

    @property
    def seed(self) -> int:
        return self.plan.seed

    @cached_property
    def reference(self) -> Reference:
        return Reference.of(self.samples, self.genes)

    def learnt_from(self, rows: Iterable[int]) -> Reference:
        """Those of the rows that the hub would choose, if they are more than `max_reference`."""
        row_of = {self.samples[row]: row for row in rows}
        return self.reference.take([row_of[one] for one in select(self.task, list(row_of))])

    def lacks(self, split: Split) -> str | None:
        """What a split's training rows lack for a model."""
        return lacks(self.task, (self.samples[row] for row in split.train))

    def run(
        self,
        title: str,
        splits: Sequence[Split],
        pipelines: Mapping[Key, Scorer],
        jobs: int | None = None,
    ) -> dict[Key, list[Prediction]]:
        """Each pipeline's predictions. Splits run side by side, in `jobs` processes."""
        trainings = (Training(self.task, self.learnt_from(s.train), self.seed) for s in splits)
        done = Parallel(jobs or self.jobs, return_as="generator", pre_dispatch="n_jobs")(
            delayed(_test)(training, self.plan, split, pipelines, self.lacks(split))
            for training, split in zip(trainings, splits, strict=True)
        )
        parts = [part for _, part in zip(self.track(splits, title), done, strict=True)]
        return {key: [p for part in parts for p in part[key]] for key in pipelines}


def _test(
    training: Training,
    plan: Plan,
    split: Split,
    pipelines: Mapping[Key, Scorer],
    lacking: str | None,
) -> dict[Key, list[Prediction]]:
    """Where there can be no model, each sample is a `no_call`."""
    # Scoring keeps look-ups for as long as a measurement lives: copies end with the split.
    test = [replace(sample, measurement=replace(sample.measurement)) for sample in split.test]

    def scored(pipeline: Scorer) -> Scored:
        try:
            if lacking:
                raise NotReadyError(lacking)
            return pipeline(training, test)
        except NotReadyError as error:
            return [(s, Outcome(status="no_call", reason=f"no model: {error}")) for s in test]

    def prediction(sample: Sample, outcome: Outcome) -> Prediction:
        run = {"sample_id": sample.id, "subject": sample.subject}
        place = {"split": split.name, "repeat": split.repeat}
        return prediction_of(training.task, plan, sample.metadata, outcome, **run, **place)

    return {key: [prediction(*pair) for pair in scored(one)] for key, one in pipelines.items()}
