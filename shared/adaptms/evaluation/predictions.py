"""What held-out predictions add up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints
from adaptms.evaluation.summary import Calls, Curves, Measures, Prediction
from adaptms.method import metrics

M = TypeVar("M", bound=Measures)


def measure(kind: type[M], predictions: Sequence[Prediction], task: Task, **fields: Any) -> M:
    """The accuracy of each repeat, averaged. `fields` are those that `kind` adds to `Measures`.

    Repeats test the same subjects, so they do not narrow the interval. Nor are their
    probabilities averaged: that would measure an ensemble which the service does not run.
    """
    repeats = [
        dict(metrics.summary(*_arrays(part, task), [p.subject for p in part]))
        for repeat in sorted({p.repeat for p in predictions})
        for part in [[p for p in predictions if p.repeat == repeat]]
    ]
    means = {name: _mean(one[name] for one in repeats) for name in repeats[0] if name != "n"}
    statuses = Counter(p.status for p in predictions)
    return kind(
        n=round(len(predictions) / len(repeats)),
        called=statuses["called"] / len(predictions),
        uncertain=statuses["uncertain"] / len(predictions),
        no_call=statuses["no_call"] / len(predictions),
        accuracy_when_called=_mean(p.call == p.label for p in predictions if p.status == "called"),
        **means | fields,
    )


def by_split(predictions: Sequence[Prediction], task: Task) -> dict[str, Measures]:
    names = dict.fromkeys(prediction.split for prediction in predictions)
    return {n: measure(Measures, [p for p in predictions if p.split == n], task) for n in names}


def curves(predictions: Sequence[Prediction], task: Task) -> Curves:
    arrays = _arrays(predictions, task)
    shown = list(enumerate(task.classes))[len(task.classes) == 2 :]
    roc, calibration = (
        {name: [axis.tolist() for axis in points(*arrays, k)] for k, name in shown}
        for points in (metrics.roc_points, metrics.calibration_points)
    )
    return measure(Curves, predictions, task, roc=roc, calibration=calibration)


def calls(predictions: Sequence[Prediction], task: Task) -> dict[str, Calls]:
    repeats = len({p.repeat for p in predictions})
    called = Counter((p.label, p.call) for p in predictions if p.status == "called")
    statuses = Counter((p.label, p.status) for p in predictions)
    return {
        label: Calls(
            called={call: called[label, call] / repeats for call in task.classes},
            uncertain=statuses[label, "uncertain"] / repeats,
            no_call=statuses[label, "no_call"] / repeats,
        )
        for label in task.classes
    }


def _arrays(predictions: Sequence[Prediction], task: Task) -> tuple[Ints, Floats]:
    truth = np.array([task.classes.index(str(p.label)) for p in predictions])
    return truth, metrics.as_matrix([p.probabilities for p in predictions], task.classes)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
