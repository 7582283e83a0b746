"""What is known of the site and instrument that a run comes from."""

from enum import StrEnum
from typing import Literal, NamedTuple

from adaptms.domain.names import category
from adaptms.domain.types import Metadata, Value

# Evidence on a site: runs of labelled subjects, of subjects measured elsewhere too, or of a pool.
Basis = Literal["labelled", "bridging", "qc"]


class Origin(NamedTuple):
    """Folded; empty where a run does not state it."""

    site: str = ""
    instrument: str = ""


def origin_of(metadata: Metadata) -> Origin:
    return Origin(category(metadata.get("site", "")), category(metadata.get("instrument", "")))


class Standing(StrEnum):
    QUALIFIED = "qualified"
    UNQUALIFIED = "unqualified"
    DRIFTED = "drifted"


class Drift(StrEnum):
    """Why a site lost its standing."""

    RUNS = "runs"
    ERRORS = "errors"


_EVIDENCE = {"labelled": "labelled subject", "bridging": "bridging subject", "qc": "pooled QC run"}
_DRIFTS = {
    Drift.RUNS: "its recent runs are unlike the reference",
    Drift.ERRORS: "too many of its recent calls were wrong",
}


class SiteStanding(Value):
    """Of a site and instrument under one model or, in a result, of one run from there."""

    state: Standing
    site: str = ""  # as in `Origin`
    instrument: str = ""
    basis: Basis = "labelled"
    evidence: int = 0  # subjects, or runs of a pool
    lacking: int = 0  # more of them, to qualify
    uncertainty: float = 0  # the standard deviation of what is unknown of its offset, in log-odds
    unlike: bool = False  # this run is unlike the reference, whatever its site's standing
    drift: Drift | None = None

    @property
    def words(self) -> str:
        """For people."""
        named = [f'{kind} "{name}"' for kind, name in self._names if name]
        who = " with ".join(named) or "the run's site"
        if self.drift:
            return f"{who} has drifted: {_DRIFTS[self.drift]}"
        if self.lacking:
            more = f"{self.lacking} more {_EVIDENCE[self.basis]}{'s' * (self.lacking > 1)}"
            return f"{who} is not qualified: it needs {more}"
        if self.unlike:
            return "the run is unlike the reference's, as from a site that is not qualified"
        return f"{who} is qualified"

    @property
    def _names(self) -> tuple[tuple[str, str], ...]:
        return ("site", self.site), ("instrument", self.instrument)


def caution(standing: SiteStanding | None) -> str | None:
    """Why the reference's accuracy does not hold for a result with this standing."""
    return standing.words if standing and standing.state is not Standing.QUALIFIED else None
