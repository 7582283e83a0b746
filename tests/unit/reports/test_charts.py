import csv
import json
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest
from plotly.graph_objects import Figure

from adaptms.reports import charts
from adaptms.reports.charts import Series
from adaptms.reports.exports import write_exports
from adaptms.reports.svg import to_svg

LINK = '<a href="elsewhere">x</a>'
AWKWARD = "=$<b>_x^$ \x01 \N{CJK UNIFIED IDEOGRAPH-4E2D}"
GAPPY = np.array([0.2, np.nan, 0.9], dtype=np.float32)


def figures(name, values):
    names, at = [name] * len(values), np.arange(len(values))
    series = [Series(name, names, values, values, values, names), Series("b", at, values)]
    return [
        charts.lines(series, title=name, x_title=name, y_title=name, guide=0.5, y_range=(0, 1)),
        charts.scatter(series, title=name, x_title=name),
        charts.roc({name: (values, values)}),
        charts.calibration({name: (values, values, at + 1)}),
        charts.shares(names, values, title=name),
        charts.boxes({name: values}, title=name),
        charts.auc_grid([values], [name], names, title=name, x_title=name, y_title=name),
        charts.intervals(
            names,
            {name: [(0.5, 0.1, 0.9), None, (1, 0, 1)][: len(at)]},
            title=name,
            x_title=name,
            guide=0.5,
        ),
        charts.agreement([Series(name, at, at)], title=name, label=name),
        charts.calibration({name: (at, at, at + 1, at - 1, at + 1)}),
    ]


@pytest.mark.parametrize("figure", figures(LINK, GAPPY) + figures(LINK, np.empty(0)))
def test_a_figure_is_strict_json_that_plotly_accepts(figure):
    Figure(json.loads(json.dumps(figure, allow_nan=False)))  # raises on an unknown property
    assert figure["layout"]["meta"]["alt"].endswith(".")


@pytest.mark.parametrize("figure", figures(LINK, GAPPY))
def test_plotly_is_given_no_markup(figure):
    del figure["layout"]["meta"]  # shown by the page, which escapes it
    assert "&lt;a href" in json.dumps(figure)
    assert "<" not in json.dumps(figure)


@pytest.mark.parametrize("figure", figures(AWKWARD, GAPPY) + figures(AWKWARD, np.empty(0)))
def test_every_kind_of_figure_is_exported_with_its_text_as_text(figure, tmp_path):
    write_exports(tmp_path, {"one": figure}, {})
    drawn = ElementTree.parse(tmp_path / "figures/one.svg").getroot()
    assert not [node for node in drawn.iter() if node.tag.endswith("}b")]
    with (tmp_path / "figures/one.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith("=") or "&lt;" in cell]


def test_a_forest_plot_is_exported_with_its_rows_and_intervals(tmp_path):
    found = {"AUC": [(0.75, 0.5, 1), None], "=x": [None, (0.5, 0.25, 0.75)]}
    figure = charts.intervals(["north", "south"], found, title="Sites", x_title="Estimate")
    write_exports(tmp_path, {"one": figure}, {})
    assert (tmp_path / "figures/one.csv").read_text("utf-8-sig").splitlines() == [
        "series,Estimate,group,low,high,note",
        "AUC,0.75,north,0.5,1.0,north",
        "'=x,0.5,south,0.25,0.75,south",
    ]
    assert to_svg(figure) == (tmp_path / "figures/one.svg").read_text(encoding="utf-8")


def test_series_differ_by_more_than_colour():
    traces = charts.lines([Series(str(i), [1], [1]) for i in range(6)], title="")["data"]
    assert len({trace["line"]["dash"] for trace in traces}) == 6
    assert len({trace["marker"]["symbol"] for trace in traces}) == 6


def test_the_text_alternative_gives_the_numbers():
    series = Series("north", [date(2024, 1, 1), date(2024, 2, 1)], [0.61, 0.93])
    figure = charts.lines([series], title="", x_title="month", y_title="AUC")
    alt = "AUC by month: north goes from 0.61 at 2024-01-01 to 0.93 at 2024-02-01."
    assert figure["layout"]["meta"]["alt"] == alt
