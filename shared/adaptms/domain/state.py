"""How far a result may be acted on. The outcome never changes; its state does."""

from typing import Literal

from pydantic import Field

from adaptms.domain.types import Value

State = Literal["final", "preliminary", "released", "amended", "on_hold", "superseded"]


class Stated(Value):
    """A result's state: as issued on the streams, and as it is now everywhere else."""

    state: State = "final"
    state_reason: str | None = Field(default=None, description="Of a hold or an amendment.")
    released_by: str | None = None
    released_at: str | None = None
    newer_result: str | None = Field(
        default=None, description="Of a released result: the latest, which may amend it."
    )
