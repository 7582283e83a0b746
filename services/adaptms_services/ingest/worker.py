"""Append samples, metadata and labels to the store. What is already there is a no-op."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat

from adaptms.domain import events as facts
from adaptms.domain.rules.revisions import has_grown, is_plainly_same
from adaptms.domain.sample import Measurement, SampleEvent
from adaptms.domain.source import Source
from adaptms.store.store import Store, Transaction
from adaptms_services.answers.samples import NOT_TAKEN, Fate, Receipt
from adaptms_services.ingest import limits
from adaptms_services.ingest.changes import differing, news, repeated
from adaptms_services.ingest.identity import Placement, own_metadata, place, stated

log = logging.getLogger(__name__)

_WHY_HELD: dict[facts.HoldCause, str] = {
    "values": "its values are not evidently those of the run stored under this id",
    "subject": "the run stored under this id is another subject's",
    "failed": "it has far fewer proteins than the run stored under this id, which stands",
}
_SUPERSEDED = "these values were stored before, and revised since. --revises goes back to them"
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
            receipts += _take_all(store, transaction, chunk)
    if held := sum(receipt.measurement == "held" for receipt in receipts):
        log.info("%d runs under ids in use are held: see `adaptms conflicts`", held)
    return receipts


def foresee(store: Store, events: Iterable[SampleEvent]) -> list[Receipt]:
    """What `ingest` would answer. Nothing is stored."""
    receipts = []
    taken: dict[str, Measurement] = {}  # what these events would have stored by then
    described: dict[str, Mapping[str, str | None]] = {}
    for chunk in _chunks(zip(events, repeat(None))):
        alone = _take_all(store, Transaction(store), chunk)
        for (event, _), receipt in zip(chunk, alone, strict=True):
            sample_id, measured = event.sample_id, event.measurement
            if measured and not receipt.error and sample_id in taken:
                receipt = _foreseen(event, taken[sample_id], measured, receipt)
            if sample_id in described and not differing(event, described[sample_id]):
                again = receipt.changes and repeated(receipt.changes)
                receipt = receipt.model_copy(update={"metadata_changed": False, "changes": again})
            if receipt.metadata_changed:
                described[sample_id] = event.metadata
            if measured and receipt.measurement in ("new", "revised"):
                taken[sample_id] = measured
            receipts.append(receipt)
    return receipts


def why_held(cause: facts.HoldCause) -> str:
    return _WHY_HELD[cause]


def add_run(
    store: Store,
    transaction: Transaction,
    sample_id: str,
    measured: Measurement,
    source: Source,
    basis: facts.Basis | None,
    stream_place: str | None = None,
) -> None:
    """As a new sample's measurement, or as the next revision."""
    current = store.samples.get(sample_id)
    revision = facts.Measured(
        sample_id=sample_id,
        revision=current.measurement.revision + 1 if current else 1,
        hash=measured.hash,
        quantity=measured.quantity,
        depth=measured.depth,
        source=source,
        basis=basis if current else None,
        fingerprint=measured.fingerprint,
        stream_place=stream_place,
    )
    transaction.add(revision, measured)


def refuse(store: Store, name: str, reason: str, actor: str) -> None:
    """Keep the reason why a file or event was not stored, for people to read."""
    store.append([facts.Refused(name=name[:500], reason=reason[:2000])], actor)


def _chunks(items: Iterable[_Placed]) -> Iterator[list[_Placed]]:
    """A sample occurs once in a chunk, so each event is compared with what came before it."""
    chunk: dict[str, _Placed] = {}
    values = 0
    for event, at in items:
        if len(chunk) == _CHUNK or values >= _CHUNK_VALUES or event.sample_id in chunk:
            yield list(chunk.values())
            chunk, values = {}, 0
        chunk[event.sample_id] = event, at
        values += event.measurement.depth if event.measurement else 0
    if chunk:
        yield list(chunk.values())


def _take_all(store: Store, transaction: Transaction, chunk: list[_Placed]) -> list[Receipt]:
    placed = place(store, [event for event, _ in chunk])
    refused = limits.too_many_ids(store.samples.vocabulary, [one.event for one in placed])
    return [
        Receipt(sample_id=one.event.sample_id, error=error)
        if error
        else _take(store, transaction, one, at)
        for one, error, (_, at) in zip(placed, refused, chunk, strict=True)
    ]


