"""Filters and classes as people type them: `age>60`, `site in A,B`, `severe: grade>=6`.

Text is read once, where it is typed, and never run. A stored task holds `Condition`s, so a value
that merely looks like an expression stays a value.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from pydantic import ValidationError

from adaptms.domain.conditions import MOST_VALUES, Condition, simplest
from adaptms.domain.errors import InputError, explain
from adaptms.domain.names import category, fold, number

Where = Mapping[str, str | Condition]  # by column; text is one value, as it stands

MOST_CHARACTERS, MOST_FILTERS = 2000, 50
_FORMS = "COLUMN=VALUE, COLUMN!=VALUE, COLUMN in A,B, COLUMN not in A,B, age>60 or 40<=age<60"

_QUOTED = r'"[^"]+"'
_SIGN = "[<>]=?|[≤≥]"
_WORD = "[^<>=≤≥]"
# Whatever follows a plain `=` is one value: age groups are often spelt ">60".
_EQUAL = re.compile(rf'({_QUOTED}|[^="]*[^=<>!" ]) ?==? ?(.+)')
_UNEQUAL = re.compile(rf'({_QUOTED}|[^="]+?) ?(?:!=|≠|<>) ?(.+)')
_RANGE = re.compile(
    rf'(?:({_WORD}+?) ?({_SIGN}) ?)??({_QUOTED}|[^<>=≤≥",]+?) ?({_SIGN}) ?({_WORD}+)'
)
_SET = re.compile(rf'({_QUOTED}|[^"]+?) (not )?in(?: |(?=[(\[{{]))(.+)', re.IGNORECASE)
_ITEM = re.compile(r""" ?("[^"]*"|'[^']*'|[^,"]*?) ?(?:,|$)""")
_JOINED = re.compile(r"(?: (?:and|or) |&|\|)[^,]*?(?:[<>=≤≥]| in )", re.IGNORECASE)
_FIELDS = {">": "above", ">=": "at_least", "<": "below", "<=": "at_most"}
_PLAIN, _MIRRORED = str.maketrans({"≤": "<=", "≥": ">="}), str.maketrans("<>", "><")


class Filter(NamedTuple):
    column: str  # folded
    condition: Condition


class Classes(NamedTuple):
    """These two fields of a `Task`."""

    classes: tuple[str, ...]
    class_values: dict[str, Condition]


def read_filter(text: str) -> Filter:
    """One condition on one column."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f'"{text[:40]}…" is over {MOST_CHARACTERS:,} characters: shorten it')
    text = " ".join(text.split())
    try:
        column, condition = _parts(text)
    except ValidationError as error:
        raise InputError(f'"{text}": {explain(error)}') from None
    except InputError as error:
        raise InputError(f'"{text}": {error}') from None
    return Filter(fold(_bare(column)), condition)


def read_filters(texts: Iterable[str] | None) -> dict[str, str | Condition]:
    """A task's `where`. All must hold, also those on one column."""
    if len(texts := list(texts or ())) > MOST_FILTERS:
        raise InputError(f"give at most {MOST_FILTERS} filters; a set takes one: site in A,B")
    found: dict[str, Condition] = {}
    for column, condition in map(read_filter, texts):
        if (both := found.get(column, condition).and_also(condition)) is None:
            raise InputError(
                f'"{column}" cannot be both {found[column]} and {condition}. Every filter must '
                f"hold; for either of two values, write {column} in A,B"
            )
        found[column] = both
    return {column: simplest(condition) for column, condition in found.items()}


def read_classes(label: str, texts: Iterable[str]) -> Classes:
    """Each is a value of the label or, if it names the label's column, `[NAME:] CONDITION`."""
    names, values = [], {}
    column = rf'"?{re.escape(fold(label))}"?'
    on_label = re.compile(
        rf"(?:[-+.\de]+ ?(?:{_SIGN}) ?)?{column}(?: ?(?:[<>=≤≥≠]|!=)| (?:not )?in\b)"
        rf"|[-+.\de]+ ?(?:{_SIGN}) ?{column}$"
    )
    for text in texts:
        name, expression = "", text
        if not on_label.match(fold(text)):
            name, _, expression = map(str.strip, text.partition(":"))
        if on_label.match(fold(expression)):
            found = read_filter(expression)
            if found.column != fold(label):
                raise InputError(f'"{text}": a class is a condition on "{label}" alone')
            condition = found.condition
            name = name or _name(found)
            if simplest(condition) != name:
                values[name] = condition
        else:
            name = text
        names.append(name)
    return Classes(tuple(names), values)


