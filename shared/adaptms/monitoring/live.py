"""Live accuracy: results that were issued before their labels came."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptms.domain.monitoring import (
    Accuracy,
    CurvePoint,
    LiveAccuracy,
    LiveFigures,
    ModelFigures,
    ReliabilityCurve,
    RocCurve,
    SiteFigures,
)
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Mask, Truth
from adaptms.method import metrics
from adaptms.monitoring.grouping import codes, rows_by, rows_of
from adaptms.monitoring.observations import Observation, answers_of

_LISTED = 50  # models and sites: the latest are listed, so that the cost stays bounded
_PLOTTED = 500
_CURVE_POINTS = 20
_CURVE_WINDOW = 40  # the fewest results behind a point of the learning curve


@dataclass(frozen=True, eq=False)
class _Results:
    task: Task
    answers: Floats
    labels: Truth
    labelled: Mask
    subjects: Any  # numbers, which sort far faster than their names
    status: NDArray[np.str_]

    def judged(self, rows: Ints) -> Ints:
        """Those of the rows that have both a label and an answer."""
        return rows.compress(self.labelled[rows] & np.isfinite(self.answers[rows, 0]))

    def accuracy(self, judged: Ints) -> Accuracy:
        labels, p = self.labels[judged], self.answers[judged]
        if self.task.numeric:
            return Accuracy.extending(metrics.estimate_accuracy(labels, p), n=len(labels))
        return metrics.summary(labels, p, self.subjects[judged])

    def figures(self, rows: Ints) -> LiveFigures:
        judged = self.judged(rows)
        called = judged[self.status[judged] == "called"]
        said, truth, per_class = self.answers[called], self.labels[called], {}
        if self.task.numeric:
            right = (said[:, 1] <= truth) & (truth <= said[:, 2])
        else:
            right = said.argmax(1) == truth
            counts = np.bincount(self.labels[judged], minlength=len(self.task.classes))
            per_class = dict(zip(self.task.classes, counts.tolist(), strict=True))
        return LiveFigures(
            **dict(self.accuracy(judged)),
            results=len(rows),
            no_call=int((self.status[rows] == "no_call").sum()),
            per_class=per_class,
            called=len(called) / len(judged) if len(judged) else None,
            called_accuracy=float(right.mean()) if len(called) else None,
        )


def live_accuracy(task: Task, observations: Sequence[Observation]) -> LiveAccuracy:
    """Overall, by model, by site and over time."""
    metadata = [observation.metadata for observation in observations]
    truths = list(map(task.truth_of, metadata))
    results = _Results(
        task,
        answers_of(task, observations),
        np.array([truth or 0 for truth in truths], dtype=float if task.numeric else np.intp),
        np.array([truth is not None for truth in truths], dtype=bool),
        codes(observation.subject for observation in observations),
        np.array([observation.status for observation in observations], dtype="U9"),
    )
    everything = np.arange(len(observations))
    judged = results.judged(everything)
    models = rows_of(codes(observation.model_id for observation in observations))[-_LISTED:]
    sites = [(site, rows) for site, rows in rows_by(metadata, "site").items() if site][-_LISTED:]
    p, labels = results.answers[judged], results.labels[judged]
    classes = list(enumerate(task.classes))[len(task.classes) == 2 :]
    return LiveAccuracy(
        overall=results.figures(everything),
        models=[
            ModelFigures(model_id=first.model_id, since=first.at, **dict(results.figures(rows)))
            for rows in models
            for first in [observations[rows[0]]]
        ],
        sites=[SiteFigures(site=site, **dict(results.figures(rows))) for site, rows in sites],
        roc={name: _roc(labels, p, i) for i, name in classes},
        calibration={name: _calibration(labels, p, i) for i, name in classes},
        curve=_curve(results, judged, observations),
        estimates=tuple(np.c_[labels, p[:, 0]][-_PLOTTED:].tolist() if task.numeric else ()),
    )


def _roc(labels: Ints, p: Floats, positive: int) -> RocCurve:
    false, true = metrics.roc_points(labels, p, positive)
    return RocCurve(false_positive=false.tolist(), true_positive=true.tolist())


def _calibration(labels: Ints, p: Floats, positive: int) -> ReliabilityCurve:
    points = metrics.calibration_points(labels, p, positive)
    return ReliabilityCurve(**{name: values.tolist() for name, values in points._asdict().items()})


def _curve(
    results: _Results, judged: Ints, observations: Sequence[Observation]
) -> list[CurvePoint]:
    """Accuracy over a moving window of labelled results, in the order they were issued."""
    if not len(judged):
        return []
    window = min(max(_CURVE_WINDOW, len(judged) // 10), len(judged))
    points = []
    for end in np.unique(np.linspace(window, len(judged), _CURVE_POINTS).astype(int)).tolist():
        last = observations[judged[end - 1]]
        accuracy = dict(results.accuracy(judged[end - window : end]))
        points.append(CurvePoint(at=last.at, model_id=last.model_id, labelled=end, **accuracy))
    return points
