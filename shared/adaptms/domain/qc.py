"""What quality control speaks of: where and when a run was made, and how a control did."""

from typing import Literal

from adaptms.domain.types import Value

Metric = Literal["depth", "shift", "distance", "score"]
Rule = Literal["failed_run", "1-2s", "1-3s", "2-2s", "R-4s", "4-1s", "10x", "carry_over"]
QcVerdict = Literal["baseline", "passed", "warning", "failed"]  # `baseline`: too early to judge


class Instrument(Value):
    """Folded, and empty where the runs do not say."""

    site: str = ""
    name: str = ""

    def may_be(self, other: "Instrument") -> bool:
        """Unless what is stated differs: pools are often missing from the patients' sheet."""
        pairs = ((self.site, other.site), (self.name, other.name))
        return not any(own and theirs and own != theirs for own, theirs in pairs)

    def __str__(self) -> str:
        known = dict.fromkeys(filter(None, (self.name, self.site)))
        return " at ".join(known) or "the instrument"


class Position(Value):
    """What is known of a run's place in the order of acquisition."""

    day: str = ""
    time: str = ""
    batch: str = ""
    run_order: float | None = None
    file: str = ""  # the hash of the file that it came in
    seq: int  # its measurement's entry


class Series(Value):
    """The controls that are charted together."""

    instrument: Instrument
    material: str  # `blank` for blanks
    quantity: str
    restart_seq: int = 0  # the entry at which a person began its baseline afresh


class Reading(Value):
    """One point of a Levey-Jennings chart, with the limits that it was judged by."""

    metric: Metric
    task: str = ""  # of a score, which is in log-odds against the task's first class
    value: float
    mean: float
    sd: float
    broken: tuple[Rule, ...] = ()

    @property
    def z(self) -> float:
        return (self.value - self.mean) / self.sd

    @property
    def name(self) -> str:
        return f"{self.task} score" if self.task else self.metric


class Control(Value):
    """One injection of a pool or a blank, judged."""

    series: Series
    position: Position
    depth: int
    verdict: QcVerdict
    rules: tuple[Rule, ...] = ()  # all that it broke
    reason: str = ""
    readings: tuple[Reading, ...] = ()
    carry_over: float | None = None  # a blank's signal, as a share of the run's before it

    @property
    def good(self) -> bool:
        """Whether it vouches for the instrument: a pool with no value beyond 2 SD."""
        doubted = self.verdict == "failed" or "1-2s" in self.rules
        return self.series.material != "blank" and not doubted


class Hold(Value):
    """Failed pools with no good one between them, and the runs that they put in doubt."""

    hold_id: int  # the entry of its first failure
    entries: tuple[int, ...]  # of all its failures
    series: Series
    reason: str
    placed_at: str
    since: Position  # the last good pool
    until: Position | None  # the next good one
    clearable: bool  # a good pool has followed, or what failed has turned out to be no failure
