"""A model: one immutable version of a task, with all that a worker needs to score against it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from adaptms.domain.errors import InputError
from adaptms.domain.outcome import NoCall, ReasonCode
from adaptms.domain.sample import Sample
from adaptms.domain.summary import Feature, Metrics, ModelSummary
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Json
from adaptms.method import archive, metrics
from adaptms.method.calibration import Calibrator
from adaptms.method.ensemble import Member
from adaptms.method.factors import Factors
from adaptms.method.matching import MATCHING_FIELDS
from adaptms.method.pipeline import Pipeline
from adaptms.method.profile import Profile
from adaptms.method.proteins import Catalogue
from adaptms.method.ranks import Ranks
from adaptms.method.recipe import Recipe
from adaptms.method.ruler import Ruler
from adaptms.method.site_effects import SiteEffect, Yardstick
from adaptms.method.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `training.fit_model`."""

    task: Task
    quantity: str
    sample_ids: list[str]
    subjects: list[str]
    proteins: list[str]  # all of the reference's: a group is ambiguous if it overlaps two
    genes: list[str]
    table: Table
    folds: Ints
    pipelines: list[Pipeline]  # from all rows, then one without each fold
    cross_fitted: Floats | None
    notes: list[str]

    @cached_property
    def id(self) -> str:
        return archive.digest(*self._flatten())

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.proteins)

    @cached_property
    def priors(self) -> Floats:
        """The stated prevalence, or else equal priors. A plain fit on all rows keeps their own."""
        task, pipeline = self.task, self.pipelines[0]
        if pipeline.settings.balanced or task.prevalence or pipeline.matcher.is_active:
            return np.array(task.priors)
        return np.bincount(self.table.labels) / len(self.sample_ids)

    @cached_property
    def proteins_read(self) -> Ints:
        """All that scoring reads of a run: anchors, and the proteins whose values are kept."""
        anchors = np.concatenate([pipeline.profile.anchors for pipeline in self.pipelines])
        return np.union1d(anchors, np.flatnonzero(self.table.column >= 0))

    @property
    def at_chance(self) -> bool:
        return self.pipelines[0].at_chance

    def pipeline_for(self, sample: Sample) -> Pipeline | NoCall:
        """The pipeline that never saw the sample's subject, or why there is none."""
        by_id, by_subject = self._folds
        folds = {by_id.get(own) for own in (sample.id, *sample.relatives)}
        folds.add(by_subject.get(sample.subject))
        match [fold for fold in folds if fold is not None]:
            case []:
                return self.pipelines[0]
            case _ if self.cross_fitted is None:
                return NoCall(
                    ReasonCode.OWN_LABEL,
                    "the subject is in the reference, and the model was not cross-fitted",
                )
            case [fold]:
                return self.pipelines[1 + fold]
            case _:
                return NoCall(
                    ReasonCode.OWN_LABEL,
                    "the model knows this subject's samples as different subjects, so its own "
                    "label would inform the score; the next refresh mends that",
                )

    def held_out(self) -> Floats:
        """Each row's `Outcome.answer`, at equal priors, never having been seen."""
        if self.cross_fitted is None:
            raise InputError("the model has no held-out scores: fit it with cross_fit=True")
        return self.cross_fitted.copy()

    def summary(self) -> ModelSummary:
        pipeline, counts = self.pipelines[0], np.bincount(self.table.labels).tolist()
        stability = pipeline.stability
        order = np.argsort(-stability, kind="stable")
        features = zip(pipeline.features[order], stability[order].tolist(), strict=True)
        return ModelSummary(
            feature_list=pipeline.version(self.proteins),
            features=tuple(
                Feature(protein=self.proteins[i], gene=self.genes[i], stability=stability)
                for i, stability in features
            ),
            recipe=pipeline.recipe_summary,
            samples=len(self.sample_ids),
            subjects=len(set(self.subjects)),
            per_class=dict(zip(self.task.groups, counts, strict=True)),
            metrics=_metrics(self.table, self.cross_fitted),
            quantity=self.quantity,
            columns=tuple(self.table.inputs),
            notes=tuple(self.notes),
            at_chance=self.at_chance,
            sites=tuple(map(SiteEffect.standing, pipeline.effects, self.table.origins)),
        )

    def with_matching(self, **changes: Any) -> "Model":
        """A what-if with other matching settings and the same feature list and recipe."""
        if unknown := sorted(changes.keys() - set(MATCHING_FIELDS)):
            allowed = ", ".join(MATCHING_FIELDS)
            raise InputError(f'"{unknown[0]}" needs a refresh; a what-if can change {allowed}')
        try:
            task = Task(**self.task.model_dump() | changes)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "matching"
            raise InputError(f"{where}: {first['msg']}") from error
        if absent := [column for column in task.inputs if column not in self.table.inputs]:
            available = ", ".join(f'"{column}"' for column in self.table.inputs) or "none"
            raise InputError(f'the model has no column "{absent[0]}"; available: {available}')
        if task.model_dump() == self.task.model_dump():
            return self
        pipelines = [replace(p, task=task, matched_calibration=None) for p in self.pipelines]
        note = "a what-if: probabilities are calibrated for the whole reference, not this cohort"
        return replace(self, task=task, pipelines=pipelines, notes=[*self.notes, note])

    def __reduce__(self) -> tuple[Any, ...]:
        """scikit-learn copies and pickles estimators, and the caches in a model cannot be."""
        return Model.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return self.__dict__.get("_format_1") or archive.pack(*self._flatten())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        version, digest, head = archive.unpack(data)
        task, table = Task.model_validate_json(head["task"]), Table(**head["table"])
        pipelines = [_pipeline(task, table, saved) for saved in head["pipelines"]]
        head.update(task=task, table=table, pipelines=pipelines)
        model = cls(**head)
        # The id is that of what was stored, whatever fields later releases have added.
        model.__dict__.update(id=digest, _format_1=data if version == 1 else None)
        return model

    def _flatten(self) -> tuple[Json, archive.Arrays]:
        arrays: archive.Arrays = {}
        head = archive.flatten(self, arrays, skip=("task", "pipelines"))
        head["task"] = self.task.model_dump_json(exclude_defaults=True)
        head["pipelines"] = [archive.flatten(p, arrays, ("task", "table")) for p in self.pipelines]
        return head, arrays

    @cached_property
    def _folds(self) -> tuple[dict[str, int], dict[str, int]]:
        folds = self.folds.tolist()
        by_id = dict(zip(self.sample_ids, folds, strict=True))
        return by_id, dict(zip(self.subjects, folds, strict=True))


