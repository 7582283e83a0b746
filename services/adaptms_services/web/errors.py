"""A failure becomes a status and a sentence: a `Failure`, or a page of the console."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from adaptms.domain.errors import (
    AdaptmsError,
    ConflictError,
    NotFoundError,
    NotReadyError,
    StoreError,
    explain,
)
from adaptms_services.answers.service import Code, Failure

_STATUSES = {
    NotFoundError: 404,
    ConflictError: 409,
    NotReadyError: 409,
    StoreError: 503,
    AdaptmsError: 400,
}
_CODES: dict[int, Code] = {
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    409: "not_ready",
    413: "too_large",
    429: "busy",
    500: "fault",
    503: "unavailable",
}
_EXPECTED = (AdaptmsError, HTTPException, RequestValidationError, ValidationError, ClientDisconnect)


def failure(
    status: int, problem: str, headers: Mapping[str, str] | None = None, code: Code | None = None
) -> Response:
    """The API's one form of failure."""
    answer = Failure(error=problem, code=code or _CODES.get(status, "bad_input"))
    return JSONResponse(answer.model_dump(), status, headers)


def install(app: FastAPI) -> None:
    """Answer failures; to a browser, with `app.state.error_page(request, status, problem)`."""
    app.state.error_page = None
    for kind in (*_EXPECTED, OSError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    status, problem = _describe(error)
    headers = getattr(error, "headers", None) or {}
    page = request.app.state.error_page
    is_browser = request.headers.get("accept", "").startswith("text/html,")  # following a link
    if page is None or (request.url.path.startswith("/api/") and not is_browser):
        code: Code | None = "conflict" if isinstance(error, ConflictError) else None
        return failure(status, problem, headers, code)
    response: Response = page(request, status, problem)
    response.headers.update(headers)
    return response


def _describe(error: Exception) -> tuple[int, str]:
    match error:
        case AdaptmsError():
            return next(s for kind, s in _STATUSES.items() if isinstance(error, kind)), str(error)
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            found = error.errors()[:3]
            places = [".".join(map(str, e["loc"][1:] or e["loc"]))[:200] for e in found]
            causes = [e["msg"].removeprefix("Value error, ") for e in found]
            return 422, "; ".join(map(": ".join, zip(places, causes, strict=True)))
        case ValidationError():
            return 422, explain(error)
        case ClientDisconnect():
            return 400, "the request was cut short"
        case OSError():
            return 503, f"the hub cannot use its disk: {error.strerror or error}"
    return 500, f"a fault in adaptms ({type(error).__name__}); the hub's log says where"
