"""The ledger as people and programs see it."""

from typing import NamedTuple

import orjson
from pydantic import Field

from adaptms.domain.events import Event, Kind, read_event
from adaptms.domain.types import Json, Value


class Head(NamedTuple):
    """The end of the chain. Kept elsewhere, it vouches for everything before it."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


class LedgerEntry(Value):
    """One entry, without its payload."""

    seq: int
    at: str
    actor: str
    kind: Kind
    sample_id: str | None
    task: str | None
    body: Json = Field(description="As it was stored, so by the version of its kind at the time.")
    erased: bool
    digest: str = Field(description="Of its content; its hash follows from this.")
    hash: str

    def event(self) -> Event | None:
        """What it records; None once erased."""
        if self.erased:
            return None
        header = self.seq, self.at, self.actor, self.kind, self.sample_id, self.task
        return read_event(orjson.dumps(self.body).decode(), *header)


class _Row(Value):
    seq: int
    kind: str | None = None
    sample_id: str | None = None
    task: str | None = None


class Problem(_Row):
    """An entry that is not as it should be."""

    problem: str
    lost: bool = Field(default=False, description="A loss on record, and not yet accepted.")


class NotReplayable(_Row):
    """A result that is intact, as far as can be told, and cannot be computed again."""

    result_id: str | None
    reason: str


class Loss(Value):
    """Entries that were acknowledged, and are gone."""

    first: int
    last: int


class Verification(Value):
    """What a verification found. The lists may be cut short; the counts are complete."""

    ok: bool
    head: str
    entries: int
    results_reproduced: int
    problem_count: int
    problems: list[Problem]
    not_replayable_count: int
    not_replayable: list[NotReplayable]
    accepted_losses: list[Loss]


class Restored(Value):
    """What the backup held. Its tokens are revoked, as any of them may have been since."""

    home: str
    entries: int
    head: str
    revoked_tokens: list[str]
