"""The terms in which a format is described, and how they are found in a header."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from adaptms.formats.options import Scale

# Where a family's name stands in a column title. `~` is any punctuation, as R turns all of it
# into points. The groups are `run`, or `plex` with the channel's `number`, or Proteome Discoverer's
# `file` with all that follows it.
ALONE = "{}"
BEFORE = r"{}(?:[ ._](?P<run>.+))?"
AFTER = r"(?:(?P<run>.+)[ ._])?{}"

EITHER = r"(?:(?P<run>.+)[ ._])?{}(?(run)|(?:[ .](?P<name>.+))?)"


@lru_cache(maxsize=65_536)
def key(title: str) -> str:
    """The form in which titles are compared: `Majority.protein.IDs` is `Majority protein IDs`."""
    return re.sub(r"[\W_]+", "", title).casefold()


class Columns:
    """A header's titles, to be looked up in any spelling."""

    def __init__(self, titles: list[str]) -> None:
        self.titles = titles
        self._position = {key(title): i for i, title in reversed(list(enumerate(titles)))}

    def find(self, titles: Iterable[str]) -> int | None:
        """The position of the first of these titles that the header has."""
        return next((self._position[k] for k in map(key, titles) if k in self._position), None)

    def has(self, *titles: str) -> bool:
        return all(key(title) in self._position for title in titles)


@dataclass(frozen=True)
class Family:
    """One quantity: a column for each run or, in a long table, a single column."""

    name: str
    kind: str  # equal for two families only if their values are comparable
    form: str = ALONE
    scale: Scale | None = None  # where the format fixes it
    may_be_ln: bool = True  # whether its logarithms can be natural ones
    has_zero: bool = False  # 0 is a value like any other

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        name = "~".join(key(self.name))
        return re.compile(self.form.format(name).replace("~", r"[\W_]*"), re.IGNORECASE)


@dataclass(frozen=True)
class QValues:
    """The limits that a format's manual sets, for the files that it sets them for."""

    limits: Mapping[str, float]  # title -> the largest q-value that is kept
    marks: tuple[str, ...] = ()  # the file has one of these columns
    filled: str = ""  # and this one is not all zeros


@dataclass(frozen=True)
class Layout:
    """A format. Of each tuple of titles, the first that a file has is used."""

    name: str
    ids: tuple[str, ...]
    families: tuple[Family, ...]  # best first
    marks: tuple[str, ...] = ()  # one of these must be there too
    unless: tuple[str, ...] = ()  # and none of these
    genes: tuple[str, ...] = ()
    level: str = "protein"

    id_suffix: tuple[str, ...] = ()  # what tells rows of one id apart
    group: tuple[str, ...] = ()  # where each member of a protein group has a row of its own
    tidy_id: Callable[[str], str] | None = None  # from the format's spelling to the usual one
    q_values: tuple[QValues, ...] = ()  # the first set that applies
    flags: Mapping[str, str] = field(default_factory=dict)  # title -> why its rows are dropped

    # The runs are the columns that are not annotation, under no family's name.
    bare: bool = False
    after: tuple[str, ...] = ()  # they follow this column, which must be there
    means_between: tuple[str, ...] = ()  # two columns with the means of groups between them
    channels: bool = False  # they are TMT channels under their samples' names
    baseline: tuple[str, ...] = ()  # the reference channel's intensity, already applied

    runs: tuple[str, ...] = ()  # the column of runs, in a long or a transposed table
    run_suffix: tuple[str, ...] = ()
    about: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # metadata <- titles
    repeats: tuple[str, ...] = ()  # the keys of `about` that tell runs of one name apart

    # Each row is a run. `ids`, `genes` and `flags` are then the titles of rows above the table.
    transposed: bool = False
    id_pattern: str = ""  # of the title of a column of quantities
    footer: tuple[str, ...] = ()  # how the rows below the runs begin

    decimal_comma: str = ""  # a warning, where the engine goes wrong under such a locale
