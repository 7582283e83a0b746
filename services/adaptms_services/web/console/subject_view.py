"""What the Subject page and its report show."""

import math
from datetime import datetime, timedelta
from typing import NamedTuple

from adaptms.domain.visits import DATE_COLUMN, is_visit_column, time_columns
from adaptms.reports import charts
from adaptms_services.answers.browsing import SampleRow
from adaptms_services.answers.courses import Course
from adaptms_services.hub import Hub

_TICKS = (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_LEAST_ODDS = math.log(9)  # the axis shows 10% to 90% at least, so that noise does not fill it


class SubjectView(NamedTuple):
    subject: str
    rows: list[SampleRow]
    courses: list[tuple[Course, charts.Figure | None]]
    day_column: str
    day_columns: list[str]  # to choose from

    @property
    def measured(self) -> dict[str, int]:
        """The entry of each sample's present measurement."""
        return {row.sample_id: row.measurement.seq for row in self.rows if row.measurement}


def subject_view(hub: Hub, name: str, task: str = "", day_column: str = "") -> SubjectView:
    """A subject's samples, and each task's visits under the model in use."""
    rows = hub.browsing.rows(hub.samples.named(subjects=[name]))
    found = hub.courses.subject(name, task or None, day_column=day_column or None)
    column = found.day_column or ""
    # Last come the tasks that could score no visit, such as those for another biofluid.
    ordered = sorted(found.tasks, key=lambda c: all(visit.score is None for visit in c.visits))
    courses = [(course, _chart(course, column)) for course in ordered]
    labels = {record.task.label for record in hub.tasks.records()}
    offered = {*time_columns([row.metadata for row in rows]), column} - {"", DATE_COLUMN, *labels}
    # A sheet has many numbers; those that are named like a time come first.
    choices = sorted(offered, key=lambda c: (not is_visit_column(c), c))
    return SubjectView(rows[0].metadata.get("subject", name), rows, courses, column, choices)


def _chart(course: Course, column: str) -> charts.Figure | None:
    """Scores on a true time axis, in the band that repeat measurement leaves the baseline."""
    placed = [
        (v, v.day, v.score) for v in course.visits if v.day is not None and v.score is not None
    ]
    if not any(visit.is_baseline for visit, _, _ in placed):
        return None
    start = datetime.fromisoformat(course.first_date) if course.first_date else None
    x = [(start + timedelta(days=day)).isoformat() if start else day for _, day, _ in placed]
    y, base = [score for _, _, score in placed], placed[0][2]
    limits = [visit.change.limit if visit.change else None for visit, _, _ in placed]
    widest = max(filter(None, limits), default=0)
    limits[0] = widest
    text = [f"{v.sample_id}: {v.change.words if v.change else 'baseline'}" for v, _, _ in placed]
    low, high = ([base + side * limit if limit else None for limit in limits] for side in (-1, 1))
    series = [charts.Series("Visits", x, y, text=text)]
    if widest:
        series.append(charts.Series("Baseline ± repeat variation", x, [base] * len(x), low, high))
    ends = [*y, base - widest, base + widest, *([-_LEAST_ODDS, _LEAST_ODDS] * bool(course.classes))]
    margin = (max(ends) - min(ends)) / 12 or 1
    figure = charts.lines(
        series,
        title=f"{course.task}, visit by visit",
        x_title=column or "Collected",
        y_title=course.scale,
        y_range=(min(ends) - margin, max(ends) + margin),
        guide=None if widest else base,
    )
    figure["data"][-1]["mode"] = "lines" if widest else "lines+markers"
    layout = figure["layout"]
    layout["xaxis"]["type"] = "date" if start else "linear"
    if course.classes:
        layout["yaxis"]["title"]["text"] = "Probability, on a log-odds scale"
        layout["yaxis"]["tickvals"] = [math.log(p / (1 - p)) for p in _TICKS]
        layout["yaxis"]["ticktext"] = [f"{100 * p:g}%" for p in _TICKS]
        layout["meta"]["title"] = f"Probability of {' or '.join(course.classes[1:])}"
    return figure
