import json
from datetime import date

import numpy as np
import pytest
from plotly.graph_objects import Figure

from adaptms.reports import charts
from adaptms.reports.charts import Series

LINK = '<a href="elsewhere">x</a>'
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
        charts.auc_grid([values], [name], names, x_title=name, y_title=name),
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


def test_series_differ_by_more_than_colour():
    traces = charts.lines([Series(str(i), [1], [1]) for i in range(6)], title="")["data"]
    assert len({trace["line"]["dash"] for trace in traces}) == 6
    assert len({trace["marker"]["symbol"] for trace in traces}) == 6


def test_the_text_alternative_gives_the_numbers():
    series = Series("north", [date(2024, 1, 1), date(2024, 2, 1)], [0.61, 0.93])
    figure = charts.lines([series], title="", x_title="month", y_title="AUC")
    alt = "AUC by month: north goes from 0.61 at 2024-01-01 to 0.93 at 2024-02-01."
    assert figure["layout"]["meta"]["alt"] == alt
