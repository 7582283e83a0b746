"""What one event may add to the things that a hub keeps in memory for good."""

from collections.abc import Sequence

from adaptms.domain.sample import SampleEvent
from adaptms.domain.types import Metadata
from adaptms.store.vocabulary import Vocabulary, weight

COLUMNS = 1000  # of one sample
CHARACTERS = 100_000  # in their names and values
NEW_IDS = 250_000  # in one run: a first table of peptides fits
# Ids are never forgotten. Past this many the allowance shrinks, so that the runs of a lab go on.
KNOWN_IDS, NEW_IDS_THEN = 1_000_000, 2_000


def too_much_metadata(sample_id: str, known: Metadata, merged: Metadata) -> str | None:
    """Why a sample's metadata may not become `merged`."""
    # What 0.1.0 stored past the limits can still be corrected.
    if _is_large(known) and merged.keys() <= known.keys():
        merged = {column: value for column, value in merged.items() if value != known[column]}
    if not _is_large(merged):
        return None
    return (
        f'"{sample_id}" would have {len(merged):,} columns of metadata, with '
        f"{_characters(merged):,} characters; the limits are {COLUMNS:,} and {CHARACTERS:,}. "
        "Send only the columns that tasks and reports need."
    )


def too_many_ids(vocabulary: Vocabulary, events: Sequence[SampleEvent]) -> list[str | None]:
    """For each event, why it may not add its protein ids after those before it have."""
    refused: list[str | None] = [None] * len(events)
    runs = [event.measurement for event in events if event.measurement]
    together = vocabulary.missing(runs, {id(e.genes): e.genes for e in events}.values())
    if not together or weight(together.names, together.genes.values()) <= NEW_IDS_THEN:
        return refused
    known, names, genes = vocabulary.weight, set(together.names), dict(together.genes)
    for i, event in enumerate(events):
        own = event.measurement.proteins if event.measurement else ()
        own_names, named = names.intersection(own), genes.keys() & own
        limit = NEW_IDS if known < KNOWN_IDS else NEW_IDS_THEN
        if (new := weight(own_names, map(genes.__getitem__, named))) > limit:
            refused[i] = (
                f'"{event.sample_id}" has {new:,} protein ids that this store has never seen; '
                f"the limit is {limit:,}. Check which column its ids were taken from."
            )
        else:
            known += new
            names -= own_names
            for protein in named:
                del genes[protein]
    return refused


def _is_large(metadata: Metadata) -> bool:
    return len(metadata) > COLUMNS or _characters(metadata) > CHARACTERS


def _characters(metadata: Metadata) -> int:
    return sum(map(len, metadata)) + sum(map(len, metadata.values()))
