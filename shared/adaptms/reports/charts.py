"""Charts as plain plotly figure dicts, for the `chart` macro in `macros.html` and for `svg`.

Pass text as it is: plotly reads pseudo-HTML, so it is escaped here. Each figure carries its
`title` and a text alternative, `alt`, in `layout.meta`. Series differ by dash or marker shape
as well as by colour.
"""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptms.domain.types import Json

Figure = Json  # plotly's own format
Values = Sequence[Any] | NDArray[Any]  # numbers; on an x axis also names or ISO dates

# Okabe and Ito's palette for colour-blind readers, without its faint yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross", "star")

SHARE = (-0.02, 1.02)  # the range of an axis from 0 to 1

_GRID = "#e6eaee"
_GUIDE = {"color": "#8a94a0", "width": 1, "dash": "dot"}
_MOST_MARKERS = 40  # beyond this, markers hide a line and points hide a box


@dataclass(frozen=True)
class Series:
    """Named points. `low` and `high` give a band around `y`; `text` shows on hover."""

    name: str
    x: Values
    y: Values
    low: Values | None = None
    high: Values | None = None
    text: Sequence[str] | None = None


def lines(
    series: Sequence[Series],
    *,
    title: str,
    x_title: str = "",
    y_title: str = "",
    y_range: tuple[float, float] | None = None,
    guide: float | None = None,
) -> Figure:
    """Lines with optional bands, and a dotted horizontal `guide` such as chance."""
    data = [trace for i, one in enumerate(series) for trace in _band(one, i)]
    for i, one in enumerate(series):
        data.append(_trace(one, i, "lines+markers" if len(one.x) <= _MOST_MARKERS else "lines"))
    ends = [
        f"{s.name} goes from {_say(s.y[0])} at {_say(s.x[0])} to {_say(s.y[-1])} at {_say(s.x[-1])}"
        for s in series
        if len(s.x)
    ]
    figure = _figure(data, title, _alt(f"{y_title} by {x_title}", ends), x_title, y_title)
    layout = figure["layout"]
    if y_range:
        layout["yaxis"]["range"] = list(y_range)
    if guide is not None:
        layout["shapes"] = [_guide(0, guide, 1, guide) | {"xref": "paper"}]
    return figure


def auc_lines(series: Sequence[Series], *, title: str, x_title: str) -> Figure:
    """Lines of AUC, on an axis that always shows chance."""
    span = min([0.5, *(y for one in series for y in one.y if y is not None)]) - 0.05, 1.02
    return lines(series, title=title, x_title=x_title, y_title="AUC", y_range=span, guide=0.5)


def intervals(
    rows: Sequence[str],
    measures: Mapping[str, Sequence[tuple[float, float, float] | None]],
    *,
    title: str,
    x_title: str,
    x_range: tuple[float, float] | None = None,
    guide: float | None = None,
) -> Figure:
    """A forest plot. Each measure has a (value, low, high), or None, for each of the `rows`."""
    data, facts = [], []
    for i, (name, found) in enumerate(measures.items()):
        at = [row for row, one in enumerate(found) if one]
        x, low, high = np.array([found[row] for row in at], dtype=float).reshape(-1, 3).T
        y = np.add(at, 0.24 * (i - (len(measures) - 1) / 2))
        trace = _trace(Series(name, x, y, text=[rows[row] for row in at]), i, "markers")
        data.append(trace | {"error_x": _bars(x, low, high), "hoverinfo": "x+text+name"})
        facts += [f"{rows[row]}: {name} {_say(own)}" for row, own in zip(at, x, strict=True)]
    figure = _figure(data, title, _alt(x_title, facts), x_title, "")
    layout = figure["layout"]
    layout["height"] = 100 + (14 + 10 * len(measures)) * max(len(rows), 2)
    layout["yaxis"] |= _ticks(rows) | {"range": [max(len(rows), 1) - 0.5, -0.5]}
    if x_range:
        layout["xaxis"]["range"] = list(x_range)
    rule = {"xref": "paper", "layer": "below", "line": {"color": _GRID, "width": 1}}
    layout["shapes"] = [_guide(0, row - 0.5, 1, row - 0.5) | rule for row in range(1, len(rows))]
    if guide is not None:
        layout["shapes"].append(_guide(guide, 0, guide, 1) | {"yref": "paper"})
    return figure


def agreement(series: Sequence[Series], *, title: str, label: str) -> Figure:
    """Estimates (`y`) against their labels (`x`). Perfect ones lie on the diagonal."""
    figure = scatter(series, title=title, x_title=f"Observed {label}", y_title=f"Predicted {label}")
    values = [value for one in series for value in (*one.x, *one.y)]
    return _square(figure, float(min(values, default=0)), float(max(values, default=1)))


