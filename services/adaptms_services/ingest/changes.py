"""What an event changes in a sample's metadata."""

from collections.abc import Iterable
from itertools import chain, islice

from adaptms.domain.sample import SampleEvent
from adaptms.store.samples import Samples
from adaptms_services.answers.samples import LISTED_CELLS, ChangedCell, Changes


def news(samples: Samples, event: SampleEvent) -> tuple[dict[str, str | None], Changes | None]:
    """The values to store and, if they are a sheet's, how they differ from those stored."""
    sample_id, known = event.sample_id, samples.metadata(event.sample_id)
    differing = {
        column: value
        for column, value in event.metadata.items()
        if value != known.get(column) and not (column in event.unless_known and column in known)
    }
    if event.sheet is None:
        return differing, None
    said = {c: value for c, value in differing.items() if value and c not in event.unless_known}
    kept = samples.outdated(sample_id, said, event.sheet)
    cells = [
        ChangedCell(
            sample_id=sample_id,
            column=column,
            stored=known.get(column),
            sheet=value,
            file=event.sheet.name,
            outcome="kept" if column in kept else "replaced",
        )
        for column, value in said.items()
        if column in known or column in kept
    ]
    changes = Changes(
        new=len(said) - len(cells), replaced=len(cells) - len(kept), kept=len(kept), cells=cells
    )
    return {column: value for column, value in differing.items() if column not in kept}, changes


def total(each: Iterable[Changes | None]) -> Changes:
    """Of a whole delivery."""
    some = list(filter(None, each))
    return Changes(
        new=sum(one.new for one in some),
        replaced=sum(one.replaced for one in some),
        kept=sum(one.kept for one in some),
        cells=list(islice(chain.from_iterable(one.cells for one in some), LISTED_CELLS)),
    )
