"""A score's change between two visits, and the change that measuring again would give anyway."""

from typing import Literal

from pydantic import Field

from adaptms.domain.types import Value

FEWEST_REPEATS = 5  # degrees of freedom: with fewer, the SD may be out by a factor of three


class RepeatSpread(Value):
    """How scores scatter when the same material is run again on one instrument."""

    of: Literal["specimens", "pools", "specimens and pools"]
    sd: float | None = Field(description="None with too few repeats.")
    repeats: int = Field(description="Runs after each material's first: degrees of freedom.")
    materials: int


class ChangeFromBaseline(Value):
    """In the unit of the course's scores."""

    value: float
    limit: float | None = Field(description="Repeat measurement stays within it 19 times in 20.")
    exceeds: bool | None = Field(description="Null if that cannot be told.")
    reason: str | None = Field(default=None, description="Why it cannot.")

    @property
    def words(self) -> str:
        if self.exceeds is None:
            return f"cannot tell: {self.reason}"
        return f"{'beyond' if self.exceeds else 'within'} repeat variation (±{self.limit:.3g})"
