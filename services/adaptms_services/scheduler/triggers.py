"""When a policy's refreshes fall."""

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from adaptms.domain.errors import InputError
from adaptms.domain.task import Policy

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")


def trigger_of(policy: Policy) -> BaseTrigger:
    """Raises InputError for a cron line that cannot be followed."""
    if policy.cron is None:
        return IntervalTrigger(seconds=policy.every_seconds, timezone="UTC")
    try:
        *first, weekday = policy.cron.split()
        return CronTrigger.from_crontab(" ".join([*first, _by_name(weekday)]), timezone="UTC")
    except (ValueError, IndexError) as error:
        raise InputError(
            f'cron "{policy.cron}": {error}. Give five fields, such as "0 2 * * *".'
        ) from None


def _by_name(weekday: str) -> str:
    """APScheduler counts weekdays from Monday, and cron from Sunday."""
    days = []
    for part in weekday.split(","):
        span, _, step = part.replace("*", "0-6").partition("/")
        start, _, end = span.partition("-")
        if start.isdigit():
            numbers = range(int(start), int(end or start) + 1, int(step or 1))
            days += [_WEEKDAYS[number] for number in numbers]
        else:
            days.append(part)
    return ",".join(days)
