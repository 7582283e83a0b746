"""The forms that many answers share: paging, JSON Lines, and a file."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import orjson
from fastapi import Depends, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from adaptms_services.web.access import TheHub
from adaptms_services.web.uploads import scratch_folder

LINES = "application/x-ndjson"
_CHUNK_BYTES = 2**18

Limit = Annotated[int, Query(ge=1, le=1000, description="Items on a page.")]
Cursor = Annotated[int | None, Query(ge=0, lt=2**62, description="`next` of the page before.")]


def described(item: type | None, *media_types: str) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: an answer that is not one JSON value, but a file or a series of `item`."""
    schema = {"$ref": f"#/components/schemas/{item.__name__}"} if item else {"type": "string"}
    return {200: {"content": {media_type: {"schema": schema} for media_type in media_types}}}


def as_json(content: Any) -> Response:
    """JSON in which an `orjson.Fragment` is passed on as it is."""
    return Response(orjson.dumps(content), media_type="application/json")


def as_lines(lines: Iterable[bytes]) -> Response:
    """JSON Lines, of any length."""
    return StreamingResponse(_chunks(lines), media_type=LINES)


def as_file(path: Path) -> Response:
    """A download, of a file in `Scratch`."""
    response = FileResponse(path, filename=path.name)
    response.chunk_size = 2**20
    return response


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Each chunk costs a change of thread, so lines go many at a time."""
    chunk = bytearray()
    for line in lines:
        chunk += line + b"\n"
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _scratch(hub: TheHub) -> Iterator[Path]:
    folder = scratch_folder(hub.home)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


# A folder in the home that lasts until the response has been sent.
Scratch = Annotated[Path, Depends(_scratch)]
