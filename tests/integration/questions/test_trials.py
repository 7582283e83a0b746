import json

import pytest

from adaptms.domain.errors import ConflictError, InputError, NotReadyError
from adaptms_services.cli.main import main
from adaptms_services.client import AccessError
from adaptms_services.hub import Hub
from adaptms_services.questions import StoredCohort
from adaptms_services.web.slices import read_slice
from tests.integration.api.served import served
from tests.integration.hub.steps import add, described, label, results

CLASSES = ["mild: grade<6", "grade>=6"]


@pytest.fixture
def graded(lab):
    """Cases have grade 6 or 7, and controls 3, 4 or 5. Ages run from 30 to 77."""
    return [
        described(s, age=str(30 + i), grade=str(3 + i % 3 if is_control(s) else 6 + i % 2))
        for i, s in enumerate(lab.draw(48))
    ]


@pytest.fixture
def stored(home, graded):
    with Hub(home) as hub:
        add(hub, graded)
    return StoredCohort(home)


def is_control(sample):
    return sample.metadata["diagnosis"] == "control"


def head(home):
    with Hub(home) as hub:
        return hub._store.head


def test_a_trial_records_nothing_and_is_what_its_task_then_gives(stored, home, graded):
    before, older, asked = head(home), graded[11:], graded[20]
    trial = stored.ask("grade", CLASSES, ["age>40"], sample=asked.id)
    assert head(home) == before
    controls = sum(map(is_control, older))
    assert {name: n.subjects for name, n in trial.per_class.items()} == {
        "mild": controls,
        "grade at least 6": len(older) - controls,
    }
    assert 0.5 < trial.accuracy.auc_low < trial.accuracy.auc <= trial.accuracy.auc_high
    assert trial.answer.provenance.cross_fitted
    assert trial.answer.call == ("mild" if is_control(asked) else "grade at least 6")

    stored.define("severity", trial)
    with pytest.raises(ConflictError, match="another name"):
        stored.define("severity", trial)
    with Hub(home) as hub:
        summary = hub.tasks.record("severity").model.summary
        assert (summary.features, summary.metrics.auc) == (trial.features, trial.accuracy.auc)
        assert {r["sample_id"] for r in results(hub)} == {s.id for s in older}
        assert results(hub, asked.id)[0]["probabilities"] == trial.answer.probabilities
        assert hub.tasks.standing("severity").stray_labels == {}
        assert hub.audit.verify(hub.results.choose()).ok
        label(hub, asked.id, age="25")
        assert 'is for age over 40, not "25"' in results(hub, asked.id)[0]["reason"]


def test_a_running_hub_is_asked_by_home_or_by_address(stored, home, graded):
    with served(home) as running:
        trial = stored.ask("grade", CLASSES, "age>40", sample=graded[0].id, method="paper")
        assert trial.answer.reason_code == "not_applicable"
        token = running.hub.tokens.add("a viewer", "viewer", "tester").token
        with pytest.raises(AccessError):
            StoredCohort(url=running.url, token=token).ask("grade", CLASSES)


@pytest.mark.parametrize(
    ("classes", "where", "error", "fix"),
    [
        (["grade<=6", "grade>=6"], [], InputError, "overlap where"),
        (["<6", ">=6"], [], NotReadyError, "for a cut-off, write grade<6"),
        (CLASSES, ["agee>40"], InputError, 'no sample has a column "agee"'),
        (CLASSES, ["age>100"], InputError, "no sample has age over 100"),
        (CLASSES, ["age>72"], NotReadyError, "needs 5 measured subjects per class"),
        (["grade<6"], [], InputError, "at least 2"),
    ],
)
def test_what_cannot_be_asked(stored, classes, where, error, fix):
    with pytest.raises(error, match=fix):
        stored.ask("grade", classes, where)


def test_the_console_tries_a_question_and_makes_it_a_task(hub, admin, graded):
    add(hub, graded)
    form = {"label": "grade", "classes": "\r\n".join(CLASSES), "where": "age>40\r\n"}
    page = admin.open("/start/question", **form, sample=graded[20].id)
    assert 'Is "grade" mild (under 6) or at least 6, where "age" is over 40?' in page.text
    assert "95% interval" in page.text
    assert "Not issued" in page.text and not hub.tasks.records()
    assert "not a number" in admin.open("/start/question", 400, **form | {"where": "age>x"}).text
    assert (
        "cannot name a task"
        in admin.press(admin.open("/start/question", **form), "Make", 400, **form, name="a b").text
    )
    admin.press(admin.open("/start/question", **form), "Make", **form, name="severity")
    assert hub.tasks.record("severity").model.summary.samples == 37
    plain = {"label": "diagnosis", "control": "control", "classes": "case", "name": "young"}
    admin.press("/start/task", "Define", **plain, where="age<60")
    assert hub.tasks.record("young").model.summary.samples == 30
    sliced = admin.http.get("/api/measurements", params={"where": ["age in 31,32,33", "age<33"]})
    assert {s.id for s in read_slice([sliced.content])[0]} == {s.id for s in graded[1:3]}


def test_commands_take_expressions(stored, home, tmp_path, capsys):
    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(["--home", str(home), *line.split(), "--json"])
        out, err = capsys.readouterr()
        assert ended.value.code == 0, err
        return json.loads(out)

    run("task add t --label grade --class 3 --class 7 --where age>40 --min-per-class 50")
    edited = run("task edit t --class grade<6 --class severe:grade>=6")
    assert edited["task"]["class_values"] == {
        "grade under 6": {"below": 6},
        "severe": {"at_least": 6},
    }
    assert sum(edited["reference"].values()) == 37
    found = run(
        f"evaluate --task t --where age>=35 --min-per-class 5 --hold-out age>=66 --quick "
        f"--method paper --repeats 1 --jobs 1 --out {tmp_path / 'out'}"
    )
    assert sorted(d["pipelines"]["paper"]["n"] for d in found["designs"].values()) == [12, 31]
