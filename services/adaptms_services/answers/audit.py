"""Answers about the ledger, withdrawals and access."""

from typing import get_args

from pydantic import Field

from adaptms.domain.events import Role
from adaptms.domain.types import Value


class LedgerHead(Value):
    """The end of the chain. Kept elsewhere, it vouches for everything before it."""

    head: str = Field(description="SEQ:HASH")
    seq: int
    store: str


class AffectedResult(Value):
    result_id: str
    sample_id: str
    task: str


class Withdrawal(Value):
    samples: list[str]
    erased: bool
    models: dict[str, str | None] = Field(description="Now in use, by task.")
    results: list[AffectedResult] = Field(description="The last 10,000 that used the samples.")
    result_count: int
    source_files: list[str]
    out_of_reach: list[str] = Field(description="What an erasure cannot remove.")


class Identity(Value):
    """The holder of a token."""

    name: str
    role: Role

    def may(self, role: Role) -> bool:
        """Each role includes those before it."""
        return get_args(Role).index(self.role) >= get_args(Role).index(role)


class NamedToken(Identity):
    added_by: str
    added_at: str


class NewToken(Identity):
    token: str = Field(description="In this answer only: the store keeps its hash.")


class Revoked(Value):
    revoked: str