def hint(column: str, value: str | Condition) -> str:
    """For a value that no sample has, and that may have been meant as a condition."""
    if not isinstance(value, str):
        return ""
    if found := re.fullmatch(rf"({_SIGN}) ?(\S+)", value):
        return f'; "{value}" is taken as text: for a cut-off, write {column}{found[1]}{found[2]}'
    if re.search("[,|<>=]| in ", value):
        return f'; "{value}" is taken as one value: write {column} in A,B or {column}>=NUMBER'
    return ""


def _name(found: Filter) -> str:
    """The same for every spelling, but for its case."""
    listed = {
        field: [value if number(value) is None else category(value) for value in values]
        for field in ("one_of", "none_of")
        if (values := getattr(found.condition, field))
    }
    words = str(found.condition.model_copy(update=listed))
    return words if "one_of" in listed else f"{found.column} {words}"


def _parts(text: str) -> tuple[str, Condition]:
    if _JOINED.search(re.sub(rf"{_QUOTED}|^[^<>=≤≥]*?(?=[<>=≤≥]| in )", "", text)):
        raise InputError(
            "give each condition as a filter of its own, and all must hold; for either of two "
            "values, write COLUMN in A,B. Put a value that only looks like two in double quotes"
        )
    if found := _EQUAL.fullmatch(text):
        return found[1], Condition(one_of=(_bare(found[2]),))
    if found := _UNEQUAL.fullmatch(text):
        return found[1], Condition(none_of=(_bare(found[2]),))
    if (found := _RANGE.fullmatch(text)) and not found[3].lower().endswith(" in"):
        return _range(*found.groups())
    if found := _SET.fullmatch(text):
        values = _values(found[3])
        return found[1], Condition(none_of=values) if found[2] else Condition(one_of=values)
    raise InputError(f"write it as {_FORMS}")


def _range(
    first: str | None, before: str | None, column: str, after: str, last: str
) -> tuple[str, Condition]:
    sides = [(after, last)]
    if first and before:
        sides.append((before.translate(_PLAIN).translate(_MIRRORED), first))
    elif _bound(column) is not None and _bound(last) is None:  # 60<age
        column, sides = last, [(after.translate(_PLAIN).translate(_MIRRORED), column)]
    bounds = {}
    for sign, text in sides:
        if (bound := _bound(text)) is None:
            raise InputError(f'"{text}" is not a number such as 60 or 0.5, nor a date: 2027-03-31')
        bounds[_FIELDS[sign.translate(_PLAIN)]] = bound
    if len({sign.translate(_PLAIN)[0] for sign, _ in sides}) < len(sides):
        raise InputError("a range runs one way, as in 40<=age<60")
    return column, Condition.model_validate(bounds)


def _bound(text: str) -> float | date | None:
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    return number(text.replace("\N{MINUS SIGN}", "-"))


def _values(text: str) -> tuple[str, ...]:
    if text[0] + text[-1] in ("()", "[]", "{}"):
        text = text[1:-1].strip()
    values: list[str] = []
    at = 0
    while at < len(text):
        if not (found := _ITEM.match(text, at)):
            raise InputError('put double quotes around a whole value: site in "Kiel, North",B')
        if re.search(r"\bin\b", found[1], re.IGNORECASE) and not values and found[1][0] != '"':
            raise InputError('put a column or value that has the word "in" in double quotes')
        values.append(_bare(found[1]))
        at = found.end()
    if not (0 < len(values) <= MOST_VALUES and all(values)):
        raise InputError(f"list 1 to {MOST_VALUES} values, with one comma between each two")
    return tuple(values)


def _bare(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1] if is_quoted else text
