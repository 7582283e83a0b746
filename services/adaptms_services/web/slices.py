"""A slice of the store, for a study, as it travels: an Arrow stream."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import orjson
import pyarrow as pa

from adaptms.domain.sample import Measurement, Sample

MEDIA_TYPE = "application/vnd.apache.arrow.stream"
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("sample_id", "subject", "quantity", "metadata"), pa.string()),
        "proteins": pa.list_(pa.string()),
        "intensities": pa.list_(pa.float64()),
    }
)


def write_slice(batches: Iterable[Sequence[Sample]], genes: Mapping[str, str]) -> Iterator[bytes]:
    """A row per sample. Gene names are in the schema's metadata."""
    sink = io.BytesIO()
    schema = _SCHEMA.with_metadata({"genes": orjson.dumps(genes)})
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            rows = [
                (s.id, s.subject, m.quantity, orjson.dumps(s.metadata), m.proteins, m.values)
                for s in batch
                for m in [s.measurement]
            ]
            writer.write_batch(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def read_slice(chunks: Iterable[bytes]) -> tuple[list[Sample], dict[str, str]]:
    """The samples and gene names that `write_slice` wrote."""
    reader = pa.ipc.open_stream(io.BufferedReader(_Chunks(chunks)))
    samples: list[Sample] = []
    names: dict[str, str] = {}  # so that all samples share one string per protein
    for batch in reader:
        about = batch.select(range(4)).to_pylist()
        for row, proteins, values in zip(about, batch[4], batch[5], strict=True):
            spelt = proteins.values.to_pylist()
            measurement = Measurement(
                list(map(names.setdefault, spelt, spelt)),
                values.values.to_numpy().copy(),
                row["quantity"],
            )
            metadata = orjson.loads(row["metadata"])
            samples.append(Sample(row["sample_id"], row["subject"], measurement, metadata))
    return samples, orjson.loads(reader.schema.metadata[b"genes"])


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
