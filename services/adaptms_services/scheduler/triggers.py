"""When a policy's refreshes fall. Setting the clock, either way, stops none."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from adaptms.domain.errors import InputError
from adaptms.domain.task import Policy

Trigger = Callable[[], bool]  # whether a refresh has fallen due since it was last asked


def trigger_of(policy: Policy) -> Trigger:
    """Raises InputError for a cron line that cannot be followed."""
    return every(policy.every_seconds) if policy.cron is None else _by_calendar(policy.cron)


def every(seconds: float) -> Trigger:
    """By the time that has passed, whatever the clock says."""
    last = time.monotonic()

    def is_due() -> bool:
        nonlocal last
        if due := time.monotonic() - last >= seconds:
            last = time.monotonic()
        return due

    return is_due


def next_time(cron: str, after: datetime) -> datetime:
    """As crontab reads a line: with both a day of the month and a weekday, either will do."""
    try:
        if len(cron.split()) != 5:
            raise CronSimError("Wrong number of fields")
        # At the end of a range, as in mon-sun, Sunday is day 7.
        return next(CronSim(re.sub(r"(?i)(?<!sun)-sun", "-7", cron), after))
    except (CronSimError, ValueError, StopIteration) as error:
        raise InputError(
            f'cron "{cron}": {str(error).lower() or "it never comes"}. Give five fields (minute, '
            'hour, day, month, weekday) that name a date which comes, such as "0 2 * * *".'
        ) from None


def now() -> datetime:
    return datetime.now(UTC)


def _by_calendar(cron: str) -> Trigger:
    asked = now()
    coming = next_time(cron, asked)

    def is_due() -> bool:
        nonlocal asked, coming
        before, asked = asked, now()
        if (due := asked >= coming) or asked < before:
            coming = next_time(cron, asked)
        return due

    return is_due
