"""Quality control, as the API gives it."""

from pydantic import Field

from adaptms.domain.qc import Control, Hold, Metric, Series
from adaptms.domain.types import Value


class ChartedRun(Control):
    """A pool or a blank on its chart."""

    sample_id: str


class Precision(Value):
    """One metric over the pools that are shown and have not failed."""

    metric: Metric
    task: str
    pools: int
    mean: float
    sd: float
    cv: float | None = Field(description="None for shift and scores, which are logarithms.")


class Chart(Value):
    """One material on one instrument."""

    series: Series
    total: int = Field(description="Injections so far; `runs` has the latest.")
    baseline: int = Field(description="The pools that the limits rest on.")
    protein_cv: float | None = Field(description="The median protein's, in the baseline.")
    precision: list[Precision]
    runs: list[ChartedRun]


class OpenHold(Hold):
    """A hold, and the patients' runs that it covers now."""

    samples: list[str]


class LeftOut(Value):
    """A labelled run that a task does not learn from."""

    task: str
    sample_id: str
    reason: str


class QcReport(Value):
    """Every instrument's charts, and all that waits for a person."""

    holds: list[OpenHold]
    rejected: list[str] = Field(description="Runs that stay on hold until measured again.")
    charts: list[Chart]
    left_out: list[LeftOut]
