"""A slice of a cohort, chosen by its metadata."""

from collections.abc import Sequence
from typing import TypeVar

from adaptms.domain.conditions import in_words, meets
from adaptms.domain.errors import InputError
from adaptms.domain.expressions import Where, hint
from adaptms.domain.names import fold
from adaptms.domain.records import Snapshot
from adaptms.domain.sample import Sample

S = TypeVar("S", Sample, Snapshot)


def choose(samples: Sequence[S], where: Where) -> list[S]:
    """The samples that meet every filter. A filter that leaves none is a mistake."""
    for column, wanted in where.items():
        key = fold(column)
        kept = [s for s in samples if meets(s.metadata.get(key), wanted)]
        if not kept:
            values = sorted({s.metadata[key] for s in samples if key in s.metadata})
            found = values or sorted({name for s in samples for name in s.metadata})
            raise InputError(
                f"no sample has {column} {in_words(wanted)}; "
                f"{'values' if values else 'columns'} found: {', '.join(found[:20]) or 'none'}"
                + hint(column, wanted)
            )
        samples = kept
    return list(samples)
