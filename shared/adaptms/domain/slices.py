"""A slice of a cohort, chosen by its metadata."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from adaptms.domain.errors import InputError
from adaptms.domain.names import category, fold
from adaptms.domain.records import Snapshot
from adaptms.domain.sample import Sample

S = TypeVar("S", Sample, Snapshot)


def choose(samples: Sequence[S], where: Mapping[str, str]) -> list[S]:
    """The samples that have each of these values. A filter that leaves none is a mistake."""
    for column, wanted in where.items():
        key = fold(column)
        kept = [s for s in samples if category(s.metadata.get(key, "")) == category(wanted)]
        if not kept:
            values = sorted({s.metadata[key] for s in samples if key in s.metadata})
            found = values or sorted({name for s in samples for name in s.metadata})
            raise InputError(
                f'no sample has {column} "{wanted}"; '
                f"{'values' if values else 'columns'} found: {', '.join(found[:20]) or 'none'}"
            )
        samples = kept
    return list(samples)
