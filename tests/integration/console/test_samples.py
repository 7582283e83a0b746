import re
from dataclasses import replace

import numpy as np

from adaptms.domain.sample import Measurement, SampleEvent
from adaptms.domain.task import Task
from adaptms.store.references import load_reference
from adaptms_services.web.console.wording import chance
from tests.integration.console.visitor import Page
from tests.integration.hub.steps import DISEASE, add, changed, define, described, label, results

AWKWARD = ["<i>x</i>", "..", "../a/b", "a?b=c&d#e", '"><i x="', "50% +1", "</script><i>", "{{7*7}}"]


def sample_links(page):
    return [link for link in page.all("a", "href") if link.startswith("/sample?")]


def test_a_sample_shows_its_result_and_what_it_rests_on(hub, lab, reference, admin):
    [new] = lab.draw(1, labelled=False)
    add(hub, [new])
    [result] = results(hub, new.id)
    text = admin.open("/sample", id=new.id).text
    for p in result["probabilities"].values():
        assert chance(p) in text
    assert result["contributions"][0]["protein"] in text
    assert result["result_id"] in text and result["provenance"]["cohort"]["hash"] in text
    assert "Verified. 1 result computed again" in admin.press(f"/sample?id={new.id}", "Verify").text

    hub._store._ledger.query("UPDATE ledger SET actor = 'other' WHERE seq = ?", result["seq"])
    assert "Verification failed" in admin.press(f"/sample?id={new.id}", "Verify").text


def test_no_call_and_uncertain_are_not_worded_as_calls(hub, lab, reference, admin):
    [new] = lab.draw(1, labelled=False)
    few = Measurement(new.measurement.proteins[:2], new.measurement.values[:2])
    add(hub, [replace(new, measurement=few)])
    define(hub, changed(DISEASE, name="strict", alpha=0.001))
    hub.settle()
    text = admin.open("/sample", id=new.id).text
    assert "No call" in text and "This says nothing about the subject" in text

    doubted = next(r for r in results(hub, task="strict") if r["status"] == "uncertain")
    assert "strict Uncertain" in admin.open("/sample", id=doubted["sample_id"]).text
    listed = admin.open("/samples?task=disease&status=no_call")
    assert sample_links(listed) == [f"/sample?id={new.id}&task=disease"]


def test_a_probability_is_never_rounded_to_certainty():
    assert [chance(p) for p in (0, 0.005, 0.006, 0.5, 0.994, 0.995, 1)] == (
        ["<1%", "<1%", "1%", "50%", "99%", ">99%", ">99%"]
    )


def test_a_what_if_records_nothing(hub, reference, admin):
    head, asked = hub.audit.head(), {"id": reference[0].id, "task": "disease"}
    text = admin.open("/sample/what-if", **asked, match="age", size=6).text
    assert "What-if, not issued" in text and "12 samples: 6 control, 6 case" in text
    assert (
        "is the outcome" in admin.open("/sample/what-if", **asked, exact="diagnosis", size="").text
    )
    assert hub.audit.head() == head


def test_the_list_is_searched_and_paged(hub, lab, admin):
    samples = lab.draw(60)
    add(hub, samples)
    label(hub, samples[3].id, site="Süd West")
    label(hub, "awaited", diagnosis="case")
    pages = [sample_links(admin.open("/samples", page=number)) for number in (1, 2)]
    ids = [s.id for s in reversed(samples)]  # a row without a run is no sample
    assert admin.open("/samples/awaiting").ticks == ["awaited"]
    assert pages[0] + pages[1] == [f"/sample?id={i}" for i in ids]
    assert sample_links(admin.open("/samples", q="west SÜD")) == [f"/sample?id={samples[3].id}"]
    assert "No sample matches" in admin.open("/samples", q="nobody").text
    assert 'No sample "nobody"' in admin.open("/sample", 404, id="nobody").text


def test_a_column_is_matched_whole_and_a_page_past_the_end_is_the_last(hub, lab, admin):
    samples = [replace(s, id=f"case-{i}") for i, s in enumerate(lab.draw(6))]
    add(hub, samples)
    cases = [f"/sample?id={s.id}" for s in samples[::-1] if s.metadata["diagnosis"] == "case"]
    assert len(cases) == 3 < len(sample_links(admin.open("/samples", q="case")))
    assert sample_links(admin.open("/samples", column="diagnosis", value="CASE", page=9)) == cases


def test_lists_sort_by_the_probability_of_disease(hub, lab, reference, admin):
    define(hub, DISEASE, release="manual")
    add(hub, [*(new := lab.draw(7, labelled=False)), lab.fail(lab.draw(1)[0], 0.02)])
    *scored, failed = sorted(
        results(hub), key=lambda r: -(r["probabilities"] or {"case": -1})["case"]
    )
    assert failed["status"] == "no_call"
    hub.releases.release([results(hub, new[0].id)[0]["result_id"]], "", "someone")
    chances = {
        f"/sample?id={r['sample_id']}&task=disease": r["probabilities"]["case"] for r in scored
    }
    for path, count in (("/samples", 47), ("/audit/release", 6)):
        for sort in ("highest", "lowest"):
            *links, last = sample_links(admin.open(path, sort=sort))
            found = [round(chances[link], 9) for link in links]
            assert len(found) == count and found == sorted(found, reverse=sort == "highest")
            assert failed["sample_id"] in last
    only = admin.open("/audit/release", column="subject", value=new[1].subject)
    assert sample_links(only) == [f"/sample?id={new[1].id}&task=disease"]


