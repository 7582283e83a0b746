"""Append samples, metadata and labels to the store. What is already there is a no-op."""

from collections.abc import Iterable, Iterator
from itertools import repeat

from adaptms.domain.events import Described, Measured, Refused
from adaptms.domain.names import category
from adaptms.domain.sample import UNSPECIFIED, SampleEvent
from adaptms.store.samples import Samples
from adaptms.store.store import Store, Transaction
from adaptms_services.answers.samples import Fate, Receipt
from adaptms_services.ingest.changes import news

_CHUNK = 256  # events per commit: a large matrix must not keep results from being recorded
_CHUNK_VALUES = 2_000_000  # and a commit must fit in the database's memory

_Placed = tuple[SampleEvent, str | None]


def ingest(
    store: Store, events: Iterable[SampleEvent], actor: str, places: Iterable[str] | None = None
) -> list[Receipt]:
    """Store events in order. When this returns, they are on disk.

    `places` are the events' ids in a stream. The last one stored is `samples.stream_place`: it
    tells a redelivery, which would undo later corrections, from a new event.
    """
    receipts = []
    for chunk in _chunks(zip(events, repeat(None) if places is None else places, strict=False)):
        with store.transaction(actor) as transaction:
            receipts += [_take(store.samples, transaction, *placed) for placed in chunk]
    return receipts


def foresee(store: Store, events: Iterable[SampleEvent]) -> list[Receipt]:
    """What `ingest` would answer. Nothing is stored."""
    receipts = []
    earlier: dict[str, str] = {}  # sample -> the hash of its measurement among these events
    for event in events:
        receipt = _take(store.samples, Transaction(store), event, None)
        if event.measurement and not receipt.error:
            if (last := earlier.get(event.sample_id)) is not None:
                fate: Fate = "unchanged" if last == event.measurement.hash else "revised"
                receipt = Receipt(sample_id=event.sample_id, measurement=fate)
            earlier[event.sample_id] = event.measurement.hash
        receipts.append(receipt)
    return receipts


def refuse(store: Store, name: str, reason: str, actor: str) -> None:
    """Keep the reason why a file or event was not stored, for people to read."""
    store.append([Refused(name=name[:500], reason=reason[:2000])], actor)


def _chunks(items: Iterable[_Placed]) -> Iterator[list[_Placed]]:
    """A sample occurs once in a chunk, so each event is compared with what came before it."""
    chunk: dict[str, _Placed] = {}
    values = 0
    for event, place in items:
        if len(chunk) == _CHUNK or values >= _CHUNK_VALUES or event.sample_id in chunk:
            yield list(chunk.values())
            chunk, values = {}, 0
        chunk[event.sample_id] = event, place
        values += len(event.measurement.proteins) if event.measurement else 0
    if chunk:
        yield list(chunk.values())


def _take(
    samples: Samples, transaction: Transaction, event: SampleEvent, place: str | None
) -> Receipt:
    sample_id, measured, fate = event.sample_id, event.measurement, _fate(samples, event)
    if error := _objection(samples, event, fate):
        return Receipt(sample_id=sample_id, error=error)
    known = samples.metadata(sample_id)
    values, changes = news(samples, event)
    if values:
        merged = {k: value for k, value in {**known, **values}.items() if value is not None}
        transaction.add(
            Described(sample_id=sample_id, metadata=merged, sheet=event.sheet, stream_place=place)
        )
    if measured and fate != "unchanged":
        current = samples.get(sample_id)
        revision = Measured(
            sample_id=sample_id,
            revision=current.measurement.revision + 1 if current else 1,
            hash=measured.hash,
            quantity=measured.quantity,
            depth=len(measured.proteins),
            source=event.source,
            stream_place=place,
        )
        transaction.add(revision, measured)
        transaction.name_genes(event.genes)
    return Receipt(
        sample_id=sample_id, measurement=fate, metadata_changed=bool(values), changes=changes
    )


def _fate(samples: Samples, event: SampleEvent) -> Fate | None:
    if (measured := event.measurement) is None:
        return None
    if (current := samples.get(event.sample_id)) is None:
        return "new"
    stored = current.measurement
    same = stored.hash == measured.hash and measured.quantity in (stored.quantity, UNSPECIFIED)
    return "unchanged" if same else "revised"


def _objection(samples: Samples, event: SampleEvent, fate: Fate | None) -> str | None:
    """Why an event may not be stored."""
    subject = event.metadata.get("subject")
    if samples.is_erased(event.sample_id, subject):
        return f'"{event.sample_id}" or its subject was erased, and is not stored again'
    known = samples.metadata(event.sample_id).get("subject")
    if fate == "revised" and subject and known and category(known) != category(subject):
        return (
            f'"{event.sample_id}" is already a run of another subject, whose labels this one would '
            "inherit. Give it an id of its own, or correct the subject first."
        )
    return None
