"""On which instrument a run was made, in which order, and of which control material."""

from collections.abc import Iterable
from datetime import UTC, datetime

from adaptms.domain.kept import Revision
from adaptms.domain.names import category, number
from adaptms.domain.qc import Instrument, Position
from adaptms.domain.records import Snapshot
from adaptms.domain.run_types import run_type, words_of
from adaptms.domain.standing import origin_of
from adaptms.domain.types import Metadata

_TIMES = ("acquired_at", "acquisition_time", "acquisition_date", "run_date", "injection_time")
_ORDERS = ("run_order", "injection_order", "acquisition_order")
_BATCHES = ("batch", "plate")
_MATERIALS = frozenset(
    ("csf", "hela", "high", "k562", "low", "plasma", "saliva", "serum", "urine", "yeast")
)


def instrument_of(metadata: Metadata) -> Instrument:
    site, name = origin_of(metadata)
    return Instrument(site=site, name=name)


def position_of(measured: Revision, metadata: Metadata) -> Position:
    day, time = _moment(_first(metadata, _TIMES))
    return Position(
        day=day,
        time=time,
        batch=category(_first(metadata, _BATCHES)),
        run_order=number(_first(metadata, _ORDERS)),
        file=measured.source.sha256,
        seq=measured.seq,
    )


def precedes(a: Position, b: Position) -> bool:
    """Whether `a` is known to have come first, by the best that is known of both.

    The order of a file's columns says nothing, so of two such runs neither precedes the other.
    """
    if a.day and b.day and a.day != b.day:
        return a.day < b.day
    if a.time and b.time and a.time != b.time:
        return a.time < b.time
    one_count = a.batch == b.batch or not (a.batch and b.batch)  # each batch may count from 1
    if one_count and a.run_order is not None and b.run_order not in (None, a.run_order):
        return a.run_order < (b.run_order or 0)
    return a.seq < b.seq and not (a.file and a.file == b.file)


def in_order(a: Position, b: Position) -> int:
    """For sorting: as `precedes`, and by arrival where that cannot tell."""
    return precedes(b, a) - precedes(a, b) or a.seq - b.seq


def material_of(sample: Snapshot) -> str | None:
    """What a control is charted as. None for a patient's run, and for a channel of a TMT plex."""
    return material_named(sample.sample_id, sample.metadata)


def material_named(name: str, metadata: Metadata) -> str | None:
    if (kind := run_type(name, metadata)) == "patient" or "plex" in metadata:
        return None
    if kind == "blank":
        return "blank"
    named = " ".join(sorted(_MATERIALS.intersection(words_of(name))))
    return category(_first(metadata, ("qc_material",))) or named or "pool"


def _first(metadata: Metadata, columns: Iterable[str]) -> str:
    spelt = (spelling for c in columns for spelling in (c, c.replace("_", " ")))
    return next((metadata[column] for column in spelt if column in metadata), "")


def _moment(text: str) -> tuple[str, str]:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return "", ""
    if moment.tzinfo and 1 < moment.year < 9999:
        moment = moment.astimezone(UTC)
    timed = len(text) > len("2027-01-01")
    return moment.date().isoformat(), moment.time().isoformat() if timed else ""
