"""Jobs and answers, as they travel between the hub and its workers."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import orjson
from faststream.redis.message import bDATA_KEY
from pydantic import ValidationError

import adaptms
import adaptms_services
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.types import Value
from adaptms_services.messaging.streams.server import Fields
from adaptms_services.scoring.messages import Batch, Request, Scored

_FLOAT = np.dtype("<f8")


@cache
def build() -> str:
    """Names this code. A version number would not tell two commits apart."""
    digest = hashlib.sha256()
    for package in (adaptms, adaptms_services):
        for path in sorted(Path(package.__path__[0]).rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


@dataclass(slots=True, frozen=True)
class Job:
    """A batch for a worker."""

    batch: Batch
    erasures: str  # the mark when it was sent: after another erasure, it must not be answered

    def encode(self) -> bytes:
        """One line of JSON, then the values as they lie in memory, once for all tasks."""
        places: dict[Measurement, int] = {}
        requests = [
            (
                places.setdefault(s.measurement, len(places)),
                (s.id, s.subject, dict(s.metadata), s.relatives),
                (request.model_id, request.calibration_id, request.doubted),
            )
            for request in self.batch.requests
            for s in [request.sample]
        ]
        described = [(m.proteins, m.quantity) for m in places]
        head = orjson.dumps((self.batch.id, self.erasures, described, requests))
        return b"".join([head, b"\n", *(np.asarray(m.values, _FLOAT).tobytes() for m in places)])

    @classmethod
    def decode(cls, fields: Fields) -> Self | None:
        """None for an entry that the hub has taken back."""
        if not fields:
            return None
        head, _, tail = fields[bDATA_KEY].partition(b"\n")
        batch_id, erasures, described, listed = orjson.loads(head)
        values, end, runs = np.frombuffer(tail, _FLOAT), 0, []
        for proteins, quantity in described:
            runs.append(Measurement(proteins, values[end : (end := end + len(proteins))], quantity))
        requests = [
            Request(Sample(name, subject, runs[place], metadata, tuple(relatives)), *pins)
            for place, (name, subject, metadata, relatives), pins in listed
        ]
        return cls(Batch(batch_id, requests), erasures)


class Answer(Value):
    """What became of a job. With neither field set, a model was missing from Redis."""

    batch_id: str
    scored: Scored | None = None
    failure: str | None = None

    def encode(self) -> bytes:
        """As JSON."""
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, fields: Fields) -> Self | None:
        """None for a late answer to a hub of another version."""
        try:
            return cls.model_validate_json(fields.get(bDATA_KEY, b""))
        except ValidationError:
            return None
