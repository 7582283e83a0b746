from dataclasses import replace
from typing import get_args

from adaptms.domain.sample import Measurement
from adaptms_services.answers.worklist import Item, Work
from tests.integration.hub.steps import add, described


def test_every_kind_of_work_has_an_entry_that_leads_to_a_page(hub, reference, admin, monkeypatch):
    assert "All is well." in admin.open("/").text
    items = [Item(work=work, name="disease", entry=1) for work in get_args(Work)]
    monkeypatch.setattr(hub.worklist, "items", lambda: items)
    page = admin.open("/")
    assert sum(tag == "li" for tag, _ in page.elements) == len(items)
    assert "All is well." not in page.text
    for link in set(page.all("a", "href")) - {"#main", "/audit/proposals/1"}:
        admin.open(link)


def test_a_site_is_work_only_for_a_task_that_can_score_its_runs(hub, lab, reference, admin):
    ours, other = lab.draw(2, labelled=False)
    saliva = Measurement(
        [f"other{p}" for p in other.measurement.proteins], other.measurement.values
    )
    add(
        hub,
        [described(ours, site="South"), described(replace(other, measurement=saliva), site="Spit")],
    )
    hub.settle()
    text = admin.open("/").text
    assert "South is not qualified" in text and "Spit" not in text
