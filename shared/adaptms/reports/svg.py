"""Any figure of `charts` as a standalone SVG. It knows kinds of trace, and no particular figure."""

import html
import io
import re
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colors, figure, rc_context, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

import adaptms
from adaptms.domain.types import Json
from adaptms.reports.charts import DASHES, SYMBOLS, Figure

_DASHES = dict(zip(DASHES, ("-", "--", ":", "-.", (0, (8, 2)), (0, (8, 2, 1, 2))), strict=True))
_SYMBOLS = dict(zip(SYMBOLS, "osD^XvP*", strict=True))
_WIDTH_INCHES, _PIXELS_PER_INCH = 3.5, 115  # one column of a journal
_TITLE_LETTERS, _TICK_LETTERS = 48, 46  # that fit across it
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a "$" in a name is a "$"
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "adaptms",  # the same figure gives the same bytes
}


def to_svg(chart: Figure) -> str:
    layout, text = chart["layout"], io.StringIO()
    defaults = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text, not ours
        page = figure.Figure((_WIDTH_INCHES, layout["height"] / _PIXELS_PER_INCH))
        axes = page.add_subplot()
        drawn = [(trace, _TRACES[trace["type"]](axes, trace)) for trace in chart["data"]]
        _frame(axes, layout)
        listed = [(one, _text(t.get("name", ""))) for t, one in drawn if t.get("showlegend", True)]
        if layout["showlegend"]:
            axes.legend(*zip(*listed, strict=True), loc="upper left", bbox_to_anchor=(1, 1))
        about = {
            "Title": _printable(layout["meta"]["title"]),
            "Description": _printable(f"{layout['meta']['alt']} {adaptms.NOTICE}"),
            "Creator": f"adaptms {adaptms.__version__}",
            "Date": None,
        }
        page.savefig(text, format="svg", bbox_inches="tight", metadata=about)
    return text.getvalue()


def _frame(axes: Axes, layout: Json) -> None:
    axes.set_title(_title(_printable(layout["meta"]["title"])), loc="left")
    _axis(axes.xaxis, layout["xaxis"], axes.set_xlim)
    _axis(axes.yaxis, layout["yaxis"], axes.set_ylim)
    if "scaleanchor" in layout["yaxis"]:
        axes.set_box_aspect(1)
    for shape in layout.get("shapes", ()):
        style: Json = _line(shape["line"]) | {"zorder": 0}
        if shape.get("xref") == "paper":
            axes.axhline(shape["y0"], **style)
        elif shape.get("yref") == "paper":
            axes.axvline(shape["x0"], **style)
        else:
            axes.plot((shape["x0"], shape["x1"]), (shape["y0"], shape["y1"]), **style)


def _title(text: str) -> str:
    parts = text.replace(": ", ":\n", len(text) > _TITLE_LETTERS).split("\n")
    return "\n".join(textwrap.fill(part, _TITLE_LETTERS) for part in parts)


def _axis(axis: Axis, described: Json, limit: Callable[..., object]) -> None:
    axis.set_label_text(_text(described["title"]["text"]))
    if "tickvals" in described:
        names = [_text(name) for name in described["ticktext"]]
        turned: Json = {}
        if axis is axis.axes.xaxis and names:
            room = max(_TICK_LETTERS // len(names), 1)
            if any(len(word) > room + 2 for name in names for word in name.split()):
                turned = {"rotation": 30, "ha": "right"}
            else:
                parts = (re.split(r" (?=\(n = )", name) for name in names)  # a count goes below
                names = ["\n".join([*textwrap.wrap(a, room + 2), *count]) for a, *count in parts]
        axis.set_ticks(described["tickvals"], names, **turned)
    if "range" in described:
        limit(*described["range"])
    if described.get("autorange") == "reversed":
        axis.set_inverted(True)


def _scatter(axes: Axes, trace: Json) -> Artist:
    x: Any = [_text(own) if isinstance(own, str) else own for own in trace["x"]]
    y, mode = _numbers(trace["y"]), trace["mode"]
    if trace.get("fill") == "tonexty":
        below = axes.lines[-1].get_ydata()
        return axes.fill_between(x, below, y, color=trace["fillcolor"], linewidth=0)
    style = _line(trace["line"]) if "lines" in mode else {"linestyle": "none"}
    if "markers" in mode:
        marker = trace["marker"]
        style |= {"color": marker["color"], "marker": _SYMBOLS[marker["symbol"]]}
        style |= {"markersize": 0.6 * marker["size"], "markeredgewidth": 0}
        style |= {"alpha": marker.get("opacity")}
    for along, across, draw in (("x", "y", axes.hlines), ("y", "x", axes.vlines)):
        if bars := trace.get(f"error_{along}"):
            at = _numbers(trace[along])
            ends = at - _numbers(bars["arrayminus"]), at + _numbers(bars["array"])
            draw(trace[across], *ends, color=style["color"], linewidth=1)
    return axes.plot(x, y, **style)[0]


def _bar(axes: Axes, trace: Json) -> Artist:
    axes.barh(trace["y"], _numbers(trace["x"]), color=trace["marker"]["color"])
    return axes


def _box(axes: Axes, trace: Json) -> Artist:
    y, at, colour = _numbers(trace["y"]), trace["x0"], trace["marker"]["color"]
    line, every = {"color": colour}, trace["boxpoints"] == "all"
    lines: Json = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "medianprops"), line)
    dots: Json = {"marker": "o", "markersize": 3, "markerfacecolor": colour, "markeredgewidth": 0}
    axes.boxplot(y, positions=[at], widths=0.5, showfliers=not every, flierprops=dots, **lines)
    if every:
        spread = np.random.default_rng(0).uniform(-0.15, 0.15, len(y))
        axes.plot(at + spread, y, linestyle="none", alpha=0.7, **dots)
    return axes


def _heatmap(axes: Axes, trace: Json) -> Artist:
    table = np.array(trace["z"], dtype=float)
    shades = colors.LinearSegmentedColormap.from_list("", trace["colorscale"])
    edges = (np.arange(size + 1) - 0.5 for size in table.shape[::-1])
    for row, column in np.argwhere(np.isfinite(table)):
        axes.text(column, row, f"{table[row, column]:.2f}", ha="center", va="center")
    limits: Json = {"vmin": trace["zmin"], "vmax": trace["zmax"]}
    return axes.pcolormesh(*edges, table, cmap=shades, edgecolors="white", **limits)


_TRACES = {"scatter": _scatter, "bar": _bar, "box": _box, "heatmap": _heatmap}


def _line(line: Json) -> Json:
    dash = _DASHES[line.get("dash", "solid")]
    return {"color": line.get("color", "none"), "linewidth": 0.7 * line["width"], "linestyle": dash}


def _numbers(values: list[float | None]) -> np.ndarray:
    return np.array(values, dtype=float)


def _text(escaped: str) -> str:
    return _printable(html.unescape(escaped))


def _printable(text: str) -> str:
    """XML has no way to write a control character."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
