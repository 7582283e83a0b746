"""Labels that go with how samples were run, so that a model may learn the one for the other."""

from collections.abc import Sequence

import numpy as np

from adaptms.domain.evidence import Alert
from adaptms.domain.names import category
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.method.ranks import halves
from adaptms.monitoring.grouping import TECHNICAL, codes

_LEVEL = 5e-4  # per look: a growing reference is looked at again and again
_EXPLAINED = 0.25  # Cramér's V, squared: the column tells a quarter of what there is to the label
_PURE, _MIXED = 0.9, 0.7  # a class's share of one value, and at most its share of the others


def confounding(task: Task, metadata: Sequence[Metadata]) -> list[Alert]:
    """An alert for each technical column that gives the label away, wholly or at one value."""
    labelled = [(about, c) for about in metadata if (c := task.truth_of(about)) is not None]
    classes = np.array([c for _, c in labelled])
    if task.numeric:
        if len(set(classes)) < 2:
            return []
        classes = halves(classes)
    subjects = codes(about.get("subject", row) for row, (about, _) in enumerate(labelled))
    alerts = []
    stated = set[str]().union(*metadata)
    for column in (*TECHNICAL, "channel"):
        if column not in stated or column == task.label:
            continue
        spelt = [about.get(column, "") for about, _ in labelled]
        rows = np.flatnonzero(list(map(bool, spelt)))
        if not len(rows):
            continue
        values = codes(map(category, filter(None, spelt)))
        table = _table(values, classes[rows], subjects[rows], len(task.groups))
        if len(table) < 2 or np.count_nonzero(table.sum(0)) < 2:
            continue
        if cell := _giveaway(table):
            value, label = cell
            name = spelt[rows[np.argmax(values == value)]].strip()
            alerts.append(
                Alert(
                    key=f"confounded:{column}",
                    message=f'The label "{task.label}" is confounded with {column}: in {column} '
                    f'"{name}", {table[cell]:.0f} of {table[value].sum():.0f} subjects are '
                    f'"{task.groups[label]}". The model may learn the {column} in place of the '
                    "disease; spread the classes evenly.",
                )
            )
    return alerts


def _table(values: Ints, classes: Ints, subjects: Ints, width: int) -> Floats:
    """(values, classes) -> subjects: repeat runs in one cell count once."""
    size = int(values.max() + 1) * width
    cells = np.unique(subjects * size + values * width + classes) % size
    return np.bincount(cells, minlength=size).reshape(-1, width).astype(float)


def _giveaway(table: Floats) -> tuple[int, int] | None:
    """The most telling cell of a (values, classes) table, if the two are confounded."""
    total, sizes, counts = table.sum(), table.sum(1, keepdims=True), table.sum(0)
    expected = sizes * counts / total
    residuals = (table - expected) / np.sqrt(np.maximum(expected, 1e-9))
    chi, shape = (residuals**2).sum(), (len(table) - 1, np.count_nonzero(counts) - 1)
    degrees = shape[0] * shape[1]
    # Less its degrees of freedom, or many small batches would seem to explain the label by chance.
    if (chi - degrees) / total / min(shape) > _EXPLAINED:
        from scipy.special import chdtrc

        if chdtrc(degrees, chi) < _LEVEL:
            value, label = np.unravel_index(residuals.argmax(), table.shape)
            return int(value), int(label)
    lopsided = (table >= _PURE * sizes) & (counts - table <= _MIXED * (total - sizes))
    cells = np.argwhere(lopsided)[np.argsort(-residuals[lopsided])[:1]]
    for value, label in cells.tolist():
        from scipy.stats import hypergeom  # rarely needed, and half a second to import

        chance = hypergeom.sf(table[value, label] - 1, total, counts[label], sizes[value, 0])
        if chance * len(table) < _LEVEL:
            return value, label
    return None
