import pytest

from adaptms.simulation.files import write_matrix, write_sheet
from tests.integration.hub.steps import add, described, results


@pytest.fixture
def files(lab, tmp_path):
    samples = lab.draw(20)
    matrix, sheet = (
        write_matrix(samples, tmp_path / "m.tsv"),
        write_sheet(samples, tmp_path / "s.csv"),
    )
    return [("files", ("m.tsv", matrix.read_bytes())), ("sheet", ("s.csv", sheet.read_bytes()))]


def test_reading_stores_nothing_until_it_is_confirmed(hub, admin, files):
    broken = ("files", ("broken.tsv", b"nothing of use"))
    text = (read := admin.send("/start", files=[*files, broken])).text
    assert "Store 20 samples" in text and "Leaves out the 1 file" in text
    assert hub.audit.head().seq == 0
    assert not list((hub.home / "scratch").iterdir())

    text = admin.press(read, "Store", files=[*files, broken]).text
    assert "Stored: 20 new samples" in text and "Refused: broken.tsv" in text
    assert "broken.tsv" in admin.open("/samples/refused").text
    assert "Already stored under the same name: 20" in admin.send("/start", files=files).text


def test_only_what_was_shown_is_stored(hub, admin, files):
    read = admin.send("/start", files=files)
    edited = [files[0], ("sheet", ("s.csv", files[1][1][1].replace(b"case", b"control")))]
    for other in ({"files": edited}, {"files": files[:1]}, {"files": files, "site": "south"}):
        assert "Nothing was stored" in admin.press(read, "Store", 400, **other).text
    assert hub.audit.head().seq == 0


@pytest.mark.parametrize(
    ("control", "other"),
    [
        ("normal", "abnormal"),
        ("healthy", "not healthy"),
        ("No pharyngitis", "Pharyngitis"),
        ("HC", "non-responder"),
    ],
)
def test_the_control_is_suggested_by_whole_words_and_subjects_are_counted(
    hub, lab, admin, control, other
):
    visits = [described(s, diagnosis=control) for s in lab.draw(6, visits=3)]
    add(hub, [*(described(s, diagnosis=other) for s in lab.draw(8)), *visits])
    page = admin.open("/start/task")
    checked = {a["name"]: a["value"] for _, a in page.elements if "checked" in a}
    assert checked == {"classes": other, "control": control}
    assert f"{control} too few: a class needs 5 subjects 2 6" in page.text


def test_a_sheet_with_its_own_column_names_is_asked_about(hub, admin, files):
    own = [files[0], ("sheet", ("s.csv", files[1][1][1].replace(b"sample_id", b'"Probe, Nr"')))]
    assert "The files leave this open" in admin.send("/start", 400, files=own).text
    form = {"files": own, "columns": "sample_id=Probe, Nr; site=site"}
    admin.press(admin.send("/start", **form), "Store", **form)
    assert all("diagnosis" in about for about in hub.browsing.metadata().values())


@pytest.mark.parametrize(
    ("fields", "complaint"), [({"q_value": "many"}, "q_value"), ({"encoding": "x"}, "no encoding")]
)
def test_a_bad_option_is_explained(admin, files, fields, complaint):
    assert complaint in admin.send("/start", 400, files=files, **fields).text


def test_the_form_suggests_a_task_and_explains_a_mistake(hub, lab, admin):
    add(hub, lab.draw(20))
    inputs = [about for tag, about in admin.open("/start/task").elements if tag == "input"]
    assert {(about["name"], about["value"]) for about in inputs if "checked" in about} == {
        ("control", "control"),
        ("classes", "control"),
        ("classes", "case"),
    }
    form = {"label": "diagnosis", "control": "control", "classes": ["control", "case"], "name": "d"}
    assert (
        "at least one other"
        in admin.press("/start/task", "Define", 400, **form | {"classes": []}).text
    )
    assert (
        "cannot name a task"
        in admin.press("/start/task", "Define", 400, **form | {"name": "a b"}).text
    )
    assert not hub.tasks.records()

    assert (
        "Learnt from 20 samples" in admin.press("/start/task", "Define", **form, match="age").text
    )
    assert hub.tasks.record("d").task.match == ("age",) and len(results(hub)) == 20
    assert "already" in admin.press("/start/task", "Define", 400, **form).text


def test_too_few_samples_are_told_what_is_lacking(hub, lab, admin):
    add(hub, lab.draw(6))
    page = admin.press(
        "/start/task", "Define", label="diagnosis", control="control", classes="case", name="d"
    )
    assert "not ready" in page.text and '"case" has 3' in page.text
