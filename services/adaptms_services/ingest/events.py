"""The JSON form of a sample event, as streams and the HTTP API carry it."""

import hashlib
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, ValidationError

from adaptms.domain.errors import InputError, explain
from adaptms.domain.names import fold, is_generic, qualify
from adaptms.domain.sample import UNSPECIFIED, Measurement, SampleEvent
from adaptms.domain.source import SheetSource, Source
from adaptms.formats.dates import evident_order, iso_date

MAX_EVENT_BYTES = 8 * 2**20  # 200,000 peptides fit
_MAX_FILE_NOTE_BYTES = 16 * 2**10
_PRINTABLE_ASCII = bytes(range(32, 127))  # nearly all ids, and quicker to check

_Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]+$"
    ),
]
_Value = Annotated[str, StringConstraints(max_length=2000)] | bool | int | float | None


class FileNote(BaseModel):
    """What the sender says of the file that it read. Further fields are kept as they come."""

    model_config = ConfigDict(extra="allow", strict=True, defer_build=True)
    __pydantic_extra__: dict[str, JsonValue]

    name: _Name | None = None
    sha256: _Name | None = None
    format: _Name | None = None
    engine_version: _Name | None = None
    library: _Name | None = None


class EventBody(BaseModel):
    """A measurement, labels and metadata for one sample; or only some of these."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    sample_id: _Name
    intensities: dict[str, float | None] | None = Field(
        None, description="Protein -> intensity on a linear scale. 0 and null are missing."
    )
    metadata: dict[_Name, _Value] | None = Field(
        None, max_length=500, description="Labels and covariates. null clears a value."
    )
    quantity: _Name = Field(UNSPECIFIED, description='Such as "maxlfq" or "tmt_ratio".')
    source: _Name | None = Field(None, description="Qualifies a generic sample id such as F1.")
    genes: dict[str, str] = Field({}, description="Protein -> gene names.")
    file: FileNote | None = None
    revises: bool = Field(False, description="If the id is in use, this is that same sample.")
    sheet: SheetSource | None = Field(
        None, description="Makes the metadata a sheet's row, which undoes no later correction."
    )
    unless_known: list[_Name] = Field(
        [], max_length=500, description="Columns of the metadata that replace no stored value."
    )


def parse_event(raw: bytes) -> SampleEvent:
    """Read one event, or say why it cannot be stored."""
    if len(raw) > MAX_EVENT_BYTES:
        raise InputError(f"the event has {len(raw):,} bytes; the limit is {MAX_EVENT_BYTES:,}")
    try:
        body = EventBody.model_validate_json(raw)
    except ValidationError as error:
        raise InputError(f"malformed event: {explain(error)}") from None
    sample_id = body.sample_id
    # A bare 126 is a sample's number, unless the event speaks of a plex.
    if is_generic(sample_id) and (not sample_id.isdigit() or "plex" in (body.metadata or {})):
        if body.source is None:
            raise InputError(
                f'sample_id "{sample_id}" is a generic name that another person\'s run may also '
                'have. Use a unique id, or name the search or plex in "source".'
            )
        sample_id = qualify(sample_id, body.source)
    if body.intensities is None and not body.metadata:
        raise InputError(f'event for "{sample_id}" has neither "intensities" nor "metadata"')
    metadata = {fold(column): _text(value) for column, value in (body.metadata or {}).items()}
    if collected := metadata.get("collected_at"):
        metadata["collected_at"] = _date(sample_id, collected)
    return SampleEvent(
        sample_id,
        None if body.intensities is None else _measurement(sample_id, body),
        metadata,
        _source(sample_id, body, hashlib.sha256(raw).hexdigest()),
        body.genes,
        body.sheet,
        frozenset(map(fold, body.unless_known)),
        body.revises,
    )


def format_event(event: SampleEvent) -> bytes:
    """The inverse of `parse_event`, for a watcher that reads files itself."""
    body: dict[str, Any] = {"sample_id": event.sample_id, "metadata": dict(event.metadata)}
    if event.sheet:
        body["sheet"] = event.sheet.model_dump()
    if event.revises:
        body["revises"] = True
    if event.unless_known:
        body["unless_known"] = sorted(event.unless_known)
    if (measured := event.measurement) is not None:
        body |= {
            "intensities": dict(zip(measured.proteins, measured.values.tolist(), strict=True)),
            "quantity": measured.quantity,
            "genes": {p: gene for p in measured.proteins if (gene := event.genes.get(p))},
            "file": event.source.model_dump(exclude_defaults=True),
        }
    return orjson.dumps(body)


def _source(sample_id: str, body: EventBody, sha256: str) -> Source:
    received = {"name": body.source or "event", "sha256": sha256, "format": "event"}
    if body.file is None:
        return Source.model_validate(received)
    stated = body.file.model_dump(exclude_none=True)
    try:
        size = len(orjson.dumps(stated))
    except orjson.JSONEncodeError as error:
        raise InputError(f'event for "{sample_id}": "file" cannot be stored: {error}') from None
    if size > _MAX_FILE_NOTE_BYTES:
        raise InputError(f'event for "{sample_id}": "file" is over {_MAX_FILE_NOTE_BYTES:,} bytes')
    checked = {"claimed": sorted(stated), "event_sha256": sha256}
    return Source.model_validate(received | stated | checked)


def _measurement(sample_id: str, body: EventBody) -> Measurement:
    intensities = body.intensities or {}
    proteins, values = (
        list(intensities),
        np.fromiter(intensities.values(), np.float64, len(intensities)),
    )
    if (negative := (values < 0) & np.isfinite(values)).any():
        raise InputError(
            f'event for "{sample_id}": {proteins[negative.argmax()]} is negative. '
            "Send intensities on a linear scale, not their logarithms."
        )
    if "" in intensities or not _is_printable("".join(proteins)):
        raise InputError(f'event for "{sample_id}": a protein id is empty or not printable')
    return Measurement.of(proteins, values, body.quantity)


def _is_printable(text: str) -> bool:
    return not text.encode().translate(None, _PRINTABLE_ASCII) or text.isprintable()


def _date(sample_id: str, text: str) -> str:
    """A subject's visits are put in order by this, so it is spelt as a sheet's would be."""
    try:
        return iso_date(text, evident_order([text]))
    except ValueError:
        raise InputError(
            f'event for "{sample_id}": collected_at "{text}" is no date, or an ambiguous one. '
            "Write it as 2024-01-31."
        ) from None


def _text(value: str | bool | float | None) -> str | None:
    """One spelling, so that 71, 71.0 and a sheet's "71" are the same age."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if np.isfinite(value) else None
    return None if value is None else str(value).strip() or None
