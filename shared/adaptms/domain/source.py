"""Where a measurement came from."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from adaptms.domain.types import Value

# Format 1 stored whatever a sender put here.
_Text = Annotated[str, BeforeValidator(str)]


class Source(Value):
    """A file or an event. Further fields say how it was read, and differ by format."""

    model_config = ConfigDict(extra="allow")

    name: _Text = ""  # format 1 let a Python caller leave it out
    sha256: _Text = ""
    format: _Text = ""
    claimed: Annotated[tuple[str, ...], Field(exclude_if=lambda fields: not fields)] = Field(
        default=(), description="The fields that a sender stated, and the hub could not check."
    )


class SheetSource(Value):
    """The sample sheet that some metadata came from."""

    name: Annotated[str, Field(max_length=4096)]
    sha256: Annotated[str, Field(max_length=64)]
    rows: Annotated[int, Field(ge=0, lt=2**31)] = 0
    overwrites: bool = Field(default=False, description="Its values replace corrections too.")
