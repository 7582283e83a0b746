import pytest

import adaptms
from adaptms.reports import charts, pages

MARKUP = "</script><b id='injected'>"


@pytest.fixture(scope="module", autouse=True)
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    (folder / "test_page.html").write_text(
        '{% extends "base.html" %}{% from "macros.html" import chart %}'
        "{% block title %}{{ text }}{% endblock %}"
        "{% block content %}<p>{{ text }}</p>{% for f in figures %}{{ chart(f) }}{% endfor %}"
        "{% endblock %}"
    )
    pages.add_templates(folder)


def page(with_chart, **options):
    figures = [charts.shares([MARKUP], [1], title=MARKUP)] if with_chart else []
    return pages.render("test_page.html", text=MARKUP, figures=figures, **options)


def test_text_stays_text_and_the_notice_is_shown():
    html = page(True, static_url="/static")
    assert "<b id" not in html
    assert "<p>&lt;/script&gt;" in html
    assert adaptms.NOTICE in html


def test_a_served_page_links_its_assets_and_runs_no_inline_script():
    html = page(True, static_url="/static")
    assert all(
        f'"/static/{name}"' in html and path.is_file() for name, path in pages.ASSETS.items()
    )
    assert "<script>" not in html


def test_only_a_page_with_a_chart_carries_plotly():
    assert len(page(False)) < 20_000 < 1_000_000 < len(page(True))


def test_a_missing_number_is_a_dash():
    assert pages.decimal(None) == pages.percent(float("nan")) == "\N{EN DASH}"
    assert (pages.decimal(0.126), pages.percent(0.126)) == ("0.13", "13%")
