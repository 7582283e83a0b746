"""A refresh: learn a task's model from its reference."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np
import scipy.linalg  # noqa: F401 (a limit on threads reaches only the libraries that are loaded)

from adaptms.domain.errors import NotReadyError
from adaptms.domain.folds import FOLDS
from adaptms.domain.reference import Reference
from adaptms.domain.task import Task
from adaptms.domain.types import Ints, Metadata, Truth
from adaptms.method import held_out
from adaptms.method.calibration import Calibrator
from adaptms.method.classifiers import check_classifier
from adaptms.method.ensemble import Member
from adaptms.method.factors import Factors
from adaptms.method.imputation import Neighbours
from adaptms.method.levelled import Levelled
from adaptms.method.matching import matched_columns
from adaptms.method.model import Model
from adaptms.method.origins import origin_offsets
from adaptms.method.pipeline import Pipeline
from adaptms.method.profile import Profile, choose_anchors, shifts_from
from adaptms.method.proteins import Catalogue, members, merge_groups
from adaptms.method.ranks import Ranks, halves
from adaptms.method.robust import quantiles, spaced
from adaptms.method.selection import select_members
from adaptms.method.settings import recipes_of, settings_of
from adaptms.method.sites import SiteOffsets, corrected
from adaptms.method.table import Table

_STANDARD_COLUMNS = ("age", "sex", "site", "instrument")  # for what-if matching, and for origins
_POOL_CELLS = 20_000_000  # 80 MB of values to reselect from
_ANCHOR_ROWS = 1000
_AT_CHANCE = "out of fold, the model does no better than chance, so it makes no call"
_CONFOUNDED = (
    "no site has two classes, so the site cannot be told from the disease and none is qualified"
)
_NO_PROTEIN = "no protein is measured often enough in every class to compare"
_NO_SUBJECT = "a class has too few subjects of its own to cross-fit: add more"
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
    """Learn from the rows that have one of the task's labels. The same input gives the same model.

    `cross_fit` adds the pipelines that score the reference's own subjects. `offsets` has the site
    calibration, if any, of each row of `reference`, for a method that does not learn its own.
    """
    classes = [task.truth_of(metadata) for metadata in reference.metadata]
    kept = [row for row, index in enumerate(classes) if index is not None]
    labels = [index for index in classes if index is not None]
    if lacking := task.lacks(zip([reference.subjects[i] for i in kept], labels, strict=True)):
        raise NotReadyError(lacking)
    if len(kept) < len(classes):
        reference = reference.take(kept)
    reference = merge_groups(reference)
    if offsets is not None and not settings_of(task).learns_sites:
        reference = corrected(reference, [offsets[row] for row in kept])
    return fit_labelled(task, reference, np.array(labels), cross_fit=cross_fit)


def fit_labelled(task: Task, reference: Reference, labels: Truth, *, cross_fit: bool) -> Model:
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
    folds = table.folds(np.arange(len(labels)), seed=0)
    pipelines, cross_fitted = trainer.fit(folds, panel, cross_fit=cross_fit), None
    if cross_fit:
        cross_fitted = np.empty((len(labels), task.answer_size))
        for fold, pipeline in enumerate(pipelines[1:]):
            rows = np.flatnonzero(folds == fold)
            cross_fitted[rows] = held_out.answers(replace(pipeline), rows)
    table = table.storing(np.concatenate([pipeline.features for pipeline in pipelines]))
    notes = {
        f"panel proteins not in the reference: {', '.join(absent)}": absent,
        _STUDIED: studied,
        _AT_CHANCE: pipelines[0].at_chance,
        _CONFOUNDED: table.is_confounded(pipelines[0].rows),
    }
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
        cross_fitted=cross_fitted,
        notes=[note for note, applies in notes.items() if applies],
    )


@dataclass(frozen=True)
class _Trainer:
    task: Task
    table: Table
    panel: Ints | None
    neighbours: Neighbours | None

    def fit(self, folds: Ints, panel: Ints | None, *, cross_fit: bool) -> list[Pipeline]:
        """The pipeline of all rows and, if cross-fitted, one without each fold; each calibrated.

        A pipeline is calibrated on its own folds, each scored by a fit without that fold too. The
        fit without two folds so serves both of theirs. `panel` is for the first pipeline alone.
        """
        rows = np.arange(len(folds))
        if not (whole := self._learn(rows, panel)):
            raise NotReadyError(_NO_PROTEIN)
        outer: dict[tuple[int, ...], Pipeline] = {(): whole}
        scored: dict[tuple[int, ...], list[held_out.Fold]] = defaultdict(list)
        for left_out in chain(*(combinations(range(FOLDS), n) for n in range(1, 2 + cross_fit))):
            train = rows[~np.isin(folds, left_out)]
            fewest = self.table.count_subjects(train).min()
            pipeline = self._learn(train, self.panel) if fewest else None
            if cross_fit and len(left_out) == 1:
                if not pipeline:
                    raise NotReadyError(_NO_PROTEIN if fewest else _NO_SUBJECT)
                outer[left_out] = replace(pipeline)  # a copy, without the matrices of scoring
            for fold in left_out:
                if pipeline and fewest >= 2 and (folds == fold).any():
                    rest = tuple(other for other in left_out if other != fold)
                    test = rows[folds == fold]
                    scored[rest].append(held_out.score_fold(pipeline, test, outer[rest]))
        return [held_out.calibrated(pipeline, scored[key]) for key, pipeline in outer.items()]

    def _learn(self, rows: Ints, panel: Ints | None) -> Pipeline | None:
        """Site offsets, profile, factors and feature lists, from `rows` and nothing else."""
        task, table, settings = self.task, self.table, settings_of(self.task)
        recipes = recipes_of(task)
        some = table.values[spaced(rows, _ANCHOR_ROWS)]
        anchors = choose_anchors(some)
        # One value throughout was filled in. Normalised, it would be the loading, and no protein.
        varying = np.flatnonzero(np.fmin.reduce(some) != np.fmax.reduce(some))
        ranks = None
        if task.numeric and table.numbers is not None:
            ranks = Ranks.fit(table.numbers[rows], table.subject_shares(rows), task.numeric.bounds)
        reference = Levelled(table, rows, np.zeros(len(rows)), ranks=ranks)
        if settings.learns_sites and len(table.origins) > 1:
            values = reference.values(anchors)
            shifts = shifts_from(quantiles(np.ascontiguousarray(values.T), [0.5])[0], values)
            offsets = origin_offsets(replace(reference, shifts=shifts))
            reference = replace(reference, offsets=offsets)
        profile, factors = Profile.fit(reference, anchors), None
        if settings.normalises:
            values = reference.values(anchors)
            reference = replace(reference, shifts=shifts_from(profile.centre, values))
            standard = profile.standardise(values - reference.shifts[:, None])
            if any(recipe.adjusts for recipe in recipes):
                factors = Factors.fit(standard, reference.truth, table.weights(rows, overlap=True))
            reference = replace(reference, scores=factors.scores(standard) if factors else None)
        if panel is not None:
            chosen = [Member(recipe, panel, np.ones(len(panel))) for recipe in recipes]
        elif not (chosen := select_members(task, reference, varying, recipes)):
            return None
        return Pipeline(
            task=task,
            table=table,
            rows=rows,
            profile=profile,
            shifts=reference.shifts,
            members=chosen,
            imputed=self.neighbours.fill(rows, chosen[0].features) if self.neighbours else None,
            calibration=Calibrator.none(len(task.classes) or 1),
            factors=factors,
            scores=reference.scores,
            offsets=reference.offsets,
            ranks=ranks,
        )


def _table(task: Task, reference: Reference, labels: Truth) -> Table:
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
        labels=halves(labels) if task.numeric else labels,
        numbers=labels if task.numeric else None,
        classes=len(task.groups),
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
