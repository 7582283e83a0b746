"""Samples in, as the events that the Redis stream also takes."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from adaptms_services.answers.samples import LinesReceipt, Receipt
from adaptms_services.web.access import Submitter, TheHub
from adaptms_services.web.api.answers import LINES
from adaptms_services.web.uploads import hold_back, receive_body

router = APIRouter(prefix="/api", tags=["samples"])

_LINE_TYPES = (LINES, "application/jsonl", "application/jsonlines", "application/x-jsonlines")
_SCHEMA = {"schema": {"$ref": "#/components/schemas/EventBody"}}
_BODY = {
    "requestBody": {"required": True, "content": {"application/json": _SCHEMA, LINES: _SCHEMA}}
}


@router.post("/events", openapi_extra=_BODY)
async def add_events(actor: Submitter, request: Request, hub: TheHub) -> Receipt | LinesReceipt:
    """Store one event or, as `application/x-ndjson`, many. A refused line stops no other."""
    hold_back(request)
    if request.headers.get("content-type", "").partition(";")[0].strip() not in _LINE_TYPES:
        return await run_in_threadpool(hub.samples.add_event, await request.body(), actor)
    async with receive_body(request) as file:
        return await run_in_threadpool(hub.samples.add_lines, file, actor)
