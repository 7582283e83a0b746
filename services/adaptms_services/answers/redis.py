"""Answers about the Redis streams."""

from typing import Literal

from pydantic import Field

from adaptms.domain.types import Value


class Heartbeat(Value):
    """A living worker. Every release can read every other's."""

    name: str
    host: str = ""
    pid: int = 0
    software: dict[str, str] = Field(default_factory=dict)
    scored: int = 0
    build: str = Field(default="unknown", description="A hash of its code.")


class RedisStatus(Value):
    address: str
    connected: bool
    workers: list[Heartbeat]
    refused_workers: list[str] = Field(description="They run another version, and get no work.")
    unread: int
    dead: int
    problem: str | None = Field(description="Why work has stopped.")
    warnings: list[str] = Field(description="For the operator, since the hub started.")


class DeadLetter(Value):
    """An event that was refused, or a job that was given up."""

    kind: Literal["event", "job"]
    at: str
    reason: str
    sample_id: str | None = None
    entry_id: str | None = None
    subject: str | None = None
    event: str | None = Field(
        default=None, description="Its text, unless too large, not UTF-8 or erased."
    )
    task: str | None = None
    result_id: str | None = Field(
        default=None, description="Of the `no_call` that was issued for a job."
    )
    seq: int | None = None


class ListedLetter(DeadLetter):
    """With only the start of its event."""

    id: str
    retryable: bool


class Retried(Value):
    retried: int
