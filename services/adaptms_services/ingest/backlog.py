"""Read a backlog of events in a second process: reading is a third of what a sample costs a hub."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.numbering import Numbering
from adaptms.domain.sample import Measurement, SampleEvent
from adaptms.domain.types import Floats, Ints
from adaptms_services.ingest.events import parse_event
from adaptms_services.side_process import SideProcess

Read = SampleEvent | InputError

_FEWEST = 32  # events: fewer are no backlog, and would only wait for the way there and back


class _Run(NamedTuple):
    """A measurement as it travels: its ids as text would cost as much to take in as to read."""

    numbers: Ints
    values: Floats
    quantity: str
    hash: str
    fingerprint: str


class _Packed(NamedTuple):
    proteins: list[str]  # by number
    events: list[tuple[Read, _Run | None]]


class _Numbers(dict[str, int]):
    def __missing__(self, protein: str) -> int:
        self[protein] = number = len(self)
        return number


class BacklogReader:
    """Its process starts with the first backlog, if not before, and is used once it is ready."""

    def __init__(self) -> None:
        self._process = SideProcess()
        self._started: Future[_Packed] | None = None

    def prepare(self) -> bool:
        """Whether the process is ready."""
        self._started = self._started or self._process.submit(_pack, [])
        return self._started.done() and not self._started.exception()

    def start(self, raws: Sequence[bytes]) -> Callable[[], list[Read]]:
        """Begin to read these. What is returned waits for them."""
        if len(raws) < _FEWEST or not self.prepare():
            return partial(read_events, raws)
        packed = self._process.submit(_pack, raws)
        return lambda: _unpack(packed.result())

    def close(self) -> None:
        self._process.close()


def read_events(raws: Sequence[bytes]) -> list[Read]:
    """In this process: each event, or why it is refused."""
    return list(map(_read, raws))


def _read(raw: bytes) -> Read:
    try:
        return parse_event(raw)
    except InputError as error:
        return error


def _pack(raws: Sequence[bytes]) -> _Packed:
    known, numbering = _Numbers(), Numbering()
    events: list[tuple[Read, _Run | None]] = []
    for read in map(_read, raws):
        if isinstance(read, InputError) or (own := read.measurement) is None:
            events.append((read, None))
            continue
        numbers = np.fromiter(map(known.__getitem__, own.proteins), np.int32, own.depth)
        numbering.note(own, numbers)
        run = _Run(numbers, own.values, own.quantity, own.hash, own.fingerprint)
        events.append((replace(read, measurement=None), run))
    return _Packed(list(known), events)


def _unpack(packed: _Packed) -> list[Read]:
    numbering = Numbering(packed.proteins)

    def measurement(run: _Run) -> Measurement:
        made = numbering.measurement(run.numbers, run.values, run.quantity)
        vars(made).update(hash=run.hash, fingerprint=run.fingerprint)
        return made

    return [
        replace(read, measurement=measurement(run))
        if run and isinstance(read, SampleEvent)
        else read
        for read, run in packed.events
    ]
