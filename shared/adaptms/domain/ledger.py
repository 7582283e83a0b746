"""The ledger as people and programs see it."""

from typing import NamedTuple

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
        return read_event(dict(self.body), *header)
