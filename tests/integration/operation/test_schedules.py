"""Schedules read as crontab does, and no setting of the clock stops them."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from adaptms.domain.events import TaskDefined
from adaptms.domain.task import Policy
from adaptms.store import ledger
from adaptms_services.hub import Hub
from adaptms_services.scheduler import triggers
from tests.integration.hub.steps import DISEASE, add, changed, define, eventually

FRIDAY_NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def clock(monkeypatch):
    """The wall clock, which stands where it is set."""

    def set_to(moment):
        monkeypatch.setattr(triggers, "now", lambda: moment)
        monkeypatch.setattr(ledger, "now", lambda: moment.isoformat(timespec="microseconds"))
        monkeypatch.setattr(time, "time", moment.timestamp)

    return set_to


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 2 1,15 * 1", [4, 11, 15, 18]),  # either the day or the weekday
        ("0 2 * * sun-thu", [3, 4, 5, 6, 7, 10]),
        ("0 2 * * Fri-Sun", [2, 3, 8, 9]),
        ("0 2 * * 0", [3, 10]),
        ("0 2 * * 7", [3, 10]),
        ("0 2 * * 1-5", [4, 5, 6, 7, 8, 11]),
    ],
)
def test_a_cron_line_falls_on_the_days_of_crontab(clock, cron, days):
    clock(FRIDAY_NOON)
    is_due, fell = triggers.trigger_of(Policy(cron=cron)), []
    for hour in range(24 * (days[-1] - 1)):
        clock(moment := FRIDAY_NOON + timedelta(hours=hour))
        fell += [(moment.day, moment.hour)] * is_due()
    assert fell == [(day, 2) for day in days]


@pytest.mark.parametrize("cron", ["0 2 30 2 *", "0 2 * *", "* 0 2 * * *", "0 24 * * *", "nightly"])
def test_a_line_that_never_falls_is_refused(adaptms, cron):
    assert f'cron "{cron}"' in adaptms("task edit disease --cron", cron, code=1).err


def test_a_cron_line_follows_a_clock_that_is_set_right(clock):
    clock(FRIDAY_NOON + timedelta(days=365))
    is_due = triggers.trigger_of(Policy(cron="*/5 * * * *"))
    clock(FRIDAY_NOON)
    assert not is_due()
    clock(FRIDAY_NOON + timedelta(minutes=5))
    assert is_due() and not is_due()


def test_models_are_built_with_the_clock_set_back(home, lab, clock, caplog):
    def version(name):
        return (model := hub.tasks.record(name).model) and model.version

    with Hub(home, serving=True) as hub:
        clock(datetime.now(UTC) - timedelta(hours=1))
        other = changed(DISEASE, name="other", method="paper", top=10)
        define(hub, other, every_seconds=0.3, min_new_labels=1)
        eventually(lambda: version("other") == 1)
        # A line that 0.1.0 took gives way to the interval, and stops no other task.
        policy = Policy(cron="0 2 30 2 *", every_seconds=0.3, min_new_labels=1)
        stored = TaskDefined(
            task=hub.tasks.record("disease").task, policy=policy, task_name="disease"
        )
        hub._store.append([stored], "0.1.0")
        add(hub, lab.draw(6))
        eventually(lambda: (version("other"), version("disease")) == (2, 3))
    assert "disease is refreshed every 0.3 s instead" in caplog.text
