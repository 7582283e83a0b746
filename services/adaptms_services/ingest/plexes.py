"""Form a plex's ratios late: a plain matrix shows no channels until its sheet comes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from adaptms.domain.records import Snapshot
from adaptms.domain.sample import UNSPECIFIED, Measurement, SampleEvent, is_reference
from adaptms.formats.delivery import Delivery
from adaptms.formats.tmt import TMT_RATIO, plex_key, reference_ratios
from adaptms.store.store import Store
from adaptms_services.ingest.changes import news


def late_ratios(store: Store, delivery: Delivery) -> Iterator[SampleEvent]:
    """New revisions for the raw plexes in which a delivery's sheets mark a reference channel."""
    samples = store.samples
    rows = (row for part in delivery.parts if not part.read.samples for row in part.events)
    described: dict[str, Snapshot] = {}
    wanted = set()
    for row in rows:
        if (run := samples.get(row.sample_id)) and (values := news(samples, row)[0]):
            about = {**run.metadata, **{column: v for column, v in values.items() if v}}
            described[row.sample_id] = replace(run, metadata=about)
            if is_reference(about) and not is_reference(run.metadata) and "plex" in about:
                wanted.add(_plex(described[row.sample_id]))
    again = {sample_id for part in delivery.parts for sample_id in part.read.samples}
    plexes: defaultdict[tuple[str, str], list[Snapshot]] = defaultdict(list)
    for run in (described.get(run.sample_id, run) for run in (samples if wanted else ())):
        is_raw = run.measurement.quantity == UNSPECIFIED and run.sample_id not in again
        if is_raw and _plex(run) in wanted:
            plexes[_plex(run)].append(run)
    marked = (runs for runs in plexes.values() if any(is_reference(run.metadata) for run in runs))
    return (event for channels in marked for event in _ratios(store, channels))


def _plex(run: Snapshot) -> tuple[str, str]:
    """With its file, since the next experiment has a plex 1 too."""
    return plex_key(run.metadata.get("plex", "")), run.measurement.source.sha256


def _ratios(store: Store, channels: list[Snapshot]) -> Iterator[SampleEvent]:
    stored = store.samples.measurements([channel.measurement for channel in channels])
    measured = [stored[channel.measurement.seq] for channel in channels]
    proteins = sorted({protein for one in measured for protein in one.proteins})
    values = np.full((len(channels), len(proteins)), np.nan)
    for row, one in zip(values, measured, strict=True):
        row[np.searchsorted(proteins, one.proteins)] = one.values
    pools = [is_reference(channel.metadata) for channel in channels]
    ratios = reference_ratios(values, [""] * len(channels), pools)
    names = [channel.sample_id for channel, pool in zip(channels, pools, strict=True) if pool]
    for channel, row, pool in zip(channels, ratios, pools, strict=True):
        if not pool:
            source = channel.measurement.source.model_copy(update={"reference_channels": names})
            yield SampleEvent(
                channel.sample_id, Measurement.of(proteins, row, TMT_RATIO), {}, source
            )
