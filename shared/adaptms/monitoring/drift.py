"""Drift of a site or instrument: depth, missingness, shift and the distribution of scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from adaptms.domain.evidence import Alert
from adaptms.domain.monitoring import Drift, RunGroup, RunMeans
from adaptms.domain.names import category
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.monitoring.changes import EARLIER, METRICS, RECENT, Change, changes
from adaptms.monitoring.grouping import rows_by
from adaptms.monitoring.observations import Observation, probabilities_of

_LISTED = 50  # groups per column, the most recently active, so that the cost stays bounded
_COLUMNS = ("site", "instrument")
_SHIFT, _SCORE = ([metric.name for metric in METRICS].index(name) for name in ("shift", "score"))


def drift(
    task: Task, observations: Sequence[Observation], reference: Sequence[Observation] = ()
) -> Drift:
    """Each site's and instrument's runs, beside their own earlier ones and the reference's."""
    (values, scores), (usual, usual_scores) = (
        _measures(task, o) for o in (observations, reference)
    )
    unqualified = np.array([observation.unqualified for observation in observations])
    homes = {
        column: {
            category(k): v for k, v in rows_by([o.metadata for o in reference], column).items()
        }
        for column in _COLUMNS
    }
    groups = []
    alerts: dict[bytes, list[Alert]] = {}
    for column, name, rows in _groups([observation.metadata for observation in observations]):
        home = homes[column].get(category(name), rows[:0])
        home = (home if len(home) >= RECENT else np.arange(len(usual)))[-EARLIER:]
        own, theirs = values[rows], usual[home]
        theirs[:, _SCORE] = np.nan  # a site need not see the reference's mix of patients
        if not unqualified[rows[-1]]:  # what its calibration has changed is no drift
            own[np.ix_(unqualified[rows], np.array([_SHIFT, _SCORE]))] = np.nan
        if rows.tobytes() not in alerts:  # a site's only instrument tells the same story
            alerts[rows.tobytes()] = [
                _alert(column, name, change, observations[rows[change.end - 1]].at)
                for change in (*changes(own), *changes(own, theirs))
            ]
        keys = [alert.key for alert in alerts[rows.tobytes()]]
        recent, earlier = rows[-RECENT:], rows[:-RECENT][-EARLIER:]
        groups.append(
            RunGroup(
                by=column,
                name=name,
                runs=len(rows),
                last=observations[rows[-1]].at,
                verdict="too_few" if len(rows) < RECENT else "alert" if keys else "steady",
                alerts=keys,
                recent=_describe(values[recent], scores[recent]),
                earlier=_describe(values[earlier], scores[earlier]),
                reference=_describe(usual[home], usual_scores[home]),
            )
        )
    return Drift(groups=groups, alerts=[alert for own in alerts.values() for alert in own])


def _measures(task: Task, observations: Sequence[Observation]) -> tuple[Floats, Floats]:
    """(runs, metrics), and each run's probability of not being a control."""
    quality = [[getattr(o.quality, metric.name) for o in observations] for metric in METRICS[:-1]]
    if task.numeric:  # an estimate leans to the side of its baseline that it is on
        estimates = (o.estimate for o in observations)
        leaning = np.array([e.value > e.baseline if e else np.nan for e in estimates], dtype=float)
        scores = np.full(len(leaning), np.nan)
    else:
        p = probabilities_of(task, observations)
        # Which way a result leans holds still while better models sharpen the probabilities.
        leaning, scores = np.where(np.isnan(p[:, 0]), np.nan, p.argmax(1) > 0), 1 - p[:, 0]
    return np.column_stack([*np.array(quality, dtype=float), leaning]), scores


def _groups(metadata: Sequence[Metadata]) -> Iterator[tuple[str, str, Ints]]:
    for column in _COLUMNS:
        latest = sorted(rows_by(metadata, column).items(), key=lambda group: group[1][-1])
        for name, rows in sorted(latest[-_LISTED:], key=lambda group: group[0]):
            if name or column == "site":  # runs that name no site are watched too
                yield column, name, rows


def _describe(values: Floats, scores: Floats) -> RunMeans:
    counts, sums = np.isfinite(values).sum(0).tolist(), np.nansum(values, 0).tolist()
    tenths = np.minimum(scores[np.isfinite(scores)] * 10, 9).astype(int)
    means = {
        metric.name: total / n if n else None
        for metric, total, n in zip(METRICS, sums, counts, strict=True)
    }
    return RunMeans(runs=len(values), scores=np.bincount(tenths, minlength=10).tolist(), **means)


def _alert(column: str, name: str, change: Change, at: str) -> Alert:
    metric, way = change.metric, "up" if change.now > change.usual else "down"
    who = f'{column.capitalize()} "{name}"' if name else "Runs without a site"
    # A change over time is news each time it happens; a difference from the reference, once.
    earlier = change.against == "earlier"
    since, where = (change.end, "before") if earlier else ("reference", "in the reference")
    now, usual = map(metric.form.format, (change.now, change.usual))
    return Alert(
        key=f"{column}:{category(name)}:{metric.name}:{way}:{since}",
        message=f"{who}: {metric.words} was {now} in the "
        f"{change.window} runs up to {at[:10]}, against {usual} {where}.",
    )
