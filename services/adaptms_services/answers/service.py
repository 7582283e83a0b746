"""Answers about the hub itself."""

from typing import Literal

from pydantic import Field

from adaptms.domain.events import Refused
from adaptms.domain.types import Value
from adaptms_services.answers.audit import Identity
from adaptms_services.answers.redis import RedisStatus
from adaptms_services.answers.sites import SiteState
from adaptms_services.answers.tasks import TaskStanding
from adaptms_services.answers.watchers import WatcherStatus

Code = Literal[
    "bad_input",
    "unauthenticated",
    "forbidden",
    "not_found",
    "not_ready",
    "conflict",
    "too_large",
    "busy",
    "unavailable",
    "fault",
]


class Failure(Value):
    error: str = Field(description="What, where, and what to do.")
    code: Code


class Health(Value):
    status: Literal["ok"] = "ok"
    proof: str | None = Field(default=None, exclude_if=lambda proof: proof is None)


class Readiness(Value):
    ready: bool
    checks: dict[str, bool]
    problem: str | None = Field(description="Why the store cannot be written.")


class Backlog(Value):
    """Samples that may have a result due."""

    new: int
    rescoring: int
    out: int = Field(description="With a worker.")

    @property
    def total(self) -> int:
        return self.new + self.rescoring + self.out


class Contents(Value):
    """What a store holds."""

    samples: int
    awaiting: int = Field(description="Rows of sheets whose runs have not come.")
    conflicts: int = Field(description="Runs under ids in use, held until a person settles them.")
    mix_ups: int = Field(description="Specimens whose runs differ in subject or label.")
    withdrawn: int
    results: int
    to_release: int = Field(description="Results that wait for a person.")
    to_review: int = Field(description="Changed calls that do.")
    ledger_entries: int
    tasks: list[TaskStanding]
    sites: list[SiteState]
    refused: list[Refused] = Field(description="The latest.")
    warnings: list[str] = Field(description="Lost entries, or an erasure that is not finished.")


class Status(Contents):
    version: str
    home: str
    serving: bool
    you: Identity | None
    backlog: Backlog | None
    scorers: int | None
    problem: str | None = Field(description="Why results are not being recorded.")
    redis: RedisStatus | None
    watchers: list[WatcherStatus]


class Removed(Value):
    removed: str
