"""Measurements and metadata as a store keeps them at hand: every one, for good.

As events they would take twice the memory, and a start twice the time.
"""

from functools import lru_cache
from sys import intern
from typing import NamedTuple, Self

import orjson

from adaptms.domain.events import Basis, Described, Measured, fields_of
from adaptms.domain.result import ScoredMeasurement
from adaptms.domain.source import SheetSource, Source
from adaptms.domain.types import Metadata

_source = lru_cache(maxsize=256)(lambda json: Source.model_validate_json(json))
_sheet = lru_cache(maxsize=256)(lambda json: SheetSource.model_validate_json(json))


class Revision(NamedTuple):
    """What a `Measured` says."""

    seq: int
    at: str
    actor: str
    sample_id: str
    revision: int
    hash: str
    quantity: str
    depth: int
    source_json: bytes
    basis: Basis | None
    fingerprint: str
    stream_place: str | None

    @classmethod
    def read(cls, seq: int, at: str, actor: str, sample_id: str, body: str) -> Self:
        own = fields_of(Measured, body)
        return cls(
            seq, intern(at), intern(actor), intern(sample_id), own["revision"], own["hash"],
            intern(own["quantity"]), int(own["depth"]), _json(own["source"]), own.get("basis"),
            own.get("fingerprint", ""), own.get("event"),
        )  # fmt: skip

    @property
    def source(self) -> Source:
        return _source(self.source_json)

    @property
    def scored(self) -> ScoredMeasurement:
        """As a result names it."""
        return ScoredMeasurement(
            sha256=self.hash, revision=self.revision, quantity=self.quantity, seq=self.seq
        )

    def shown(self) -> Measured:
        """Without its fingerprint."""
        return Measured.model_validate(self._asdict() | {"source": self.source, "fingerprint": ""})


class Description(NamedTuple):
    """What a `Described` says."""

    seq: int
    at: str
    actor: str
    sample_id: str
    metadata: Metadata
    sheet: SheetSource | None
    dropped: bool
    stream_place: str | None

    @classmethod
    def read(cls, seq: int, at: str, actor: str, sample_id: str, body: str) -> Self:
        own = fields_of(Described, body)
        metadata = {column: intern(text) for column, text in own["metadata"].items()}
        sheet = _sheet(orjson.dumps(own["sheet"])) if own.get("sheet") else None
        return cls(
            seq, intern(at), intern(actor), intern(sample_id), metadata, sheet,
            own.get("dropped", False), own.get("event"),
        )  # fmt: skip


def _json(value: object) -> bytes:
    return bytes(memoryview(orjson.dumps(value)))  # orjson's own has a kilobyte to spare
