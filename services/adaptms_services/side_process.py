"""A process beside the hub, for work that would keep the hub's own interpreter from scoring."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar

A = TypeVar("A")
R = TypeVar("R")


class SideProcess:
    """Started at first use, and again after its death. It never outlives the hub."""

    def __init__(self, niceness: int = 0) -> None:
        self._context, self._niceness = multiprocessing.get_context("spawn"), niceness
        self._pool: ProcessPoolExecutor | None = None
        # The process ends when the sending side is closed: by `close`, or by the hub's death.
        self._lifeline, self._holding = self._context.Pipe(duplex=False)

    @property
    def closed(self) -> bool:
        return self._holding.closed

    def submit(self, work: Callable[[A], R], given: A) -> Future[R]:
        """The future raises BrokenProcessPool if the process dies."""
        if self._pool:
            with suppress(BrokenProcessPool):
                return self._pool.submit(work, given)
        start = (self._lifeline, self._niceness)
        self._pool = ProcessPoolExecutor(1, self._context, _serve_the_hub, start)
        with _deaf_to_ctrl_c():
            return self._pool.submit(work, given)

    def close(self) -> None:
        """Abandon what is under way."""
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


def _serve_the_hub(lifeline: Connection, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)

    def end_with_the_hub() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=end_with_the_hub, daemon=True).start()
