"""Fit a candidate and judge it: the heavy part of a refresh, which a serving hub does elsewhere."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from threadpoolctl import threadpool_limits

from adaptms.domain.errors import AdaptmsError, StoreError
from adaptms.domain.evidence import Suspect, UsualLevels, Verdict
from adaptms.domain.reference import Reference
from adaptms.domain.summary import ModelSummary
from adaptms.domain.task import Task
from adaptms.method.model import Model
from adaptms.method.sites import SiteOffsets
from adaptms.monitoring.contamination import usual_levels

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
        self._context = multiprocessing.get_context("spawn")
        self._pool: ProcessPoolExecutor | None = None
        # The process ends when the sending side is closed: by `close`, or by the hub's death.
        self._lifeline, self._holding = self._context.Pipe(duplex=False)

    def __call__(self, order: Order) -> Trained:
        if self._holding.closed:
            raise StoreError(_STOPPING)
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, self._context, _serve_the_hub, (self._lifeline,))
        try:
            with _deaf_to_ctrl_c():
                future = self._pool.submit(train, order)
            return future.result()
        except BrokenProcessPool:
            self._pool = None
            if self._holding.closed:
                raise StoreError(_STOPPING) from None
            raise AdaptmsError("the training process died: it may have run out of memory") from None

    def close(self) -> None:
        """Abandon a fit under way: it is due again at the next start."""
        self._holding.close()
        if pool := self._pool:
            pool.shutdown()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Ctrl-C is for the hub. A process started here ignores it even while it is importing."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve_the_hub(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(10)

    def end_with_the_hub() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=end_with_the_hub, daemon=True).start()
