import inspect
import json

from hypothesis import given
from hypothesis import strategies as st

from adaptms.domain.task import Policy, Task
from adaptms.formats.options import ReadOptions
from adaptms_services.cli.main import COMMANDS
from adaptms_services.cli.options import read_options
from adaptms_services.cli.output import plain


def test_every_command_has_help_and_takes_a_home(adaptms):
    overview = adaptms("--help").out
    for name in (name for topic in COMMANDS.values() for name in topic):
        assert f"  {name} " in overview and "--home" in adaptms(f"{name} --help").out
    assert "Did you mean 'results'" in adaptms("result", code=2).err


def test_help_shows_the_defaults_of_a_task(adaptms):
    shown = " ".join(adaptms("task add --help").out.split())
    for field in ("method", "selector", "classifier", "alpha", "min_per_class"):
        assert f"[default: {Task.model_fields[field].default}]" in shown


def test_every_read_option_is_on_the_command_line():
    assert inspect.signature(read_options).parameters.keys() == ReadOptions.model_fields.keys()


def test_every_field_of_a_task_and_its_policy_can_be_set(adaptms, tmp_path):
    settings = {"label": "diagnosis", "classes": ["control", "case"], "shuffle_labels": False}
    study = {"settings": settings, "panel": ["P1"], "where": {"site": "north"}, "inputs": []}
    study |= {"models": {}, "warnings": [], "subjects": []}
    (tmp_path / "summary.json").write_text(json.dumps(study))
    [found] = adaptms(
        "task add all --panel . --method paper --top 7 --selector anova --classifier forest "
        "--covariate sex --match age --exact sex --caliper age=5 --cohort-size 20 --cohort-floor 8 "
        "--reselect --prevalence 0.2 --alpha 0.05 --min-per-class 50 --after disease=case "
        "--horizon collected_at=60 --every 10m --min-new-labels 3 --approval manual "
        "--class control --class case:diagnosis!=control "
        "--release manual --max-reference 500 "
        "--rescore none --json"
    ).rows
    given = Task(**found["task"]).model_dump(exclude_defaults=True)
    assert {*given, "numeric"} == Task.model_fields.keys()  # which takes the place of classes
    assert (found["task"]["prevalence"], found["policy"]["every_seconds"]) == ({"case": 0.2}, 600)
    [timed] = adaptms("task add all --panel . --min-per-class 50 --json --cron", "0 2 * * *").rows
    policies = [
        Policy(**task["policy"]).model_dump(exclude_defaults=True) for task in (found, timed)
    ]
    assert {*policies[0], *policies[1]} == Policy.model_fields.keys()
    adaptms("task remove all")
    assert [task["name"] for task in adaptms("task list --json").rows] == ["disease"]


@given(st.text(min_size=1))
def test_any_text_is_shown_without_control_characters(text):
    assert plain([{text: text}]).isprintable()
    assert plain(text) == text or not text.isprintable()