def test_a_result_is_the_same_on_every_page(hub, lab, reference, admin):
    define(hub, DISEASE, release="manual")
    add(hub, [new := described(lab.draw(1, labelled=False)[0], site="elsewhere")])
    hub.wait()
    pages = [
        "/samples",
        "/live",
        "/audit/release",
        f"/sample?id={new.id}",
        f"/subject?id={new.subject}",
        f"/api/report?sample={new.id}",
    ]
    shown = {
        re.search(r'<span class="result">.*?>v1</span>', admin.http.get(p).text)[0] for p in pages
    }
    [same] = shown
    assert "Preliminary" in same and "Site unqualified" in same
    assert "cross-validated AUC" not in admin.open("/sample", id=new.id).text


def test_a_run_that_was_not_scored_shows_only_its_cause(hub, lab, reference, admin):
    add(hub, [few := lab.fail(lab.haemolyse(lab.draw(1)[0]), 0.05)])
    assert results(hub, few.id)[0]["reason_code"] == "too_few_proteins"
    text = admin.open("/sample", id=few.id).text
    assert (
        "not measured" in text and "Possible contamination" not in text and "Distance" not in text
    )


def test_a_run_measured_again_is_among_those_arriving(hub, lab, reference, admin):
    add(hub, [lab.reinject(reference[0])], revises=True)
    assert sample_links(admin.open("/live"))[0].startswith(f"/sample?id={reference[0].id}")


def test_a_group_of_isoforms_takes_the_gene_of_its_protein(hub, lab):
    runs = [Measurement([name], np.ones(1)) for name in ("P10636-6", "P10636-2;P10636-8")]
    hub.samples.add([SampleEvent("first", runs[0], {}, genes={"P10636-6": "MAPT"})], "tester")
    hub.samples.add([SampleEvent("second", runs[1], {})], "tester")
    assert load_reference(hub._store, list(hub._store.samples)).genes == ["MAPT", "MAPT"]


def test_a_subject_has_every_visit(hub, lab, reference, admin):
    later = [lab.revisit(reference[0]) for _ in range(2)]
    add(hub, later)
    hub.wait()
    page = admin.open("/subject", id=reference[0].subject.lower())
    visits = [link for link in sample_links(page) if link.endswith("task=disease")]
    assert visits == [f"/sample?id={s.id}&task=disease" for s in [reference[0], *later]]
    assert "Probability of case" in page.text


def test_awkward_names_stay_text_and_their_links_work(hub, lab, admin):
    classes = {"control": "<i>well</i>", "case": "</script><i>ill"}
    samples = [described(s, diagnosis=classes[s.metadata["diagnosis"]]) for s in lab.draw(20)]
    for i, name in enumerate(AWKWARD):
        samples[i] = replace(described(samples[i], subject=name, site=name), id=name)
    add(hub, samples[::-1])
    add(hub, [described(lab.revisit(samples[0], labelled=False), subject=AWKWARD[0])])
    hub.samples.refuse("<i>file</i>", "<i>reason</i>", "<i>actor</i>")
    define(hub, Task(name="größe", label="diagnosis", classes=tuple(classes.values())))
    hub.settle()

    pages = list(admin.explore("/").values())
    for name in AWKWARD:
        links = admin.open("/samples", q=name).all("a", "href")
        for kind in ("Sample", "Subject"):
            own = [admin.open(link) for link in links if link.startswith(f"/{kind.lower()}?")]
            assert any(f"{kind} {name} " in page.text for page in own), name
            pages += own
    report = admin.http.get("/api/report", params={"subject": AWKWARD[0]})
    assert report.headers["content-disposition"] == 'attachment; filename="report-_i_x_i_.html"'
    assert all(tag != "i" for page in [*pages, Page(report.text)] for tag, _ in page.elements)


def test_pages_outlast_an_erasure_and_a_removed_task(hub, lab, reference, admin):
    define(hub, changed(DISEASE, name="gone"), rescore="none")
    define(hub, DISEASE, rescore="none")
    hub.settle()
    hub.tasks.remove("gone", "not needed", "tester")
    gone, kept = reference[-1], reference[0]
    hub.audit.withdraw([], [gone.subject], "consent", "tester", erase=True)
    hub.settle()
    assert all(gone.subject not in page.text for page in admin.explore("/").values())
    assert "was erased" in admin.open("/sample", id=gone.id).text
    assert "version 2 is now in use" in admin.open("/sample", id=kept.id, task="gone").text
    assert "2 rebuilt from 1" in admin.open("/tasks/disease").text
    assert "Version 2, not issued" in admin.open("/subject", id=kept.subject).text
    assert "Verified in part" in admin.press(f"/sample?id={kept.id}", "Verify").text


def test_every_kind_of_task_and_result_has_its_page(hub, lab, admin):
    add(hub, samples := lab.draw(36))
    tasks = [
        *lab.tasks(),
        changed(DISEASE, name="clinical", covariates=("age", "sex"), calipers={"age": 5}),
        changed(DISEASE, name="north", method="paper", where={"site": "north"}),
    ]
    for task in tasks:
        define(hub, task)
    hub.settle()
    label(hub, samples[0].id, site="south", age=None)  # takes back its result for "north"
    hub.wait()
    for task in tasks:
        assert task.name in admin.open(f"/tasks/{task.name}").text
    for sample in samples[:3]:
        report = Page(admin.http.get("/api/report", params={"sample": sample.id}).text).text
        assert all(result["result_id"] in report for result in results(hub, sample.id))
    assert 'is for site "north"' in admin.open("/sample", id=samples[0].id, task="north").text
    for form in ("csv", "xlsx", "fhir"):
        assert admin.http.get("/api/export", params={"format": form}).is_success
