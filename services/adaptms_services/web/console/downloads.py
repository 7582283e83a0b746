"""Reports and exports. They are part of the API, and there with or without the console."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from adaptms.domain.errors import InputError
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.api.answers import described
from adaptms_services.web.api.results import Samples

router = APIRouter(prefix="/api", tags=["reports"])

Format = Literal["csv", "xlsx", "fhir"]
_FILES = {
    "html": ("html", "text/html"),
    "csv": ("csv", "text/csv"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "fhir": ("fhir.json", "application/fhir+json"),
}
_EXPORTED = [_FILES[kind][1] for kind in get_args(Format)]


@router.get("/report", response_class=Response, responses=described(None, "text/html"))
def report(
    _: Viewer,
    hub: TheHub,
    sample: str = "",
    subject: str = "",
    task: str = "",
    day_column: str = "",
) -> Response:
    """A self-contained, printable page for a sample or a subject: all tasks, or one."""
    from adaptms_services.web.console.rendering import printable
    from adaptms_services.web.console.sample_view import sample_view
    from adaptms_services.web.console.subject_view import subject_view

    if bool(sample) == bool(subject):
        raise InputError("name either a sample or a subject to report on")
    if sample:
        html = printable(hub, "sample", view=sample_view(hub, sample, task, report=True))
    else:
        html = printable(hub, "subject", view=subject_view(hub, subject, task, day_column))
    return _attachment(html.encode(), f"report-{sample or subject}", "html")


@router.get("/export", response_class=Response, responses=described(None, *_EXPORTED))
def export(
    _: Viewer,
    hub: TheHub,
    samples: Samples,
    format: Format = "csv",
    task: str = "",
    superseded: Annotated[bool, Query(alias="all")] = False,
    as_of: str = "",
) -> Response:
    """The results that stand, or `all`, as a table or as a FHIR R4 bundle."""
    from adaptms.reports import fhir, tables

    if superseded and format == "fhir":
        raise InputError("FHIR holds each sample's latest results: export earlier ones as a table")
    seqs = hub.results.choose(samples, task or None, superseded=superseded, as_of=as_of or None)
    results = (found.parsed() for found in hub.results.present(seqs, as_of or None, details=False))
    if format == "fhir":
        return _attachment(fhir.to_fhir(results, hub.browsing.metadata()), "results", format)
    if format == "xlsx" and len(seqs) > tables.MAX_XLSX_RESULTS:
        raise InputError(f"{len(seqs):,} results do not fit in a worksheet: export them as CSV")
    records = (r for r in hub.browsing.tasks_ever().values() if task in ("", r.name))
    classes = [name for r in records for m in r.models.values() for name in m.task.classes]
    write = tables.to_csv if format == "csv" else tables.to_xlsx
    return _attachment(write(results, list(dict.fromkeys(classes))), "results", format)


def _attachment(content: bytes | Iterator[bytes], stem: str, kind: str) -> Response:
    suffix, media_type = _FILES[kind]
    name = re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII)[:100]
    headers = {"Content-Disposition": f'attachment; filename="{name}.{suffix}"'}
    pieces = [content] if isinstance(content, bytes) else content
    return StreamingResponse(pieces, headers=headers, media_type=media_type)
