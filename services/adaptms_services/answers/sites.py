"""Answers about sites and their calibrations."""

from pydantic import Field

from adaptms.domain.standing import SiteStanding
from adaptms.domain.types import Value


class SiteState(Value):
    """One site and instrument, under the model that a task uses."""

    task: str
    site: str = Field(description="Empty for the runs that state none; so is `instrument`.")
    instrument: str
    standing: SiteStanding | None = Field(description="None under a model of release 0.1.")
    reason: str = Field(description="For people.")
    runs: int = Field(description="Of patients.")
    labelled: int
    pools: int
    calibration_id: str | None
    proposal: int | None = Field(description="The entry of a calibration that awaits approval.")
    lifted: bool = Field(description="It is not calibrated until someone asks for it.")


class Calibrated(Value):
    """Where a site has several instruments, `calibration_id` is that of the one with most runs."""

    task: str
    site: str
    calibration_id: str | None
    basis: str
    samples: tuple[str, ...]
    standings: list[SiteStanding] = Field(description="That it gives, for each instrument.")
    proposal: int | None = Field(description="Its entry, if it waits for approval.")
