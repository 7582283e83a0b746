"""Ingest files: measurements, with or without a sheet, or a sheet alone."""

from collections import Counter
from collections.abc import Sequence

from adaptms.domain.sample import is_reference
from adaptms.formats.delivery import Upload, read_delivery
from adaptms.formats.options import ReadOptions
from adaptms.store.store import Store
from adaptms_services.answers.samples import Added, Counts
from adaptms_services.ingest.plexes import late_ratios
from adaptms_services.ingest.worker import ingest, refuse


def ingest_files(
    store: Store, files: Sequence[Upload], sheet: Upload | None, options: ReadOptions, actor: str
) -> Added:
    """Store what can be read. A refused file stores nothing, and does not stop the others."""
    known = store.samples.all_metadata()
    delivery = read_delivery(files, sheet, options, known)
    refused = [(file.name, file.error) for file in delivery.reading.files if file.error]
    with store.loading():
        receipts = ingest(store, delivery.events(), actor)
        labelled = [r.sample_id for r in receipts if r.metadata_changed and not r.measurement]
        marked = [name for name in labelled if not is_reference(known.get(name, {}))]
        receipts += ingest(store, late_ratios(store, marked), actor)
    refused += [(receipt.sample_id, receipt.error) for receipt in receipts if receipt.error]
    for name, reason in refused:
        refuse(store, name, reason, actor)
    stored = [receipt for receipt in receipts if not receipt.error]
    counts = Counter(receipt.measurement for receipt in stored)
    return Added(
        **dict(delivery.reading),
        samples=list(dict.fromkeys(r.sample_id for r in stored if r.measurement)),
        counts=Counts(
            new=counts["new"],
            revised=counts["revised"],
            unchanged=counts["unchanged"],
            metadata_changed=sum(receipt.metadata_changed for receipt in stored),
        ),
        errors=[reason for _, reason in refused],
    )
