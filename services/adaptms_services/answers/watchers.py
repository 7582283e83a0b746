"""What a watcher says of itself, and what the hub makes of that."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from adaptms.domain.types import Value

REPORT_SECONDS = 10.0
LISTED = 50
TEXT_LENGTH = 1000

# Only the hub can tell that a watcher is silent.
Condition = Literal["watching", "folder_lost", "failing", "stalled", "stopped", "silent"]
_Text = Annotated[str, Field(max_length=TEXT_LENGTH)]


class Undelivered(Value):
    """A file or folder of which nothing is stored."""

    name: _Text
    reason: _Text


class WatcherState(Value):
    """One watched folder."""

    model_config = ConfigDict(defer_build=False)  # FastAPI needs that of a request's body

    computer: _Text
    folder: _Text
    condition: Condition
    problem: _Text | None = None
    delivered: Annotated[int, Field(ge=0, lt=2**53)] = 0
    undelivered: Annotated[int, Field(ge=0, lt=2**53)] = 0
    files: Annotated[tuple[Undelivered, ...], Field(max_length=LISTED)] = Field(
        default=(), description="The first of those that are not delivered."
    )


class WatcherStatus(WatcherState):
    """A watcher as the hub last heard of it."""

    heard_at: str = Field(description="The time of its last report, in UTC.")
