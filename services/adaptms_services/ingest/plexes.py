"""Form a plex's ratios late: a plain matrix shows no channels until its sheet comes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from adaptms.domain.records import Snapshot
from adaptms.domain.sample import UNSPECIFIED, Measurement, SampleEvent, is_reference
from adaptms.formats.tmt import TMT_RATIO, plex_key, reference_ratios
from adaptms.store.store import Store


def late_ratios(store: Store, described: Iterable[str]) -> Iterator[SampleEvent]:
    """New revisions for the raw plexes in which one of these runs is a reference channel."""
    plexes: defaultdict[tuple[str, str], list[Snapshot]] = defaultdict(list)
    runs = filter(None, map(store.samples.get, described))
    wanted = {_plex(run) for run in runs if is_reference(run.metadata) and "plex" in run.metadata}
    for run in store.samples if wanted else ():
        if _plex(run) in wanted and run.measurement.quantity == UNSPECIFIED:
            plexes[_plex(run)].append(run)
    for channels in plexes.values():
        if any(is_reference(channel.metadata) for channel in channels):
            yield from _ratios(store, channels)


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
