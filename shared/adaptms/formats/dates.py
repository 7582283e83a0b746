"""Dates as people type them, to ISO 8601."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import lru_cache

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:[T, ]+(?P<time>\d\d?:\d\d\S*?) ?(?P<half>[ap]m)?)?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]" + _YEAR,
        # No country writes the month first between points.
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?" + _YEAR,
        rf"(?P<day>\d\d?)[-. ]*{_MONTH}[-, ]*{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
    )
]


class AmbiguousDateError(ValueError):
    """The day and the month could be either way round."""


@lru_cache(maxsize=1024)  # each is asked for its order first
def _parts(text: str) -> dict[str, str]:
    return next((m.groupdict("") for form in _FORMS if (m := form.fullmatch(text))), {})


def is_date(text: str) -> bool:
    return bool(_parts(text))


def evident_order(cells: Iterable[str]) -> str | None:
    """ "day-first" or "month-first", if some cells can be read only so and none the other way."""
    pairs = [(int(p["first"]), int(p["second"])) for p in map(_parts, cells) if "first" in p]
    day_first, month_first = any(a > 12 for a, _ in pairs), any(b > 12 for _, b in pairs)
    return None if day_first == month_first else "day-first" if day_first else "month-first"


def iso_date(text: str, order: str | None) -> str:
    """Raises ValueError for what is no date. A time of day is kept, unless it is midnight."""
    parts = _parts(text)
    if not parts:
        return _from_digits(text)
    if "first" in parts:
        day, month = parts["first"], parts["second"]
        if order is None and int(day) != int(month):
            raise AmbiguousDateError(text)
        if order == "month-first":
            day, month = month, day
    else:
        day, month = parts["day"], parts["month"].lower()
    year = int(parts["year"])
    if year < 100:  # a sheet's dates lie in the past
        year += 2000 if 2000 + year <= date.today().year else 1900
    when = date(year, int(month) if month.isdigit() else _MONTHS.index(month) + 1, int(day))
    hour, _, rest = (parts["time"] or "0:00").partition(":")
    hours = int(hour) % 12 + 12 * (parts["half"].lower() == "pm") if parts["half"] else int(hour)
    return iso_moment(datetime.combine(when, time.fromisoformat(f"{hours:02}:{rest}")))


def iso_moment(moment: datetime) -> str:
    return moment.isoformat().removesuffix("T00:00:00")


def _from_digits(text: str) -> str:
    if re.fullmatch(r"(19|20)\d\d(-(0[1-9]|1[0-2]))?", text):  # known to the year or month only
        return text
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):  # a spreadsheet's count of days
        return iso_moment(datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400)))
    return iso_moment(datetime.fromisoformat(text))
