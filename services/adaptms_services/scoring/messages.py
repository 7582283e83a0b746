"""What passes between the hub and a scoring worker, in either wiring."""

from collections.abc import Sequence
from dataclasses import dataclass

from adaptms.domain.outcome import Outcome
from adaptms.domain.sample import Sample
from adaptms.domain.types import Value


@dataclass(slots=True, frozen=True)
class Request:
    """Score this sample with this model. A sample's requests share one `Measurement`."""

    sample: Sample
    model_id: str
    calibration_id: str | None = None
    doubted: Sequence[str] = ()  # the proteins of a contaminant that is out of range


@dataclass(slots=True, frozen=True)
class Batch:
    """Requests that one worker takes together."""

    id: str
    requests: list[Request]


class Scored(Value):
    """A worker's answer to a batch."""

    batch_id: str
    outcomes: list[Outcome]  # one per request, in order
    seconds: dict[str, float]  # per request, by model: the hub sizes batches by it
    software: dict[str, str]
