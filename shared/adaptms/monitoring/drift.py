"""Drift of a site or instrument: depth, missingness, shift and the distribution of scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from adaptms.domain.evidence import Alert
from adaptms.domain.monitoring import Drift, RunGroup, RunMeans
from adaptms.domain.names import category
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Metadata
from adaptms.monitoring.changes import EARLIER, METRICS, RECENT, Change, changes, running_sums
from adaptms.monitoring.grouping import rows_by
from adaptms.monitoring.observations import Observation, probabilities_of

_LISTED = 50  # groups per column, the most recently active, so that the cost stays bounded


def drift(task: Task, observations: Sequence[Observation]) -> Drift:
    """Each site's and instrument's runs, and what has changed in them."""
    p = probabilities_of(task, observations)
    quality = [[getattr(o.quality, metric.name) for o in observations] for metric in METRICS[:-1]]
    # Which way a result leans holds still while better models sharpen the probabilities.
    leaning = np.where(np.isnan(p[:, 0]), np.nan, p.argmax(1) > 0)
    values = np.column_stack([*np.array(quality, dtype=float), leaning])
    sums = running_sums(values)
    groups = []
    alerts: dict[bytes, list[Alert]] = {}
    for column, name, rows in _groups([observation.metadata for observation in observations]):
        if rows.tobytes() not in alerts:  # a site's only instrument tells the same story
            alerts[rows.tobytes()] = [
                _alert(column, name, change, observations[rows[change.end - 1]].at)
                for change in changes(values, sums, rows)
            ]
        rest = np.delete(np.arange(len(values)), rows)
        recent, earlier, others = (
            _describe(values[own], 1 - p[own, 0])
            for own in (rows[-RECENT:], rows[:-RECENT][-EARLIER:], rest[-EARLIER:])
        )
        groups.append(
            RunGroup(
                by=column,
                name=name,
                runs=len(rows),
                last=observations[rows[-1]].at,
                alerts=[alert.key for alert in alerts[rows.tobytes()]],
                recent=recent,
                earlier=earlier,
                rest=others,
            )
        )
    return Drift(groups=groups, alerts=[alert for own in alerts.values() for alert in own])


def _groups(metadata: Sequence[Metadata]) -> Iterator[tuple[str, str, Ints]]:
    for column in ("site", "instrument"):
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
    # A change over time is news each time it happens; a difference from the others, once.
    since, where = (change.end, "before") if change.against == "earlier" else ("rest", "elsewhere")
    now, usual = map(metric.form.format, (change.now, change.usual))
    return Alert(
        key=f"{column}:{category(name)}:{metric.name}:{way}:{since}",
        message=f"{who}: {metric.words} was {now} in the "
        f"{change.window} runs up to {at[:10]}, against {usual} {where}.",
    )
