"""Ingest events as JSON Lines. A refused line stops no other."""

from collections.abc import Iterator
from typing import IO

from adaptms.domain.errors import InputError
from adaptms.domain.sample import SampleEvent
from adaptms.store.store import Store
from adaptms_services.answers.samples import NOT_TAKEN, LinesReceipt, RefusedLine
from adaptms_services.ingest.events import MAX_EVENT_BYTES, parse_event
from adaptms_services.ingest.worker import ingest, refuse

_MAX_MALFORMED = 1000  # past this, it is not a file of events at all
_RECORDED = 20  # refusals of one delivery that go to the ledger


def ingest_lines(store: Store, file: IO[bytes], actor: str) -> LinesReceipt:
    """Store each line that can be stored, and say why the others were not."""
    numbers: list[int] = []
    errors: dict[int, str] = {}

    def events() -> Iterator[SampleEvent]:
        for number, line in _lines(file):
            if len(errors) == _MAX_MALFORMED:
                errors[number] = f"not read, nor any later line: {len(errors):,} were malformed"
                return
            try:
                yield parse_event(line)
                numbers.append(number)
            except InputError as error:
                errors[number] = str(error)

    with store.loading():
        receipts = ingest(store, events(), actor)
    errors |= {n: r.error for n, r in zip(numbers, receipts, strict=True) if r.error}
    refused = sorted(errors.items())
    for number, reason in refused[:_RECORDED]:
        refuse(store, f"event on line {number}", reason, actor)
    return LinesReceipt(
        accepted=sum(not receipt.error for receipt in receipts),
        held=[receipt for receipt in receipts if receipt.measurement in NOT_TAKEN],
        refused=[RefusedLine(line=number, error=reason) for number, reason in refused],
    )


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Numbered lines that are not blank. Of one that is too long, only enough to be refused."""
    size = MAX_EVENT_BYTES + len(b"\r\n")
    for number, line in enumerate(iter(lambda: file.readline(size), b""), 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(size)
        if not line.isspace():
            yield number, line.rstrip(b"\r\n")
