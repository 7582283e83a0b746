"""Open a file by its content, and put its name on whatever goes wrong."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory

import pyarrow as pa

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.grids import mztab
from adaptms.formats.grids.grid import Grid
from adaptms.formats.grids.signatures import refuse_foreign
from adaptms.formats.grids.text import TextGrid
from adaptms.formats.options import ReadOptions

_NOT_TEXT = (
    "not text in {}. Save it as UTF-8, or name its encoding: --encoding cp1252 for a CSV "
    'from Excel, --encoding utf-16 for "Unicode text".'
)


@contextmanager
def opened(
    path: Path, name: str, options: ReadOptions, max_bytes: int = limits.FILE_BYTES
) -> Iterator[Iterator[Grid]]:
    """The grids of a file: one, or one for each worksheet."""
    try:
        before = path.stat()
        if not S_ISREG(before.st_mode):
            raise InputError("not a file.")
        limits.check(before.st_size, max_bytes, "bytes")
        with _unpacked(path, max_bytes) as plain:
            yield _grids(plain, options)
        after = path.stat()
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            raise InputError("the file changed while it was read. Add it once it is complete.")
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{name}: {_NOT_TEXT.format(options.encoding or 'UTF-8')}") from error
    except (pa.ArrowException, zlib.error, gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{name}: truncated or damaged ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror or error}).") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


@contextmanager
def _unpacked(path: Path, max_bytes: int) -> Iterator[Path]:
    """The file or, if it is gzipped, a private copy of its content: readers seek in it."""
    if not _start(path).startswith(b"\x1f\x8b"):
        yield path
        return
    limit = min(max_bytes, limits.unpacked_bytes(path.stat().st_size))
    with TemporaryDirectory(prefix="adaptms-") as folder:
        copy = Path(folder, "unpacked")
        with gzip.open(path) as packed, copy.open("wb") as file:
            while block := packed.read(2**20):
                limits.check(file.tell() + len(block), limit, "bytes unpacked", "Unpack it first.")
                file.write(block)
        yield copy


def _grids(path: Path, options: ReadOptions) -> Iterator[Grid]:
    if not (start := _start(path)):
        raise InputError("the file is empty. Copy or export it again.")
    refuse_foreign(start)
    # These two readers are slow to import, and most files are text.
    if start.startswith(b"PAR1"):
        from adaptms.formats.grids.parquet import ParquetGrid

        yield ParquetGrid(path, options)
    elif start.startswith(b"PK\x03\x04"):
        from adaptms.formats.grids.workbook import worksheets

        yield from worksheets(path, options)
    elif start.count(0) > 2 and not options.encoding:  # a stray one does no harm
        raise UnicodeError
    else:
        grid = TextGrid(path, options)
        if grid.head and "\ufffd" in "".join(map(str, grid.head[0][1])):
            raise UnicodeError
        limits.check(max((len(row) for _, row in grid.head), default=0), limits.COLUMNS, "columns")
        yield mztab.protein_section(grid.rows(), options) if mztab.is_mztab(grid) else grid
