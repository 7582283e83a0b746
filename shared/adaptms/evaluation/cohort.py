"""Who was studied, by group: a paper's first table. Discovery studies have it too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median, mode, quantiles
from typing import NamedTuple

from adaptms.domain.names import category, number, spellings
from adaptms.domain.types import Metadata, Value
from adaptms.reports.exports import Table

NOT_STATED = "not stated"
MOST_LEVELS = 30  # more suggest a column of ids

_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
_NEVER_NUMBERS = ("sex", "site", "batch", "plex", "plate", "instrument")


class Member(NamedTuple):
    """One run."""

    subject: str
    group: str
    metadata: Metadata
    depth: int


class Characteristic(Value):
    """One entry for each of the cohort's groups."""

    name: str
    level: str = ""
    subjects: list[int]  # at this level, or with a number
    quartiles: list[list[float] | None] | None = None  # of a number


class Cohort(Value):
    """A subject counts once in each group that they have runs in, and once in the last."""

    groups: list[str]  # the last is everyone
    subjects: list[int]
    runs: list[int]
    characteristics: list[Characteristic]


def sex_of(metadata: Metadata) -> str | None:
    """A code such as 1 stays as it is: labs differ on what it means."""
    stated = metadata.get("sex")
    return stated and _SEXES.get(category(stated), stated)


def cohort_of(
    members: Sequence[Member], groups: Sequence[str], columns: Iterable[str], site: str = "site"
) -> Cohort:
    """Age, sex, site and these `columns`, where anyone states them, and each run's depth."""
    sides = [[i for i, member in enumerate(members) if member.group == g] for g in groups]
    subjects = []
    for side in (*sides, range(len(members))):
        rows_of = defaultdict(list)
        for row in side:
            rows_of[members[row].subject].append(row)
        subjects.append(list(rows_of.values()))
    found: list[Characteristic] = []
    for column in dict.fromkeys(("age", "sex", site, *columns)):
        texts = [sex_of(m.metadata) if column == "sex" else m.metadata.get(column) for m in members]
        numbers = [number(text) for text in texts]
        stated, numeric = sum(map(bool, texts)), [x for x in numbers if x is not None]
        # A few cells such as ">89" leave a column a number; a 0 or 1 is a category.
        if (
            column not in (site, *_NEVER_NUMBERS)
            and len(set(numeric)) > 2
            and len(numeric) > stated / 2
        ):
            found += _of_numbers(column, numbers, subjects)
        elif stated:
            found += _of_levels(column, spellings(text or "" for text in texts), subjects)
    found += _of_numbers("proteins per run", [member.depth for member in members], subjects)
    return Cohort(
        groups=[*groups, "All"],
        subjects=[len(side) for side in subjects],
        runs=[*map(len, sides), len(members)],
        characteristics=found,
    )


def cohort_table(cohort: Cohort, title: str) -> Table:
    rows: list[list[str | int]] = [["Subjects", "", *cohort.subjects], ["Runs", "", *cohort.runs]]
    for one in cohort.characteristics:
        if one.quartiles:
            level = "median (quartiles)"
            cells = ["{1} ({0} to {2})".format(*map(_brief, q)) if q else "" for q in one.quartiles]
        else:
            level, counts = one.level, zip(one.subjects, cohort.subjects, strict=True)
            cells = [f"{n} ({n / of:.0%})" if of else "0" for n, of in counts]
        rows.append([one.name[0].upper() + one.name[1:], level, *cells])
    return Table(title, ["Characteristic", "Level", *cohort.groups], rows, texts=2)


def _of_numbers(
    name: str, values: Sequence[float | None], subjects: list[list[list[int]]]
) -> Iterator[Characteristic]:
    known = [
        [median(own) for rows in side if (own := [x for r in rows if (x := values[r]) is not None])]
        for side in subjects
    ]
    # `quantiles` wants two values.
    spreads = [quantiles(x * (1 + (len(x) == 1)), method="inclusive") if x else None for x in known]
    yield Characteristic(name=name, subjects=[*map(len, known)], quartiles=spreads)
    lacking = [len(side) - len(own) for side, own in zip(subjects, known, strict=True)]
    if any(lacking):
        yield Characteristic(name=name, level=NOT_STATED, subjects=lacking)


def _of_levels(
    name: str, values: list[str], subjects: list[list[list[int]]]
) -> Iterator[Characteristic]:
    """A subject whose runs differ goes with their commonest."""
    usual = [
        [mode([values[row] for row in rows if values[row]] or [""]) for rows in side]
        for side in subjects
    ]
    levels = sorted({level for side in usual for level in side}, key=lambda v: (not v, v))
    for level in levels if len(levels) <= MOST_LEVELS else ():
        counts = [side.count(level) for side in usual]
        yield Characteristic(name=name, level=level or NOT_STATED, subjects=counts)


def _brief(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