def roc(curves: Mapping[str, Sequence[Values]], *, title: str = "ROC curve") -> Figure:
    """Name -> `metrics.roc_points(...)`."""
    data = [
        _trace(Series(name, x, y), i, "lines") for i, (name, (x, y)) in enumerate(curves.items())
    ]
    areas = [
        f"{name} has area {np.trapezoid(y, x):.2f}" for name, (x, y) in curves.items() if len(x)
    ]
    alt = _alt("ROC curves", areas)
    return _square(_figure(data, title, alt, "1 \N{MINUS SIGN} specificity", "Sensitivity"))


def calibration(curves: Mapping[str, Sequence[Values]], *, title: str = "Calibration") -> Figure:
    """Name -> `metrics.calibration_points(...)`. Honest probabilities lie on the diagonal.

    Two further rows, if given, are the ends of each observed share's interval.
    """
    data, gaps = [], []
    for i, (name, (predicted, observed, counts, *ends)) in enumerate(curves.items()):
        sizes = [f"n = {count}" for count in counts]
        data.append(_trace(Series(name, predicted, observed, text=sizes), i, "lines+markers"))
        if ends:
            data[-1]["error_y"] = _bars(observed, *ends)
        if sizes:
            gap = np.average(np.abs(np.subtract(predicted, observed)), weights=counts)
            gaps.append(f"{name} is off by {gap:.2f} on average")
    alt = _alt("Observed share by predicted probability", gaps)
    return _square(_figure(data, title, alt, "Predicted probability", "Observed share"))


def shares(labels: Sequence[str], values: Values, *, title: str, x_title: str = "") -> Figure:
    """Horizontal bars from 0 to 1, the first on top."""
    rows = list(range(len(labels)))  # not the labels: two that are equal would share a bar
    trace: Json = {"type": "bar", "orientation": "h", "x": _plain(values), "y": rows}
    trace |= {"marker": {"color": COLOURS[0]}, "hovertext": _plain(labels), "hoverinfo": "x+text"}
    facts = [f"{label} {_say(value)}" for label, value in zip(labels, values, strict=True)]
    figure = _figure([trace], title, _alt(x_title or title, facts), x_title, "")
    layout = figure["layout"]
    layout["height"] = 80 + 26 * max(len(rows), 2)
    layout["yaxis"] |= _ticks(labels) | {"autorange": "reversed"}
    layout["xaxis"]["range"] = [0, 1]
    return figure


def boxes(groups: Mapping[str, Values], *, title: str, y_title: str = "") -> Figure:
    """A box per group."""
    data, medians = [], []
    for i, (name, group) in enumerate(groups.items()):
        values = np.asarray(group, dtype=float)
        values = values[np.isfinite(values)]
        points = "all" if len(values) <= _MOST_MARKERS else "outliers"
        data.append(
            {"type": "box", "name": _escape(name), "x0": i, "y": _plain(values)}
            | {"boxpoints": points, "pointpos": 0, "jitter": 0.5, "marker": _marker(i, 5)}
        )
        if len(values):
            medians.append(f"{name} has median {_say(np.median(values))} (n = {len(values)})")
    figure = _figure(data, title, _alt(y_title or title, medians), "", y_title)
    figure["layout"]["showlegend"] = False
    figure["layout"]["xaxis"] |= _ticks(list(groups))
    return figure


def scatter(
    series: Sequence[Series], *, title: str, x_title: str = "", y_title: str = ""
) -> Figure:
    """Points, with a colour and a shape per series. The legend is at the side, where many fit."""
    data = [_trace(one, i, "markers") for i, one in enumerate(series)]
    for trace in data if sum(len(one.x) for one in series) > 3 * _MOST_MARKERS else ():
        trace["marker"] |= {"size": 5, "opacity": 0.6}
    sizes = [f"{one.name} has {len(one.x)} points" for one in series]
    figure = _figure(data, title, _alt(f"{y_title} by {x_title}", sizes), x_title, y_title)
    figure["layout"] |= {"legend": {}, "height": min(max(340, 90 + 20 * len(series)), 600)}
    return figure


