"""Answers about the hub itself."""

from pydantic import Field

from adaptms.domain.types import Value


class Backlog(Value):
    """Samples that may have a result due."""

    new: int
    rescoring: int
    out: int = Field(description="With a worker.")

    @property
    def total(self) -> int:
        return self.new + self.rescoring + self.out
