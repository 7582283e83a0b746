"""Parquet files, of which only the needed columns are unpacked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.grids.grid import Batch, Cell, Grid, Header, Labels, Row, arrow_floats
from adaptms.formats.options import ReadOptions

_BATCH_CELLS = 2_000_000


class ParquetGrid(Grid):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(options)
        self._path = path
        self._layout = pyarrow.parquet.read_metadata(path)
        stated = (self._layout.metadata or {}).items()
        self.about = {k.decode(errors="replace"): v.decode(errors="replace") for k, v in stated}
        limits.check(self._layout.num_columns, limits.COLUMNS, "columns")
        groups = map(self._layout.row_group, range(self._layout.num_row_groups))
        cells = self._layout.num_rows * self._layout.num_columns
        unpacked = max(cells, sum(group.total_byte_size for group in groups))
        limit = limits.unpacked_bytes(path.stat().st_size)
        limits.check(unpacked, limit, "bytes unpacked", "Save it without compression.")
        schema = self._layout.schema.to_arrow_schema()
        self._names = [field.name for field in schema if not pa.types.is_nested(field.type)]
        if not self._names:
            raise InputError("it has no column of text or numbers. Export the table again.")
        if len(set(self._names)) < len(self._names):
            raise InputError("two columns have the same name. Rename one.")

    def _read(self, names: list[str], rows: int) -> Iterator[Any]:
        # As dictionaries, a long text that is repeated is held once.
        with pyarrow.parquet.ParquetFile(
            self._path,
            metadata=self._layout,
            read_dictionary=names,
            buffer_size=65_536,
            pre_buffer=False,
        ) as file:
            yield from file.iter_batches(rows, columns=names, use_threads=False)

    def rows(self) -> Iterator[Row]:
        yield 1, self._names
        line = 1
        for batch in self._read(self._names, 64):
            for row in zip(*map(_cells, batch.columns), strict=True):
                yield (line := line + 1), row

    def batches(self, header: Header, text: list[int], numeric: list[int]) -> Iterator[Batch]:
        line = 2
        names = [self._names[i] for i in [*text, *numeric]]
        for batch in self._read(names, min(250_000, 1 + _BATCH_CELLS // len(names))):
            columns = batch.columns
            if all(_is_numeric(column) for column in columns[len(text) :]):
                values = arrow_floats(batch.select(names[len(text) :]))
            else:  # numbers stored as text
                cells = zip(*map(_cells, columns[len(text) :]), strict=True)
                titles = Header(1, names[len(text) :], [])
                every = list(range(len(numeric)))
                values = self.convert(list(enumerate(cells, line)), titles, [], every).numbers
            yield Batch([_labels(column) for column in columns[: len(text)]], values)
            line += batch.num_rows


def _is_numeric(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _labels(column: Any) -> Labels:
    if not (pa.types.is_dictionary(column.type) and column.type.value_type == pa.string()):
        column = column.cast(pa.string()).dictionary_encode()
    return Labels.of_arrow(column)


def _cells(column: Any) -> list[Cell]:
    if pa.types.is_floating(column.type):
        return ["" if value is None else value for value in column.to_pylist()]
    return [*_labels(column).cells()]