def auc_grid(
    values: Values,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    title: str,
    x_title: str,
    y_title: str,
) -> Figure:
    """A (rows, columns) table of AUCs, light at chance and dark at 1."""
    table = np.asarray(values, dtype=float).reshape(len(rows), len(columns))
    trace: Json = {"type": "heatmap", "z": [_plain(row) for row in table], "hoverinfo": "z"}
    trace |= {"colorscale": [[0, "#f1f6fa"], [1, "#56b4e9"]], "showscale": False}
    trace |= {"texttemplate": "%{z:.3~g}", "xgap": 2, "ygap": 2, "zmin": 0.5, "zmax": 1}
    shown = np.argwhere(np.isfinite(table))
    cells = [f"{rows[i]}, {columns[j]}: {_say(table[i, j])}" for i, j in shown]
    figure = _figure([trace], title, _alt(title, cells), x_title, y_title)
    figure["layout"]["xaxis"] |= _ticks(columns)
    figure["layout"]["yaxis"] |= _ticks(rows) | {"autorange": "reversed"}
    return figure


def _figure(data: list[Json], title: str, alt: str, x_title: str, y_title: str) -> Figure:
    def axis(text: str) -> Figure:
        heading = {"text": _escape(text), "standoff": 8}
        return {"title": heading, "automargin": True, "gridcolor": _GRID, "zeroline": False}

    layout = {
        "meta": {"title": title, "alt": alt},
        "height": 340,
        "margin": {"l": 48, "r": 12, "t": 12, "b": 40},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1c2733"},
        "showlegend": sum(trace.get("showlegend", True) for trace in data) > 1,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
            "bgcolor": "rgba(0,0,0,0)",
        },
        "hovermode": "closest",
        "xaxis": axis(x_title),
        "yaxis": axis(y_title),
    }
    return {"data": data, "layout": layout}


def _square(figure: Figure, low: float = 0, high: float = 1) -> Figure:
    """With both axes alike, and the diagonal."""
    layout, margin = figure["layout"], 0.03 * (high - low) or 1
    layout |= {"shapes": [_guide(low, low, high, high)], "height": 380}
    for axis in ("xaxis", "yaxis"):
        layout[axis] |= {"range": [low - margin, high + margin], "constrain": "domain"}
    layout["yaxis"]["scaleanchor"] = "x"
    return figure


def _trace(series: Series, i: int, mode: str) -> Json:
    trace = {
        "type": "scatter",
        "mode": mode,
        "name": _escape(series.name),
        "x": _plain(series.x),
        "y": _plain(series.y),
        "line": {"color": COLOURS[i % len(COLOURS)], "dash": DASHES[i % len(DASHES)], "width": 2},
        "marker": _marker(i, 7),
    }
    return trace if series.text is None else trace | {"hovertext": _plain(series.text)}


def _band(series: Series, i: int) -> list[Json]:
    if series.low is None or series.high is None:
        return []
    edge: Json = {"type": "scatter", "mode": "lines", "x": _plain(series.x), "line": {"width": 0}}
    edge |= {"showlegend": False, "hoverinfo": "skip", "connectgaps": True}
    fill = {"fill": "tonexty", "fillcolor": COLOURS[i % len(COLOURS)] + "22"}
    low = edge | {"name": _escape(f"{series.name}, low"), "y": _plain(series.low)}
    return [low, edge | fill | {"name": _escape(f"{series.name}, high"), "y": _plain(series.high)}]


def _bars(values: Values, low: Values, high: Values) -> Json:
    ends = {"array": np.subtract(high, values), "arrayminus": np.subtract(values, low)}
    return {key: _plain(own) for key, own in ends.items()} | {"width": 0, "thickness": 1.5}


def _marker(i: int, size: int) -> Json:
    return {"color": COLOURS[i % len(COLOURS)], "symbol": SYMBOLS[i % len(SYMBOLS)], "size": size}


def _guide(x0: float, y0: float, x1: float, y1: float) -> Json:
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": _GUIDE}


def _ticks(labels: Sequence[str]) -> Json:
    """Names at 0, 1, 2, ..., thinned to as many as can be read."""
    at = list(range(0, len(labels), len(labels) // 60 + 1))
    names = [_escape(labels[i] if len(labels[i]) <= 48 else labels[i][:47] + "…") for i in at]
    return {"tickvals": at, "ticktext": names, "showgrid": False, "ticklabelstandoff": 4}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


def _plain(values: Values) -> list[Any]:
    """JSON values: text escaped, NaN as null."""

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float | np.number):
            return float(value) if np.isfinite(value) else None
        return _escape(str(value))

    return [*map(plain, values.tolist() if isinstance(values, np.ndarray) else values)]


def _say(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
    return "no value" if value is None else str(value)


def _alt(subject: str, facts: Sequence[str]) -> str:
    more = "; and more" if len(facts) > 12 else ""
    return f"{subject}: {'; '.join(facts[:12]) or 'no data'}{more}."
