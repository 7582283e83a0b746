"""Samples in, as files and sheets; and the samples that are stored."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from adaptms.domain.expressions import read_filters
from adaptms.formats.options import ReadOptions
from adaptms_services.answers.paging import Page
from adaptms_services.answers.results import ScoredFiles
from adaptms_services.answers.samples import Added, AwaitingRow, SampleHistory, StoredSample
from adaptms_services.web import slices
from adaptms_services.web.access import Admin, Submitter, TheHub, Viewer
from adaptms_services.web.api.answers import Cursor, Limit, described
from adaptms_services.web.api.waiting import await_results
from adaptms_services.web.uploads import hold_back, receive_files

router = APIRouter(prefix="/api", tags=["samples"])

Options = Annotated[ReadOptions, Query()]
_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "properties": {"files": {"type": "array", "items": _FILE}, "sheet": _FILE},
}
_UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}


@router.post("/files", openapi_extra=_UPLOAD)
async def add_files(actor: Submitter, request: Request, hub: TheHub, options: Options) -> Added:
    """Store measurements and a sheet, or either alone. A refused file does not stop the others."""
    hold_back(request)
    async with receive_files(request) as form:
        return await run_in_threadpool(
            hub.samples.add_files, form.files, form.sheet, options, actor
        )


@router.post("/score", openapi_extra=_UPLOAD, response_model=ScoredFiles)
async def score_files(
    actor: Submitter, request: Request, hub: TheHub, options: Options
) -> Response:
    """As `/api/files`; then wait, and add `results`, `skipped` tasks and `pending` samples."""
    hold_back(request)
    async with receive_files(request) as form:
        added = await run_in_threadpool(hub.add_to_score, form.files, form.sheet, options, actor)
    pending = await await_results(request, hub, added.samples)
    seqs, skipped = await run_in_threadpool(hub.results.settled, added.samples, pending)
    answer = ScoredFiles(**vars(added), skipped=skipped, pending=pending, results=[])

    def document() -> Iterator[bytes]:
        """The results are never all in memory."""
        yield answer.model_dump_json(exclude={"results"}).encode()[:-1] + b',"results":['
        for start in range(0, len(seqs), 256):
            some = hub.results.present(seqs[start : start + 256])
            yield b"," * bool(start) + b",".join(found.json for found in some)
        yield b"]}"

    return StreamingResponse(document(), media_type="application/json")


@router.post("/inspect", openapi_extra=_UPLOAD)
async def inspect_files(_: Submitter, request: Request, hub: TheHub, options: Options) -> Added:
    """What `/api/files` would answer, with what a sheet would change. Nothing is stored."""
    async with receive_files(request) as form:
        return await run_in_threadpool(hub.samples.inspect, form.files, form.sheet, options)


@router.get("/samples")
def list_samples(
    _: Viewer, hub: TheHub, cursor: Cursor = None, limit: Limit = 100
) -> Page[StoredSample]:
    """Measured samples with their metadata, in order of their latest measurement."""
    return hub.samples.page(cursor, limit)


@router.get("/awaiting")
def list_awaiting(
    _: Viewer, hub: TheHub, cursor: Cursor = None, limit: Limit = 100
) -> Page[AwaitingRow]:
    """Labels and metadata for runs that have not come. They are no samples."""
    return hub.samples.awaiting(cursor, limit)


@router.delete("/awaiting")
def drop_awaiting(
    actor: Admin,
    hub: TheHub,
    id: Annotated[tuple[str, ...], Query()] = (),
    sheet: str | None = None,
    all: bool = False,
) -> list[AwaitingRow]:
    """Take back such rows: by id, by their sheet, or all."""
    return hub.samples.drop_awaiting(id, sheet, all, actor)


@router.get("/history/sample")
def sample_history(_: Viewer, hub: TheHub, id: str, as_of: str | None = None) -> SampleHistory:
    """One sample across model versions: what was known about it, and what was reported."""
    return hub.samples.history(id, as_of)


@router.get("/measurements", response_class=Response, responses=described(None, slices.MEDIA_TYPE))
def measurements(
    _: Admin,
    hub: TheHub,
    where: Annotated[tuple[str, ...], Query(description="Like age>60.")] = (),
) -> Response:
    """The intensities of samples that are not withdrawn, as an Arrow stream with a row each."""
    batches = hub.samples.measurements(read_filters(where))
    stream = slices.write_slice(batches, hub.samples.genes())
    return StreamingResponse(stream, media_type=slices.MEDIA_TYPE)
