"""Fit a candidate and judge it: the heavy part of a refresh, which a serving hub does elsewhere."""

from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from adaptms.domain.errors import AdaptmsError, StoreError
from adaptms.domain.evidence import Suspect, UsualLevels, Verdict
from adaptms.domain.reference import Reference
from adaptms.domain.summary import ModelSummary
from adaptms.domain.task import Task
from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contamination import usual_levels
from adaptms_services.side_process import SideProcess

_STOPPING = "the hub is stopping: the refresh is due again at its next start"


@dataclass(frozen=True)
class Gate:
    """What a candidate is compared with."""

    current: bytes  # the model in use
    known: dict[str, float]  # the labels that it learnt, by sample
    labelled_at: list[str]  # when each of the candidate's rows got its label
    suspected: dict[str, Suspect]  # what the last refresh doubted
    oldest: bytes | None  # the model whose results would stand, if the candidate is like it


@dataclass(frozen=True)
class Order:
    """What to fit."""

    task: Task
    reference: Reference
    offsets: list[SiteOffsets | None]  # of the reference's rows
    gate: Gate | None
    chosen: list[int]  # the rows to learn from; the others are for the gate


@dataclass(frozen=True)
class Trained:
    """A candidate, and the gate's view of it."""

    model_id: str
    content: bytes
    summary: ModelSummary
    usual_levels: UsualLevels
    verdict: Verdict | None
    is_alike: bool  # to the gate's oldest model


def train(order: Order) -> Trained:
    """Fit in this process."""
    # Imported here: only a refresh needs them, and they take a second.
    from adaptms.method.training import fit_model
    from adaptms.monitoring.gate import judge
    from adaptms.monitoring.likeness import is_alike

    reference, offsets, gate = order.reference, order.offsets, order.gate
    chosen = reference.take(order.chosen) if len(order.chosen) < len(offsets) else reference
    with threadpool_limits(1):  # the last bits, and so the model's id, depend on the thread count
        model = fit_model(order.task, chosen, offsets=[offsets[row] for row in order.chosen])
        verdict = None if gate is None else judge(
            Model.from_bytes(gate.current), model, reference, gate.known,
            offsets=offsets, labelled_at=gate.labelled_at, suspected=gate.suspected,
        )  # fmt: skip
        alike = gate and gate.oldest and is_alike(Model.from_bytes(gate.oldest), model, chosen)
        levels = usual_levels(chosen)
    return Trained(model.id, model.to_bytes(), model.summary(), levels, verdict, bool(alike))


class TrainingProcess:
    """Fits in a process of low priority, so that a refresh never holds up ingest or scoring."""

    def __init__(self) -> None:
        self._process = SideProcess(niceness=10)

    def __call__(self, order: Order) -> Trained:
        if not self._process.closed:
            with suppress(BrokenProcessPool):
                return self._process.submit(train, order).result()
        if self._process.closed:
            raise StoreError(_STOPPING)
        raise AdaptmsError("the training process died: it may have run out of memory")

    def close(self) -> None:
        """Abandon a fit under way: it is due again at the next start."""
        self._process.close()