def _pipeline(task: Task, table: Table, saved: Json) -> Pipeline:
    if "members" not in saved:  # format 1: an average of one
        saved["members"] = [{name: saved.pop(name) for name in ("recipe", "features", "stability")}]
    saved["members"] = [
        Member(**own | {"recipe": Recipe(**own["recipe"])}) for own in saved["members"]
    ]
    saved["effects"] = [SiteEffect(**own) for own in saved.get("effects", ())]
    parts = {
        "profile": Profile,
        "calibration": Calibrator,
        "matched_calibration": Calibrator,
        "factors": Factors,
        "yardstick": Ruler if task.numeric else Yardstick,
        "ranks": Ranks,
    }
    built = {name: part(**saved[name]) for name, part in parts.items() if saved.get(name)}
    return Pipeline(task, table, **saved | built)


def _metrics(table: Table, probabilities: Floats | None) -> Metrics:
    if probabilities is None:
        return Metrics()
    if table.numbers is not None:
        return Metrics.extending(metrics.estimate_accuracy(table.numbers, probabilities))
    labels = table.labels
    return Metrics(
        auc=metrics.auc(labels, probabilities),
        brier=metrics.balanced_brier(labels, probabilities),
        balanced_accuracy=metrics.balanced_accuracy(labels, probabilities),
    )
