import random
import re

import pytest
from pydantic import ValidationError

from adaptms.domain.errors import InputError
from adaptms.domain.expressions import read_classes, read_filter, read_filters
from adaptms.domain.question import same_question
from adaptms.domain.task import Task


def task(*classes, where=(), label="grade"):
    named = read_classes(label, classes or ("0", "1"))._asdict()
    return Task(name="t", label=label, where=list(where), **named)


@pytest.mark.parametrize(
    ("text", "column", "met", "unmet"),
    [
        ("age>60", "age", ["60.5", "1e2", ">89", ">60"], ["60", "old", ">=60", "<90", "nan"]),
        (" Age ≥ 60 ", "age", ["60.0"], ["59.9"]),
        ("60<age", "age", ["61"], ["60"]),
        ("40 <= age < 60", "age", ["40", "59"], ["39", "60", ">50"]),
        ("60>age>=40", "age", ["40", "59"], ["39", "60"]),
        ("crp<=-0.5", "crp", ["-1", "<-2"], ["0"]),
        ("days in hospital>5", "days in hospital", ["6"], ["5"]),
        ("site in A, b", "site", ["a", "B "], ["C", "A,B"]),
        ("site IN ('A','B')", "site", ["A", "B"], ["C"]),
        ('"days in bed" in 1,2', "days in bed", ["1.0"], ["3"]),
        ('site in "Kiel, North",B', "site", ["Kiel, North"], ["Kiel"]),
        ("site not in A,B", "site", ["C"], ["a"]),
        ("site!=A", "site", ["B"], ["A"]),
        ("band in <40,>60", "band", ["<40", ">60"], ["70"]),
        ("taken>=2024-03-01", "taken", ["2024-03-01T08:00"], ["2024-02-29", "2024", "99999999"]),
        ("band=>60", "band", [">60"], ["70"]),
        ("site=A,B", "site", ["A,B"], ["A"]),
        ("age>60=yes", "age>60", ["yes"], ["70"]),
        ("ward=Head and neck", "ward", ["head and neck"], ["head"]),
        ("x=__import__('os')", "x", ["__import__('os')"], ["os"]),
    ],
)
def test_what_a_filter_admits(text, column, met, unmet):
    found = read_filter(text)
    assert found.column == column
    assert [value for value in met + unmet if found.condition.admits(value)] == met


@pytest.mark.parametrize(
    ("texts", "fix"),
    [
        (["age"], "write it as COLUMN=VALUE"),
        (["age="], "write it as"),
        (["age>sixty"], '"sixty" is not a number'),
        (["age>60,5"], "not a number such as 60 or 0.5"),
        (["age>inf"], "not a number"),
        (["60<age<40"], "the lower bound comes first"),
        (["40<age>60"], "runs one way"),
        (["1<taken<2024-01-01"], "both numbers or both dates"),
        (["age>60 and sex=F"], "a filter of its own"),
        (["sex=F or age>60"], "a filter of its own"),
        (["site in A,B and age>60"], "a filter of its own"),
        (["site in A,,B"], "one comma between"),
        (['site in "A,B'], "double quotes"),
        (["days in bed in 1,2"], "double quotes"),
        (["site=A", "Site=B"], "write site in A,B"),
        (["age>60", "age<=60"], "cannot be both over 60 and at most 60"),
        (["a in " + ",".join(map(str, range(201)))], "1 to 200 values"),
        (["a=" + "b" * 2000], "over 2,000 characters"),
        (["a=b"] * 51, "at most 50 filters"),
    ],
)
def test_a_refusal_names_the_fix(texts, fix):
    with pytest.raises(InputError, match=re.escape(fix)):
        read_filters(texts)


def test_any_text_is_read_or_refused():
    rng, read = random.Random(0), 0
    parts = ["a", "b c", " in ", " not", *"<>=!,\"'()≥ :", "1", "-2.5", "2024-01-01"]
    for _ in range(5000):
        try:
            text = "".join(rng.choices(parts, k=rng.randint(1, 7)))
            made = task("0", "1", where=[text])
        except (InputError, ValidationError):
            continue
        read += 1
        assert Task.model_validate_json(made.model_dump_json()) == made
    assert read > 200


def test_classes_overlap_exactly_when_a_value_is_in_both():
    rng, values = random.Random(1), [str(n / 2) for n in range(-2, 12)]
    forms = ["grade<{}", "grade<={}", "grade>{}", "grade>={}", "grade!={}", "grade in {},{}"]
    forms += ["{}<=grade<={}", "grade not in {},{}"]
    for _ in range(500):
        texts = [rng.choice(forms).format(*sorted(rng.choices(range(5), k=2))) for _ in "ab"]
        one, other = (read_filter(text).condition for text in texts)
        if any(one.admits(value) and other.admits(value) for value in values):
            with pytest.raises(ValidationError, match="overlap where"):
                task(f"a: {texts[0]}", f"b: {texts[1]}")
        else:
            made = task(f"a: {texts[0]}", f"b: {texts[1]}")
            found = [made.class_of({"grade": value}) for value in values]
            assert found == [0 if one.admits(v) else 1 if other.admits(v) else None for v in values]
            assert made.class_of({}) is None


def test_a_plain_class_may_not_lie_in_a_range():
    with pytest.raises(ValidationError, match='overlap where "grade" is 7'):
        task("7", "grade>=6")


def test_two_spellings_are_one_question():
    one = task("grade<6", "grade in 6,7", where=["age>40", "age<=60", "site in A,b", "sex in F"])
    spelt = ["sex=f", "site in (B, a)", "40.0 < Age ≤ 6e1"]
    assert same_question(one, task("Grade in 7.0, 6", "6>grade", where=spelt))
    assert not same_question(one, task("grade<6", "grade in 6,7", where=[*spelt, "age<60"]))
    assert not same_question(task("a: grade<6", "b: grade>6"), task("a: grade<5", "b: grade>6"))


def test_stored_values_that_look_like_expressions_stay_values():
    stored = '{"name":"t","label":"age","classes":["age<=60",">60"],"where":{"site":"in A,B"}}'
    made = Task.model_validate_json(stored)
    assert made.model_dump_json(exclude_defaults=True) == stored  # of which a model's id is made
    assert made.class_of({"age": ">60", "site": "in A,B"}) == 1
    assert made.class_of({"age": "50", "site": "in A,B"}) is None
    assert made.excludes({"site": "A"})
    assert "for a cut-off, write age>60" in made.lacks([(str(n), 0) for n in range(9)])


def test_a_range_of_the_label_narrows_the_reference_and_excludes_nobody():
    made = task("grade<6", "grade>=6", where=["grade>0"])
    assert made.class_of({"grade": "0"}) is None
    assert made.excludes({"grade": "0"}) is None and not made.filters
