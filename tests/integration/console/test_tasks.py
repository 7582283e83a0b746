from concurrent.futures import ThreadPoolExecutor

from adaptms.domain.expressions import read_classes
from adaptms.domain.records import TaskRecord
from adaptms.domain.task import Policy, Task
from adaptms_services.web.console import editing
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import (
    DISEASE,
    add,
    changed,
    define,
    described,
    label,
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
    assert "to use version 2 awaits approval" in boss.press(HERE, "Refresh").text
    version = boss.open(f"{HERE}/impact", version=2)
    assert "Awaits approval" in version.text and "Feature list" in version.text
    [proposal] = [link for link in version.all("a", "href") if "proposals/" in link]
    assert "give a reason" in boss.press(proposal, "Approve", 422, reason=" ").text

    text = boss.press(proposal, "Approve", reason="looks right").text
    assert hub.tasks.record("disease").model.version == 2 and "awaits approval." not in text
    assert "Proposed 2 The gate, in a refresh started by a admin" in text
    assert "Promoted 2 a admin Looks right" in text
    for part in ("ROC curve", "Calibration", "Learning curve", "Changes since version 1"):
        assert part in text
    assert "All results 20 of 20" in text and "Site north" in text

    assert (
        "A rollback holds"
        in boss.press(f"{HERE}/impact?version=1", "Roll back", reason="doubt").text
    )
    record = hub.tasks.record("disease")
    assert (record.model.version, record.activation.actor) == (1, "a admin")
    assert "A rollback holds" not in boss.press(HERE, "Lift the hold", reason="cleared").text
    assert not hub.tasks.record("disease").held


def test_a_blocked_candidate_names_its_suspects(hub, lab, reference, admin):
    poisoned = [swapped(sample) for sample in lab.draw(20)]
    add(hub, poisoned)
    suspects = refresh(hub).suspects
    page = admin.open(HERE)
    assert "Version 2 was blocked" in page.text and f"{HERE}/impact?version=2" in page.all(
        "a", "href"
    )
    assert "Promote, though it was blocked" in admin.open(f"{HERE}/impact", version=2).buttons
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
    assert "Not ready" in admin.press(HERE, "Refresh").text
    admin.open("/tasks/other", 404)


def test_a_changed_call_waits_until_it_is_acknowledged(hub, lab, reference, admin):
    add(hub, lab.draw(8, labelled=False))
    hub.wait()
    promote_a_wrong_model(hub, reference)
    first, *others = hub.reviews.page().items
    assert str(first.seq) in admin.open("/audit").all("input", "value")
    assert "Call changed" in admin.open("/sample", id=first.sample_id).text
    admin.press("/audit", "Acknowledge", 400)
    old = admin.open("/audit")

    left = admin.colleague("submitter").press("/audit", "Acknowledge", seq=first.seq, note="phoned")
    assert left.ticks == [str(entry.seq) for entry in others]
    admin.press(old, "Acknowledge", 409, seq=first.seq)
    text = admin.open("/audit/ledger", q="phoned").text
    assert f"a submitter Acknowledged {first.sample_id}" in text
    assert "Verified." in admin.press("/audit/export", "Verify").text


def test_a_decision_happens_once_and_never_from_a_stale_page(hub, lab, reference, admin):
    add(hub, lab.draw(20))
    refresh(hub)
    page, other_tab = (admin.open(f"{HERE}/impact", version=1) for _ in range(2))
    clicks = [Visitor(admin.app, admin.app.state.access.home_token) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        sent = list(pool.map(lambda own: own.press(page, "Roll back", reason="doubt"), clicks))
    assert all("Rolled back to version 1." in answer.text for answer in sent)
    assert "out of date" in admin.press(other_tab, "Roll back", 409, reason="doubt").text
    admin.press(page, "Roll back", 409, reason="another reason")
    admin.send(f"{HERE}/rollback", 409, version=1, reason="without a page")
    assert [made.kind for made in hub.tasks.record("disease").decisions].count("rolled_back") == 1


def test_a_blocked_version_is_never_approved_from_an_old_tab(hub, lab, reference, admin):
    define(hub, DISEASE, approval="manual")
    add(hub, lab.draw(10))
    refresh(hub)
    old_tab = admin.open(f"/audit/proposals/{hub.proposals.open()[0].id}")
    add(hub, map(swapped, batch := lab.draw(20)))
    assert refresh(hub).outcome == "blocked" and "was blocked" in admin.open("/").text
    admin.press(old_tab, "Approve", 409, reason="from before")
    for sample in batch:
        label(hub, sample.id, diagnosis=sample.metadata["diagnosis"])
    refresh(hub)
    text = admin.open(HERE).text
    for state in ("4 Awaits approval", "3 Blocked", "2 Not approved", "1 In use"):
        assert f"Version {state}" in text
    assert "was blocked" not in admin.open("/").text


def test_an_edit_is_shown_first_and_sets_nothing_else_back(hub, reference, admin):
    form = admin.open(f"{HERE}/edit").buttons["See what would change"][1]
    untouched = form | {name.removeprefix("was_"): text for name, text in form.items()}
    assert "Nothing would change" in admin.open(f"{HERE}/edit", **untouched).text
    assert 'column "agee"' in admin.open(f"{HERE}/edit", 400, match="agee").text

    hub.tasks.edit("disease", {}, {"approval": "manual"}, "a colleague")
    head = hub.audit.head()
    shown = admin.open(f"{HERE}/edit", **untouched | {"where": "age>20", "prevalence": "case=0.2"})
    assert "another question" in shown.text and "Less control" not in shown.text
    assert hub.audit.head() == head
    admin.press(shown, "Save")
    record = hub.tasks.record("disease")
    assert (record.task.where["age"].above, record.task.priors) == (20, (0.8, 0.2))
    assert record.policy.approval == "manual"


def test_every_setting_can_be_edited_and_reads_back_as_it_is_shown(hub, lab):
    names = {setting.name for group in editing.SETTINGS.values() for setting in group}
    assert {*Task.model_fields, *Policy.model_fields} - names == {"name", "study", "class_values"}
    classes, values = read_classes("age", ["young: 18<=age<60.5", "age>=60.5"])
    where = ['site in "Kiel, North",B', "sex!=m", "collected_at>2020-01-01"]
    for task in [
        *lab.tasks(),
        Task(name="old", label="age", classes=classes, class_values=values, where=where),
        Task(name="years", label="age", numeric={"unit": "y", "minimum": 0}, calipers={"bmi": 2}),
    ]:
        record = TaskRecord(task, Policy())
        fields, _ = editing._edits(record, editing._texts(record))
        assert Task(name=task.name, **{name: own for name, own in fields.items() if own}) == task


def test_the_ledger_is_searched_in_any_case_and_by_kind_number_or_date(hub, reference, admin):
    label(hub, reference[0].id, physician="Dr Müller")
    hub.models.rollback("disease", "1", "doubt", "tester")
    assert "physician: Dr Müller" in admin.open("/audit/ledger", q="müller").text
    assert "tester Rolled back" in admin.open("/audit/ledger", q="rolled back").text
    assert "Content 7 20" in admin.open("/audit/ledger", q="7").text
    today = hub.audit.search(limit=1).items[0]
    assert today.hash in admin.open("/audit/ledger", q=today.at[:10]).text
    assert "No entry matches" in admin.open("/audit/ledger", q="1999-01-01").text


def test_the_ledger_is_paged_to_its_first_entry(hub, reference, admin):
    path, hashes = "/audit/ledger", 0
    while path:
        page = admin.open(path)
        hashes += sum(tag == "code" for tag, _ in page.elements)
        path = next((link for link in page.all("a", "href") if "before=" in link), None)
    assert hashes == hub.audit.head().seq > 50
