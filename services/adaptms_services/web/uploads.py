"""Receive files: streamed to a folder in the home that lasts as long as the request."""

import re
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, BinaryIO

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict

from adaptms.domain.errors import InputError
from adaptms_services.web.guards import allow_body

if TYPE_CHECKING:
    from adaptms.formats.delivery import Upload

SCRATCH = "scratch"
MAX_UPLOAD_BYTES = 20 * 2**30
MAX_PARTS = 100_000
_MAX_FIELD_BYTES = 2**20  # of all text fields together
_WRITE_BYTES = 2**20
_RESERVE_BYTES = 256 * 2**20  # of the disk, which the store needs more than an upload does

# Samples that wait for their first result. At this many, senders are asked to come back.
MAX_BACKLOG = 20_000
_RETRY_SECONDS = 5


@dataclass
class Received:
    """A form: the file sent as `sheet`, every other file, and the text fields."""

    files: "list[Upload]" = field(default_factory=list)
    sheet: "Upload | None" = None
    fields: MultiDict = field(default_factory=MultiDict)


def scratch_folder(home: Path) -> Path:
    """A new folder for one transfer. Whatever a crash leaves is cleared at the next start."""
    (home / SCRATCH).mkdir(exist_ok=True)
    return Path(mkdtemp(dir=home / SCRATCH))


def hold_back(request: Request) -> None:
    """Refuse new samples for now, if scoring is far behind."""
    if (waiting := request.app.state.hub.dispatcher.backlog().new) >= MAX_BACKLOG:
        problem = f"{waiting:,} samples are waiting to be scored: send again shortly"
        raise HTTPException(429, problem, {"Retry-After": str(_RETRY_SECONDS)})


@asynccontextmanager
async def receive_files(request: Request) -> AsyncIterator[Received]:
    """Read a multipart body. The route must not declare `Form` or `File` parameters as well."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data" or b"boundary" not in parameters:
        raise HTTPException(415, "send files as multipart/form-data, as `curl -F files=@run.tsv`")
    form = _Form(folder := _make_room(request))
    try:
        try:
            await _pour(request, form.parser(parameters[b"boundary"]).write)
        except FormParserError as error:
            raise InputError(f"the upload is not valid multipart/form-data: {error}") from None
        finally:
            form.target.close()
        if not form.complete:
            raise InputError("the upload was cut short, and nothing of it was stored")
        yield form.received
    finally:
        await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)


@asynccontextmanager
async def receive_body(request: Request) -> AsyncIterator[BinaryIO]:
    """Read a whole body into a file, so that one cut short has no effect."""
    folder = _make_room(request)
    try:
        with (folder / "body").open("w+b") as file:
            await _pour(request, file.write)
            file.seek(0)
            yield file
    finally:
        await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)


async def _pour(request: Request, write: Callable[[bytes], object]) -> None:
    """Each write costs a change of thread, so the network's small chunks are joined first."""
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) >= _WRITE_BYTES:
            await run_in_threadpool(write, b"".join(chunks))
            chunks, size = [], 0
    await run_in_threadpool(write, b"".join(chunks))


def _make_room(request: Request) -> Path:
    home = request.app.state.hub.home
    free = max(shutil.disk_usage(home).free - _RESERVE_BYTES, 2**20)
    allow_body(request, min(request.app.state.max_upload_bytes, free))
    return scratch_folder(home)


class _Form:
    """Starlette's own parser would keep every file open, and outside the home."""

    def __init__(self, folder: Path) -> None:
        self.received, self.complete = Received(), False
        self.target: BinaryIO = BytesIO()
        self._folder, self._parts, self._text_bytes = folder, 0, 0
        self._headers, self._field = bytearray(), ""

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_field": self._header,
                "on_header_value": self._header,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin,
                "on_part_data": self._write,
                "on_part_end": self._end,
                "on_end": lambda: setattr(self, "complete", True),
            },
        )

    def _header(self, data: bytes, start: int, end: int) -> None:
        self._headers.extend(data[start:end])

    def _begin(self) -> None:
        from adaptms.formats.delivery import Upload  # only a command that reads files pays for them

        self._parts += 1
        if self._parts > MAX_PARTS:
            raise HTTPException(413, f"the limit is {MAX_PARTS:,} files in one upload")
        found = re.search(rb"(?im)^content-disposition(.*)", self._headers)
        _, about = parse_options_header(bytes(found[1]) if found else None)
        self._field = about.get(b"name", b"").decode(errors="replace")
        # A browser sends a file input that was left empty with an empty name.
        if not (name := about.get(b"filename", b"").decode(errors="replace")):
            self.target = BytesIO()
            return
        upload = Upload(self._folder / str(self._parts), name)
        self.target = upload.path.open("wb")
        if self._field != "sheet":
            self.received.files.append(upload)
        elif self.received.sheet is None:
            self.received.sheet = upload
        else:
            raise InputError("send one sheet at a time")

    def _write(self, data: bytes, start: int, end: int) -> None:
        if isinstance(self.target, BytesIO):
            self._text_bytes += end - start
            if self._text_bytes > _MAX_FIELD_BYTES:
                raise HTTPException(413, f'"{self._field}" is too long for text: send it as a file')
        self.target.write(data[start:end])

    def _end(self) -> None:
        if isinstance(self.target, BytesIO):
            self.received.fields.append(
                self._field, self.target.getvalue().decode(errors="replace")
            )
        self.target.close()
