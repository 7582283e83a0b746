"""What an event changes in a sample's metadata."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice

from adaptms.domain.sample import SampleEvent
from adaptms.store.samples import Samples
from adaptms_services.answers.samples import LISTED_CELLS, ChangedCell, Changes


def differing(event: SampleEvent, known: Mapping[str, str | None]) -> dict[str, str | None]:
    """The event's values that are not yet known."""
    return {
        column: value
        for column, value in event.metadata.items()
        if value != known.get(column) and not (column in event.unless_known and column in known)
    }


def news(samples: Samples, event: SampleEvent) -> tuple[dict[str, str | None], Changes | None]:
    """The values to store and, if they are a sheet's, how they differ from those stored."""
    sample_id, known = event.sample_id, samples.metadata(event.sample_id)
    values = differing(event, known)
    if event.sheet is None:
        return values, None
    said = {c: value for c, value in values.items() if value and c not in event.unless_known}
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
    return {column: value for column, value in values.items() if column not in kept}, changes


def repeated(first: Changes) -> Changes:
    """What the same row changes a second time."""
    kept = [cell for cell in first.cells if cell.outcome == "kept"]
    return Changes(new=0, replaced=0, kept=first.kept, cells=kept)


def total(each: Iterable[Changes | None]) -> Changes:
    """Of a whole delivery."""
    some = list(filter(None, each))
    return Changes(
        new=sum(one.new for one in some),
        replaced=sum(one.replaced for one in some),
        kept=sum(one.kept for one in some),
        cells=list(islice(chain.from_iterable(one.cells for one in some), LISTED_CELLS)),
    )
