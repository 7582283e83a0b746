import json
import math
import re
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from adaptms.domain.visits import times_of
from adaptms.monitoring.repeatability import change_between, spread_of
from adaptms_services.cli.main import main
from tests.integration.hub.steps import DISEASE, add, define, described, label, refresh


def visit(sample, name, **metadata):
    return replace(sample, id=name, metadata={"subject": "P", "site": "north"} | metadata)


@pytest.fixture
def patient(hub, lab, reference):
    """Well on days 1 and 2, and ill on day 10, when the specimen was run twice."""
    [well], [ill] = (lab.draw(1, case_share=share) for share in (0, 1))
    runs = [
        visit(ill, "P-10", day="10", specimen="c"),
        visit(well, "P-1", day="Day 1", specimen="a"),
        visit(lab.reinject(ill), "P-10b", specimen="c"),
        visit(lab.reinject(well), "P-2", day="48h", specimen="b"),
    ]
    add(hub, runs)
    hub.settle()
    return runs


def course(admin, **query):
    return admin.http.get("/api/history/subject", params={"id": "P", **query}).json()["tasks"][0]


def figures(admin, path="/subject", **query):
    html = admin.http.get(path, params=query).text
    return [json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', html)]


def test_without_times_there_is_no_line_and_no_change(admin, patient):
    assert [(v["day"], v["change"]) for v in course(admin)["visits"]] == [(None, None)] * 3
    assert "no line and no baseline" in admin.open("/subject", id="P").text
    assert not figures(admin, id="P")
    assert "could order the visits: day" in admin.open("/subject", 400, id="P", day_column="x").text


def test_changes_are_judged_only_once_this_instrument_has_repeats(hub, admin, lab, patient):
    found = course(admin, day_column="Day")
    first, second, third = found["visits"]
    assert [v["day"] for v in found["visits"]] == [1, 2, 10] and first["is_baseline"]
    assert [run["sample_id"] for run in third["runs"]] == ["P-10", "P-10b"]
    odds = [run["compared"]["probabilities"] for run in third["runs"]]
    assert third["score"] == pytest.approx(fmean(math.log(p["case"] / p["control"]) for p in odds))
    assert third["change"]["value"] == pytest.approx(third["score"] - first["score"])
    assert (third["change"]["exceeds"], found["repeats"]["sd"]) == (None, None)
    assert "has 1 of the 5 needed" in found["notes"][0]

    add(hub, [described(lab.pool("north"), site="elsewhere") for _ in range(8)])
    assert course(admin, day_column="day")["repeats"]["sd"] is None
    add(hub, [lab.pool("north") for _ in range(8)])
    found = course(admin, day_column="day")
    _, second, third = (v["change"] for v in found["visits"])
    assert (second["exceeds"], third["exceeds"], found["repeats"]["of"]) == (False, True, "pools")
    assert third["limit"] == pytest.approx(second["limit"] * math.sqrt(0.75))
    [figure] = figures(admin, id="P", day_column="day")
    assert figure["data"][-1]["x"] == [1, 2, 10] and figure["layout"]["xaxis"]["type"] == "linear"
    assert figures(admin, "/api/report", subject="P", day_column="day") == [figure]

    label(hub, "P-2", instrument="another")
    assert "site and instrument" in course(admin, day_column="day")["visits"][1]["change"]["reason"]


def test_twins_that_no_sheet_names_are_no_measure_of_noise(hub, admin, lab, reference, patient):
    add(hub, [lab.reinject(s, f"{s.id}b") for s in reference[:6]])
    add(hub, [described(lab.reinject(reference[6], "later"), study_day="3")])
    label(hub, reference[6].id, study_day="1")
    hub.settle()
    assert len(hub.identity.specimens().items) == 7  # and not the two visits
    assert course(admin, day_column="day")["repeats"]["repeats"] == 1
    for name in (s.id for s in reference[:6]):
        label(hub, name, specimen=name)
        label(hub, f"{name}b", specimen=name)
    found = course(admin, day_column="day")
    assert (found["repeats"]["repeats"], found["visits"][2]["change"]["exceeds"]) == (7, True)


def test_a_number_is_tried_and_then_followed(hub, admin, reference, patient):
    for i, sample in enumerate(reference):
        label(hub, sample.id, sofa=str(8 * (sample.metadata["diagnosis"] == "case") + i % 3))
    asked = {"label": "sofa", "settings": {"numeric": True}, "sample": "P-10"}
    trial = admin.http.post("/api/trial", json=asked).json()
    measured = trial["accuracy"]
    assert 0.3 < measured["spearman_low"] < measured["spearman"] < measured["spearman_high"]
    assert "Held-out Spearman" in admin.open("/start/question", label="sofa", numeric=True).text
    admin.http.post("/api/tasks", json={"task": trial["task"]})
    hub.settle()
    first, _, last = course(admin, task="trial", day_column="day")["visits"]
    assert last["estimate"] == trial["answer"]["estimate"]
    assert first["score"] == first["estimate"]["value"] and last["change"]["value"] > 4
    assert "Change in sofa" in admin.open("/subject", id="P", day_column="day").text


def test_dates_place_visits_and_the_command_shows_them(hub, admin, patient, home, capsys):
    label(hub, "P-10", collected_at="2024-03-01")
    label(hub, "P-1", collected_at="2023-12-31")
    found = course(admin)
    assert [v["day"] for v in found["visits"]] == [0, 61, None]
    assert "1 of 3 visits cannot be placed" in found["notes"][0]
    assert figures(admin, id="P")[0]["layout"]["xaxis"]["type"] == "date"
    hub.close()
    with pytest.raises(SystemExit):
        main(["--home", str(home), "history", "P", "--day-column", "day"])
    out = capsys.readouterr().out
    assert re.findall(r"(?m)^P-\w+", out) == ["P-1", "P-2", "P-10", "P-10b"]
    assert "baseline" in out and "cannot tell: too few repeats" in out


def test_both_versions_are_shown_where_results_were_not_scored_again(hub, admin, lab, patient):
    define(hub, DISEASE, rescore="none")
    add(hub, lab.draw(12))
    assert refresh(hub).model_version == 2
    text = admin.open("/subject", id="P").text
    assert text.count("Version 2, not issued") == text.count("On record, from version 1:") == 4
    text = admin.open("/sample/what-if", id="P-1", task="disease").text
    assert "under version 2" in text and "from version 1" in text

    add(hub, [lab.reinject(patient[1])], revises=True)
    hub.settle()
    hub.models.rollback("disease", None, "to compare", "tester")
    hub.settle()
    [run] = next(v["runs"] for v in course(admin)["visits"] if v["sample_id"] == "P-1")
    assert (run["compared"]["issued"], run["compared"]["model_version"]) == (False, 1)
    assert run["reported"]["provenance"]["measurement"]["revision"] == 2
    assert hub.browsing.newest(1) == ["P-1"]


def test_noise_alone_is_beyond_the_limit_one_time_in_twenty():
    rng, beyond = np.random.default_rng(0), []
    for _ in range(3000):
        spread = spread_of((rng.normal(size=(6, 2)) + rng.normal(size=(6, 1)) * 9).tolist(), [])
        before, after = (rng.normal(size=rng.integers(1, 4)).tolist() for _ in "ab")
        beyond.append(change_between(before, after, spread).exceeds)
    assert 0.04 < fmean(beyond) < 0.06


def test_copies_of_a_file_are_no_repeats():
    assert spread_of([[n, n] for n in range(9)], [[1.5] * 9]).sd is None


def test_study_days_as_people_write_them():
    texts = ["-2", "D3", "day 4", "12 h", "1week", "Week 2", "screen", "5m", "nan"]
    found = times_of([{"t": text} for text in texts], "t")
    assert found.days == [-2, 3, 4, 0.5, 7, 14, None, None, None]
    assert times_of([{"collected_at": "2024"}], "collected_at").days == [None]