def _take(store: Store, transaction: Transaction, placed: Placement, at: str | None) -> Receipt:
    event, samples = placed.event, store.samples
    sample_id, measured = event.sample_id, event.measurement
    if samples.is_erased(sample_id, event.metadata.get("subject")):
        error = f'"{sample_id}" or its subject was erased, and is not stored again'
        return Receipt(sample_id=sample_id, error=error)
    if placed.cause or (placed.conflict and placed.fate != "revised"):
        return _keep_apart(store, transaction, placed)
    values, changes = news(samples, event)
    if values:
        merged = {
            k: v for k, v in {**samples.metadata(sample_id), **values}.items() if v is not None
        }
        if excess := limits.too_much_metadata(sample_id, samples.metadata(sample_id), merged):
            return Receipt(sample_id=sample_id, error=excess)
        transaction.add(
            facts.Described(
                sample_id=sample_id, metadata=merged, sheet=event.sheet, stream_place=at
            )
        )
    if measured and placed.fate in ("new", "revised"):
        add_run(store, transaction, sample_id, measured, event.source, placed.basis, at)
        transaction.name_genes(event.genes)
    if placed.conflict and not placed.conflict.settled:
        _settle(transaction, placed.conflict.held, "replace", "it was sent again as a revision")
    note = _SUPERSEDED if placed.fate in NOT_TAKEN else None
    return Receipt(
        sample_id=sample_id,
        measurement=placed.fate,
        metadata_changed=bool(values),
        changes=changes,
        note=note,
        file=note and event.source.name,
    )


def _keep_apart(store: Store, transaction: Transaction, placed: Placement) -> Receipt:
    """Nothing of the event reaches the sample that has its id."""
    event, conflict, cause = placed.event, placed.conflict, placed.cause
    sample_id, measured = event.sample_id, event.measurement
    own = own_metadata(event, store.samples.metadata(sample_id)) if measured else stated(event)
    known = conflict.metadata if conflict else {}
    if excess := limits.too_much_metadata(sample_id, known, {**known, **own}):
        return Receipt(sample_id=sample_id, error=excess)
    if (
        conflict
        and conflict.waits
        and (merged := {**conflict.metadata, **own}) != conflict.metadata
    ):
        transaction.add(
            facts.HeldRunDescribed(sample_id=sample_id, conflict=conflict.held.seq, metadata=merged)
        )
    elif cause and measured and not conflict:
        for last in store.conflicts.under(sample_id):
            is_its_file = last.waits and last.held.source.name == event.source.name
            if is_its_file and has_grown(store.conflicts.measurement(last.held), measured):
                _settle(transaction, last.held, "discard", "its file has grown since")
                own = {**last.metadata, **own}
        held = facts.RunHeld(
            sample_id=sample_id,
            cause=cause,
            hash=measured.hash,
            quantity=measured.quantity,
            depth=measured.depth,
            source=event.source,
            metadata=dict(own),
            distance=placed.distance,
            strangers=placed.strangers,
        )
        transaction.add(held, measured)
        transaction.name_genes(event.genes)
    if not measured:
        return Receipt(sample_id=sample_id, note="the metadata went to the run that is held")
    return _not_taken(event, placed.fate, conflict.held.cause if conflict else cause or "values")


def _not_taken(event: SampleEvent, fate: Fate | None, cause: facts.HoldCause) -> Receipt:
    remedy = "adaptms conflicts" if fate == "held" else "adaptms conflicts --all"
    note = f"{_WHY_HELD[cause]}. See `{remedy}`"
    return Receipt(sample_id=event.sample_id, measurement=fate, note=note, file=event.source.name)


def _foreseen(
    event: SampleEvent, first: Measurement, second: Measurement, alone: Receipt
) -> Receipt:
    """Two runs of one id in a delivery. Once stored, the cohort may show a revision too."""
    fate: Fate = "revised"
    if first.hash == second.hash:
        fate = "unchanged"
    elif alone.measurement in ("unchanged", "superseded") and not event.revises:
        update = {"measurement": "superseded", "note": _SUPERSEDED, "file": event.source.name}
        return alone.model_copy(update=update)
    elif not (event.revises or is_plainly_same(first, second)):
        return _not_taken(event, "held", "values")
    return alone.model_copy(update={"measurement": fate, "note": None, "file": None})


def _settle(
    transaction: Transaction, held: facts.RunHeld, decision: facts.Settlement, reason: str
) -> None:
    transaction.add(
        facts.ConflictSettled(
            sample_id=held.sample_id, conflict=held.seq, decision=decision, reason=reason
        )
    )
