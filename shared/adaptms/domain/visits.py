"""When a subject's visits were: by the date of collection, or by a column of study days."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from adaptms.domain.names import fold, number
from adaptms.domain.types import Metadata

DATE_COLUMN = "collected_at"

_DAYS = {
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|wks?|weeks?": 7.0,
    "mo|mths?|months?": 365.25 / 12,  # a bare "m" may be minutes
    "y|yrs?|years?": 365.25,
}
_AMOUNT = r"[-+]?\d{1,6}(?:\.\d+)?"
_SPANS = [
    (re.compile(rf"({_AMOUNT}) ?(?:{unit})|(?:{unit}) ?({_AMOUNT})"), days)
    for unit, days in _DAYS.items()
]
_VISIT = re.compile(r"(?<![a-z])(days?|weeks?|visit|time ?point)(?![a-z])")
_BENCH = re.compile("acqui|inject|measur|prep|run|stor|freez")
_EPOCH = datetime(1970, 1, 1)


class Times(NamedTuple):
    days: list[float | None]  # for each run; None where its value is no time
    are_dates: bool  # then the days count from 1970


def times_of(runs: Sequence[Metadata], column: str) -> Times:
    """A column holds dates or study days, whichever more of its values are."""
    texts = [run.get(column, "") for run in runs]
    dates = [_date(text) for text in texts]
    # A bare year in the date's own column is no study day.
    days = [None if column == DATE_COLUMN else _study_day(text) for text in texts]
    return Times(dates, True) if dates.count(None) < days.count(None) else Times(days, False)


def time_columns(runs: Sequence[Metadata]) -> list[str]:
    """Those by which at least two of these runs could be put in order."""
    columns = sorted({column for run in runs for column in run})
    return [column for column in columns if len(set(times_of(runs, column).days) - {None}) > 1]


@lru_cache(maxsize=4096)
def is_visit_column(column: str) -> bool:
    """Whether, by its name, it says when a specimen was taken, and not when it was run."""
    return column == DATE_COLUMN or bool(_VISIT.search(column) and not _BENCH.search(column))


def moment(day: float) -> str:
    """The date that `times_of` read."""
    return (_EPOCH + timedelta(seconds=round(day * 86_400))).isoformat().removesuffix("T00:00:00")


def _date(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d", text):
            at = datetime.fromisoformat(text)
            at = at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at
            return (at - _EPOCH) / timedelta(days=1)
    return None


def _study_day(text: str) -> float | None:
    """From `3`, `Day 3`, `D-1`, `72h` or `1week`."""
    for form, days in _SPANS:
        if found := form.fullmatch(fold(text)):
            return float(found[1] or found[2]) * days
    return number(text)
