"""The QC page: holds to clear, and each instrument's Levey-Jennings charts."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from adaptms.domain.events import QcRestarted, kinds_of
from adaptms.reports.charts import Figure, Series, lines
from adaptms_services.answers.qc import Chart
from adaptms_services.hub import Hub
from adaptms_services.web.access import Admin, Releaser, TheHub, Viewer
from adaptms_services.web.console.deciding import Deciding, Reason
from adaptms_services.web.console.rendering import page
from adaptms_services.web.console.wording import counted, plain, words

router = APIRouter(prefix="/qc")

_SHOWN = 40
_EDGE = 6  # SD; a point far beyond it would flatten the limits
_LIMITS = {2: ("#e69f00", "dash"), 3: ("#d55e00", "solid")}


@router.get("")
def overview(_: Viewer, request: Request, hub: TheHub) -> Response:
    restarted, report = _last_restart(hub), hub.qc.report(_SHOWN)
    charts = [(chart, _figures(chart)) for chart in report.charts]
    return page(request, "qc", report=report, charts=charts, restarted=restarted)


@router.post("/clear")
def clear(
    actor: Releaser,
    hub: TheHub,
    decision: Deciding,
    hold: Annotated[int, Form()],
    reason: Reason,
    reject: Annotated[list[str] | None, Form()] = None,
) -> Response:
    """A run that has come under the hold since the page was shown makes that page stale."""
    with decision.on("qc", lambda: [own for own in hub.qc.holds() if own.hold_id == hold]):
        done = hub.qc.clear(hold, reason, actor, reject or ())
        kept = f", and {len(done.rejected):,} must be measured again" * bool(done.rejected)
        return decision.done(
            "/qc", f"Cleared the hold: {counted(len(done.samples), 'run')} freed{kept}."
        )


@router.post("/restart")
def restart(
    actor: Admin,
    hub: TheHub,
    decision: Deciding,
    reason: Reason,
    instrument: Annotated[str, Form()] = "",
    site: Annotated[str, Form()] = "",
) -> Response:
    with decision.on("qc", lambda: _last_restart(hub)):
        done = hub.qc.restart(instrument, site, reason, actor)
        return decision.done("/qc", f"The next pools on {done.instrument} begin a new baseline.")


def _last_restart(hub: Hub) -> list[int]:
    return [entry.seq for entry in hub.audit.search(kinds=kinds_of(QcRestarted), limit=1).items]


def _figures(chart: Chart) -> list[Figure]:
    """A chart per metric, in SDs; for blanks, their carry-over."""
    points = defaultdict(list)
    for number, run in enumerate(chart.runs, chart.total - len(chart.runs) + 1):
        for own in run.readings:
            text = f"{run.sample_id}: {plain(own.value)}, {own.z:+.1f} SD {' '.join(own.broken)}"
            points[own.name].append((number, min(max(own.z, -_EDGE), _EDGE), text))
        if run.carry_over is not None:
            points["carry-over"].append((number, 100 * run.carry_over, run.sample_id))
    draw = _carry_over if chart.series.material == "blank" else _levey_jennings
    return [
        draw(Series(words(name), x, y, text=text))
        for name, own in points.items()
        for x, y, text in [zip(*own, strict=True)]
    ]


def _carry_over(series: Series) -> Figure:
    return lines(
        [series], title=series.name, x_title="Blank", y_title="% of the run before", guide=1
    )


def _levey_jennings(series: Series) -> Figure:
    span = -_EDGE - 0.4, _EDGE + 0.4
    figure = lines([series], title=series.name, x_title="Pool", y_title="SD", y_range=span, guide=0)
    [mean] = figure["layout"]["shapes"]
    figure["layout"]["height"] = 240
    figure["layout"]["shapes"] += [
        mean | {"y0": y, "y1": y, "line": {"color": colour, "width": 1, "dash": dash}}
        for sd, (colour, dash) in _LIMITS.items()
        for y in (-sd, sd)
    ]
    return figure
