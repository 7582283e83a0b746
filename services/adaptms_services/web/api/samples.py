"""Samples in, as files and sheets; and the samples that are stored."""

from collections.abc import Iterator
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from adaptms.domain.errors import InputError
from adaptms.domain.types import Json
from adaptms.formats.options import ReadOptions
from adaptms.store import queries
from adaptms_services.hub import Hub
from adaptms_services.web import slices
from adaptms_services.web.access import Admin, Submitter, TheHub, Viewer
from adaptms_services.web.api.answers import Cursor, Limit, as_json, page
from adaptms_services.web.api.waiting import await_results, outcome_of
from adaptms_services.web.uploads import Received, hold_back, receive_files

router = APIRouter(prefix="/api", tags=["samples"])

Options = Annotated[ReadOptions, Query()]
_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "properties": {"files": {"type": "array", "items": _FILE}, "sheet": _FILE},
}
_UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}


@router.post("/files", openapi_extra=_UPLOAD)
async def add_files(actor: Submitter, request: Request, hub: TheHub, options: Options) -> Json:
    """Store measurements and a sheet, or either alone. A refused file does not stop the others."""
    hold_back(request)
    async with receive_files(request) as form:
        return await run_in_threadpool(_ingest, hub, form, options, actor)


@router.post("/score", openapi_extra=_UPLOAD)
async def score_files(
    actor: Submitter, request: Request, hub: TheHub, options: Options
) -> Response:
    """As `/api/files`; then wait, and add `results`, `skipped` tasks and `pending` samples."""
    hold_back(request)
    async with receive_files(request) as form:
        # A labelled sample is scored by a model that has not learnt from it, where one can be had.
        await run_in_threadpool(hub.build_first_models)
        answer = await run_in_threadpool(_ingest, hub, form, options, actor)
    await run_in_threadpool(hub.build_first_models)
    pending = await await_results(request, hub, answer["samples"])
    seqs, skipped = await run_in_threadpool(outcome_of, hub.store, answer["samples"], pending)

    def document() -> Iterator[bytes]:
        yield orjson.dumps(answer | {"skipped": skipped, "pending": pending})[:-1] + b',"results":['
        for start in range(0, len(seqs), 256):
            found = b",".join(queries.result_bytes(hub.store, seqs[start : start + 256]))
            yield b"," * bool(start) + found
        yield b"]}"

    return StreamingResponse(document(), media_type="application/json")


@router.post("/inspect", openapi_extra=_UPLOAD)
async def inspect_files(_: Submitter, request: Request, hub: TheHub, options: Options) -> Json:
    """How files would be read and matched to their sheet. Nothing is stored."""
    from adaptms.formats.delivery import read_delivery

    async with receive_files(request) as form:
        known = dict(hub.store.state.metadata)
        found = await run_in_threadpool(read_delivery, form.files, form.sheet, options, known)
    return found.reading.model_dump()


@router.get("/samples")
def list_samples(_: Viewer, hub: TheHub, cursor: Cursor = None, limit: Limit = 100) -> Response:
    """Measured samples with their metadata, in order of their latest measurement."""
    state = hub.store.state
    with hub.store.lock:
        later = sorted((r.seq, s) for s, r in state.measured.items() if r.seq > (cursor or 0))
        items = [
            {"sample_id": s, "withdrawn": s in state.withdrawn, "metadata": state.metadata[s]}
            | {"measurement": state.measured[s]}
            for _seq, s in later[:limit]
        ]
    return page(items, later[limit - 1][0] if len(later) > limit else None)


@router.get("/history/sample")
def sample_history(_: Viewer, hub: TheHub, id: str, as_of: str | None = None) -> Response:
    """One sample across model versions: what was known about it, and what was reported."""
    return as_json(queries.sample_history(hub.store, id, as_of))


@router.get("/measurements")
def measurements(
    _: Admin, hub: TheHub, where: Annotated[tuple[str, ...], Query(description="COLUMN=VALUE")] = ()
) -> Response:
    """The intensities of samples that are not withdrawn, as an Arrow stream with a row each."""
    state = hub.store.state
    with hub.store.lock:
        usable = [state.snapshot(s) for s in sorted(state.measured) if s not in state.withdrawn]
    chosen = slices.choose(usable, dict(item.partition("=")[::2] for item in where))
    return StreamingResponse(slices.write_slice(hub.store, chosen), media_type=slices.MEDIA_TYPE)


def _ingest(hub: Hub, form: Received, options: ReadOptions, actor: str) -> Json:
    from adaptms_services.ingest.files import ingest_files

    if not (form.files or form.sheet):
        raise InputError('the upload has no file: send "files", a "sheet", or both')
    return ingest_files(hub.store, form.files, form.sheet, options, actor)
