"""Ingest files: measurements, with or without a sheet, or a sheet alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from adaptms.domain.sample import SampleEvent
from adaptms.formats.delivery import Delivery, Upload, read_delivery
from adaptms.formats.options import ReadOptions
from adaptms.store.store import Store
from adaptms_services.answers.samples import NOT_TAKEN, Added, Counts, Receipt
from adaptms_services.ingest import changes
from adaptms_services.ingest.plexes import late_ratios
from adaptms_services.ingest.worker import foresee, ingest, refuse


def ingest_files(
    store: Store, files: Sequence[Upload], sheet: Upload | None, options: ReadOptions, actor: str
) -> Added:
    """Store what can be read. A refused file stores nothing, and does not stop the others."""
    delivery = read_delivery(files, sheet, options, store.samples.all_metadata(), store.samples)
    with store.loading():
        receipts = _take(store, delivery, lambda events: ingest(store, events, actor))
    for name, reason in _refusals(delivery, receipts):
        refuse(store, name, reason, actor)
    added = _added(delivery, receipts)
    # Nobody reads a watcher's receipts.
    kept = [cell.file for cell in added.changes.cells if cell.outcome == "kept"]
    lost = [row.file for row in added.unmatched if row.cause == "not_stored"]
    for names, what in (kept, "values would undo a correction"), (lost, "rows cannot be placed"):
        for name, count in Counter(names).items():
            refuse(store, name, f"{count} of its {what}: `adaptms inspect` lists them", actor)
    return added


def preview_files(
    store: Store, files: Sequence[Upload], sheet: Upload | None, options: ReadOptions
) -> Added:
    """What `ingest_files` would answer now."""
    delivery = read_delivery(files, sheet, options, store.samples.all_metadata(), store.samples)
    return _added(delivery, _take(store, delivery, lambda events: foresee(store, events)))


def _take(
    store: Store, delivery: Delivery, take: Callable[[Iterable[SampleEvent]], list[Receipt]]
) -> list[Receipt]:
    ratios = late_ratios(store, delivery)  # from the store as it is before
    return take(delivery.events()) + take(ratios)


def _refusals(delivery: Delivery, receipts: list[Receipt]) -> list[tuple[str, str]]:
    files = [(file.name, file.error) for file in delivery.reading.files if file.error]
    return files + [(receipt.sample_id, receipt.error) for receipt in receipts if receipt.error]


def _added(delivery: Delivery, receipts: list[Receipt]) -> Added:
    stored = [receipt for receipt in receipts if not receipt.error]
    counts = Counter(receipt.measurement for receipt in stored)
    return Added(
        **dict(delivery.reading),
        samples=list(
            dict.fromkeys(r.sample_id for r in stored if r.measurement not in (None, *NOT_TAKEN))
        ),
        held=[receipt for receipt in stored if receipt.measurement in NOT_TAKEN],
        counts=Counts(
            new=counts["new"],
            revised=counts["revised"],
            unchanged=counts["unchanged"],
            metadata_changed=sum(r.metadata_changed for r in stored),
            awaiting=sum(entry.cause == "awaits_run" for entry in delivery.unmatched),
        ),
        changes=changes.total(receipt.changes for receipt in stored),
        errors=[reason for _, reason in _refusals(delivery, receipts)],
    )
