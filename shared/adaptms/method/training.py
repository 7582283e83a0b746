"""A refresh: learn a task's model from its reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptms.domain.errors import NotReadyError
from adaptms.domain.folds import FOLDS
from adaptms.domain.reference import Reference
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Mask, Metadata
from adaptms.method.calibration import Calibrator
from adaptms.method.classifiers import check_classifier
from adaptms.method.imputation import Neighbours
from adaptms.method.matching import matched_columns
from adaptms.method.model import Model
from adaptms.method.pipeline import Pipeline
from adaptms.method.profile import Profile, choose_anchors, shifts_from
from adaptms.method.proteins import Catalogue, members, merge_groups
from adaptms.method.recipe import Recipe
from adaptms.method.robust import spaced
from adaptms.method.selection import Ranking, rank_proteins
from adaptms.method.settings import settings_of
from adaptms.method.sites import SiteOffsets, corrected
from adaptms.method.table import Table
from adaptms.method.tuning import Split, candidates, choose_recipe

_STANDARD_COLUMNS = ("age", "sex", "site")  # kept for what-if matching and for folds by site
_POOL_CELLS = 20_000_000  # 80 MB of values to reselect from
_TESTED_PER_CLASS = 400  # rows over all inner folds: enough to choose a recipe and calibrate it
_ANCHOR_ROWS = 1000
_STUDIED = (
    "the panel was chosen with the reference's labels: its members are scored, and the model is "
    "calibrated and measured, with features selected again without them"
)


def fit_model(
    task: Task,
    reference: Reference,
    *,
    cross_fit: bool = True,
    offsets: Sequence[SiteOffsets | None] | None = None,
) -> Model:
    """Learn from the rows that have one of the task's classes. The same input gives the same model.

    `cross_fit` adds the pipelines that score the reference's own subjects. `offsets` has the site
    calibration, if any, of each row of `reference`.
    """
    classes = [task.class_of(metadata) for metadata in reference.metadata]
    kept = [row for row, index in enumerate(classes) if index is not None]
    labels = [index for index in classes if index is not None]
    if lacking := task.lacks(zip([reference.subjects[i] for i in kept], labels, strict=True)):
        raise NotReadyError(lacking)
    if len(kept) < len(classes):
        reference = reference.take(kept)
    reference = merge_groups(reference)
    if offsets is not None:
        reference = corrected(reference, [offsets[row] for row in kept])
    return fit_labelled(task, reference, np.array(labels), cross_fit=cross_fit)


def fit_labelled(task: Task, reference: Reference, labels: Ints, *, cross_fit: bool) -> Model:
    """As `fit_model`, for merged proteins and rows that all have a class, however few."""
    check_classifier(task.classifier)
    if not reference.proteins:
        raise NotReadyError("the labelled samples have no measured protein")
    panel, absent = _find_panel(task, reference)
    table = _table(task, reference, labels)
    # A panel that these subjects' labels chose may not score them, nor be calibrated on them.
    studied = not set(reference.subjects).isdisjoint(task.studied)
    neighbours = Neighbours(table) if settings_of(task).imputes else None
    trainer = _Trainer(task, table, None if studied else panel, neighbours)
    rows = np.arange(len(labels))
    folds = table.folds(rows, seed=0)
    pipelines, held_out = [trainer.fit(rows, panel)], None
    if cross_fit:
        held_out = np.empty((len(rows), table.classes))
        for fold in range(FOLDS):
            pipeline = trainer.fit(rows[folds != fold])
            held_out[folds == fold] = _probabilities(pipeline, rows[folds == fold])
            pipelines.append(replace(pipeline))  # a copy, without the matrices built for scoring
    table = table.storing(np.concatenate([pipeline.features for pipeline in pipelines]))
    notes = [f"panel proteins not in the reference: {', '.join(absent)}"] if absent else []
    return Model(
        task=task,
        quantity=reference.quantity,
        sample_ids=list(reference.sample_ids),
        subjects=list(reference.subjects),
        proteins=list(reference.proteins),
        genes=list(reference.genes),
        table=table,
        folds=folds,
        pipelines=[replace(pipeline, table=table) for pipeline in pipelines],
        cross_fitted=held_out,
        notes=[*notes, _STUDIED] if studied else notes,
    )


@dataclass(frozen=True)
class _Trainer:
    task: Task
    table: Table
    panel: Ints | None
    neighbours: Neighbours | None

    def fit(self, rows: Ints, panel: Ints | None = None) -> Pipeline:
        """Profile, feature list, recipe and calibration, from `rows` and nothing else.

        A `panel` given here is the final feature list, and has no part in the inner folds.
        """
        task, table = self.task, self.table
        if table.count_subjects(rows).min() == 0:
            raise NotReadyError("a class has too few subjects of its own to cross-fit: add more")
        anchors = choose_anchors(table.values[spaced(rows, _ANCHOR_ROWS)])
        profile = Profile.fit(table, rows, anchors)
        shifts = np.zeros(len(table.labels))
        if settings_of(task).normalises:
            shifts[rows] = shifts_from(profile.centre, table.take(rows, anchors))

        recipes, tests = candidates(task), self._inner_folds(rows)
        parts = [np.arange(len(rows)), *(np.flatnonzero(~test) for test in tests)]
        ranking, *inner = self._rank(rows, shifts[rows], parts, recipes[0].top)
        ranking = ranking if panel is None else _given(panel)
        if not len(ranking.best(1)[0]):
            raise NotReadyError("no protein is measured often enough in every class to compare")
        splits = [
            Split(rows[~test], self._some(rows[test], _TESTED_PER_CLASS // len(tests)), own)
            for test, own in zip(tests, inner, strict=True)
            if len(own.best(1)[0])
        ]
        if splits and table.count_subjects(np.concatenate([s.test for s in splits])).min() == 0:
            splits = []
        recipe = choose_recipe(recipes, table, shifts, splits)
        pipeline = self._assemble(rows, profile, shifts, recipe, ranking)
        return self._calibrated(pipeline, shifts, splits) if splits else pipeline

    def _inner_folds(self, rows: Ints) -> list[Mask]:
        """Whole sites where there are several, so that a recipe is judged on how it travels."""
        by_site = settings_of(self.task).holds_out_sites and "site" not in self.task.inputs
        if by_site and (tests := self.table.held_out_sites(rows)):
            return tests
        tests = list(self.table.folds(rows, seed=3) == np.c_[:FOLDS])
        return [t for t in tests if t.any() and self.table.count_subjects(rows[~t]).min() >= 2]

    def _some(self, rows: Ints, per_class: int) -> Ints:
        labels = self.table.labels[rows]
        classes = range(self.table.classes)
        return np.concatenate([spaced(rows[labels == k], per_class) for k in classes])

    def _rank(self, rows: Ints, shifts: Floats, parts: Sequence[Ints], top: int) -> list[Ranking]:
        if self.panel is not None:
            return [_given(self.panel)] * len(parts)
        proteins = np.arange(len(self.table.column))
        return rank_proteins(self.task, self.table, rows, shifts, proteins, parts, top)

    def _assemble(
        self, rows: Ints, profile: Profile, shifts: Floats, recipe: Recipe, ranking: Ranking
    ) -> Pipeline:
        features, stability = ranking.best(recipe.top)
        return Pipeline(
            task=self.task,
            table=self.table,
            rows=rows,
            profile=profile,
            shifts=shifts[rows],
            recipe=recipe,
            features=features,
            stability=stability,
            imputed=self.neighbours.fill(rows, features) if self.neighbours else None,
            calibration=Calibrator.none(self.table.classes),
        )

    def _calibrated(self, pipeline: Pipeline, shifts: Floats, splits: list[Split]) -> Pipeline:
        """Score each inner fold as new samples would be, and calibrate on that."""
        task, table = self.task, self.table
        matches = pipeline.matcher.is_active and task.classifier == "logistic"
        logits: dict[bool, list[Floats]] = {False: [], True: []} if matches else {False: []}
        for split in splits:
            profile = Profile.fit(table, split.train, pipeline.profile.anchors)
            inner = self._assemble(split.train, profile, shifts, pipeline.recipe, split.ranking)
            for matched, collected in logits.items():
                collected.append(inner.held_out_logits(split.test, matched=matched)[0])
        rows = np.concatenate([split.test for split in splits])
        whole, *others = (
            Calibrator.fit(
                table, rows, np.vstack(own), task.alpha, rescale=pipeline.settings.rescales
            )
            for own in logits.values()
        )
        return replace(pipeline, calibration=whole, matched_calibration=next(iter(others), None))


def _given(panel: Ints) -> Ranking:
    return Ranking(panel, np.zeros((1, len(panel)), dtype=int))


def _probabilities(pipeline: Pipeline, rows: Ints) -> Floats:
    pairs = zip(*pipeline.held_out_logits(rows, matched=True), strict=True)
    own = [pipeline.calibration_for(cohort).probabilities(logits) for logits, cohort in pairs]
    return np.reshape(own, (len(rows), pipeline.table.classes))


def _table(task: Task, reference: Reference, labels: Ints) -> Table:
    present = [c for c in _STANDARD_COLUMNS if any(c in row for row in reference.metadata)]
    outcomes = {task.label, *([task.horizon.column] if task.horizon else [])}
    inputs = sorted({*task.inputs, *present} - outcomes)
    metadata: list[Metadata] = [
        {column: row[column] for column in inputs if column in row} for row in reference.metadata
    ]
    number = {subject: i for i, subject in enumerate(dict.fromkeys(reference.subjects))}
    values = np.ascontiguousarray(reference.values, dtype=np.float32)
    pool = np.arange(0)
    if task.reselect and not task.panel:
        most_complete = np.argsort(np.isnan(values).sum(axis=0), kind="stable")
        pool = np.sort(most_complete[: _POOL_CELLS // len(values)])
    return Table(
        values=values,
        column=np.arange(values.shape[1]),
        pool=pool,
        labels=labels,
        classes=len(task.classes),
        subjects=np.array([number[subject] for subject in reference.subjects]),
        metadata=metadata,
        inputs=inputs,
        confounders=matched_columns(task),
    )


def _find_panel(task: Task, reference: Reference) -> tuple[Ints | None, list[str]]:
    """The panel's proteins, by group, accession or gene, and the names that match none."""
    if not task.panel:
        return None, []
    catalogue = Catalogue(reference.proteins)
    found, absent = set(), []
    for name in task.panel:
        if protein := catalogue.resolve(name):
            found.add(catalogue.column[protein])
        elif len(same := [i for i, g in enumerate(reference.genes) if name in members(g)]) == 1:
            found.add(same[0])
        else:
            absent.append(name)
    if not found:
        raise NotReadyError(f'no protein of the panel, such as "{absent[0]}", is in the reference')
    return np.array(sorted(found)), absent
