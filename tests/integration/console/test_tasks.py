from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    described,
    refresh,
    results,
    swapped,
)
from tests.unit.reports.test_tables import read_csv, read_xlsx

HERE = "/tasks/disease"


def test_approving_rolling_back_and_lifting_the_hold(hub, lab, reference, admin):
    boss = admin.colleague("admin")
    define(hub, DISEASE, approval="manual")
    add(hub, lab.draw(20))
    assert "to use version 2 awaits approval" in boss.send(f"{HERE}/refresh").text
    assert "Give a reason" in boss.send(f"{HERE}/promote", 400, version=2, reason=" ").text

    text = boss.send(f"{HERE}/promote", version=2, reason="looks right").text
    assert hub.tasks.record("disease").model.version == 2 and "awaits approval." not in text
    assert "Proposed 2 The gate, in a refresh started by a admin" in text
    assert "Promoted 2 a admin Looks right" in text
    for part in ("ROC curve", "Calibration", "Learning curve", "Changes since version 1"):
        assert part in text
    assert "All results 20 of 20" in text and "Site north" in text

    assert "A rollback holds" in boss.send(f"{HERE}/rollback", version=1, reason="doubt").text
    record = hub.tasks.record("disease")
    assert (record.model.version, record.activation.actor) == (1, "a admin")
    assert "A rollback holds" not in boss.send(f"{HERE}/lift-hold", reason="cleared").text
    assert not hub.tasks.record("disease").held


def test_a_blocked_candidate_names_its_suspects(hub, lab, reference, admin):
    poisoned = [swapped(sample) for sample in lab.draw(20)]
    add(hub, poisoned)
    suspects = refresh(hub).suspects
    page = admin.open(HERE)
    assert "Version 2 was blocked" in page.text and f"{HERE}/impact?version=2" in page.all(
        "a", "href"
    )
    assert f"{HERE}/promote" in admin.open(f"{HERE}/impact", version=2).all("form", "action")
    assert f"/sample?id={suspects[0].sample_id}&task=disease" in page.all("a", "href")
    assert any(suspect.looks_like is None for suspect in suspects)
    listed = page.text.partition("Doubted batch")[2].partition("Versions")[0]
    assert "None" not in listed and listed.count(suspects[0].batch) == len(suspects)


def test_each_model_is_shown_with_its_own_question(hub, lab, admin):
    add(hub, samples := [described(s, later=s.metadata["diagnosis"]) for s in lab.draw(24)])
    define(hub, DISEASE)
    hub.settle()
    old, new = (f'Is "{label}" control or case?' for label in ("diagnosis", "later"))
    define(hub, changed(DISEASE, label="later"))
    text = admin.open(HERE).text
    assert text.index(old) < text.index(f"now asks: {new}") < text.index("Cross-validated AUC")
    assert f"than the task now asks: {old}" in admin.open("/sample", id=samples[0].id).text

    refresh(hub)
    text, sample = admin.open(HERE).text, admin.open("/sample", id=samples[0].id).text
    assert text.index(new) < text.index(f"1 {old}") and f"v1 {old}" in sample
    for across in ("now asks", "Learning curve", "Changes since", "across model versions"):
        assert across not in text + sample


def promote_a_wrong_model(hub, samples):
    add(hub, map(swapped, samples[:30]))
    refresh(hub)
    hub.models.promote("disease", None, "regardless", "tester")
    hub.wait()


def test_a_changed_call_means_the_same_on_pages_and_in_tables(hub, reference, admin):
    promote_a_wrong_model(hub, reference)
    hub.models.rollback("disease", None, "doubt", "tester")
    marked = [r["sample_id"] for r in results(hub, superseded=True) if r["call_changed"]]
    assert 0 < len(marked) < 2 * len(reference)
    for sample in reference[::4]:
        assert admin.open("/sample", id=sample.id).text.count("Call changed") == marked.count(
            sample.id
        )
    listed = admin.open("/audit").all("input", "aria-label")
    assert listed == [] != marked  # every diagnosis is known, so none needs a review
    for form, read in (("csv", read_csv), ("xlsx", read_xlsx)):
        rows = read(admin.http.get("/api/export", params={"format": form, "all": True}).content)
        assert [row["sample_id"] for row in rows if str(row["call_changed"]) == "True"] == marked


def test_a_task_that_is_not_ready_says_what_it_lacks(hub, lab, admin):
    add(hub, lab.draw(4))
    define(hub, DISEASE)
    assert "needs 5 measured subjects per class" in admin.open(HERE).text
    assert "Not ready" in admin.send(f"{HERE}/refresh").text
    admin.open("/tasks/other", 404)


def test_a_changed_call_waits_until_it_is_acknowledged(hub, lab, reference, admin):
    add(hub, lab.draw(8, labelled=False))
    hub.wait()
    promote_a_wrong_model(hub, reference)
    first, *others = hub.reviews.page().items
    assert str(first.seq) in admin.open("/audit").all("input", "value")
    assert "Call changed" in admin.open("/sample", id=first.sample_id).text
    admin.send("/audit/acknowledge", 400)

    left = admin.colleague("submitter").send("/audit/acknowledge", seq=first.seq, note="phoned")
    assert left.all("input", "value") == [str(entry.seq) for entry in others]
    text = admin.open("/audit/ledger", q="phoned").text
    assert f"a submitter Acknowledged {first.sample_id}" in text
    assert "Verified." in admin.send("/audit/verify").text


def test_the_ledger_is_paged_to_its_first_entry(hub, reference, admin):
    path, hashes = "/audit/ledger", 0
    while path:
        page = admin.open(path)
        hashes += sum(tag == "code" for tag, _ in page.elements)
        path = next((link for link in page.all("a", "href") if "before=" in link), None)
    assert hashes == hub.audit.head().seq > 50
