"""A hub's API, with its answers and failures as types."""

from __future__ import annotations

import secrets
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx

from adaptms.domain.errors import (
    AdaptmsError,
    ConflictError,
    InputError,
    NotFoundError,
    NotReadyError,
    explain,
)

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from adaptms_services.answers.results import ScoredFiles
    from adaptms_services.answers.samples import Added
    from adaptms_services.answers.service import Code

T = TypeVar("T")
_Values = Mapping[str, Any]
Named = tuple[Path, str]  # a file, and the name that the hub knows it by
Files = Sequence[Named]
Query = _Values | Iterable[tuple[str, Any]] | None
_PLAIN: Any = Any  # as the type of an answer: its JSON as it is

_PATIENCE_SECONDS = 120  # with a hub that says it is flooded
_CHUNK_BYTES = 2**20


class HubUnreachableError(AdaptmsError):
    """The hub is away, flooded or cannot write. The same request may work later."""


class AccessError(AdaptmsError):
    """The token is missing, revoked, or of too low a role."""


_ERRORS: dict[Code, type[AdaptmsError]] = {
    "bad_input": InputError,
    "too_large": InputError,
    "unauthenticated": AccessError,
    "forbidden": AccessError,
    "busy": HubUnreachableError,
    "unavailable": HubUnreachableError,
    "not_found": NotFoundError,
    "not_ready": NotReadyError,
    "conflict": ConflictError,
}


class Client:
    """The API of the hub at `url`. An answer is parsed into the type given after its path.

    Keyword arguments make the query. What is None is not sent.
    """

    def __init__(
        self,
        url: str,
        token: str | None,
        transport: httpx.BaseTransport | None = None,
        *,
        trust: ssl.SSLContext | None = None,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("a hub's --url starts with http:// or https://")
        if trust and not url.startswith("https"):
            raise InputError(f"a CA file is given, but {url} is not encrypted: write https://")
        if token and not (token.isascii() and token.isprintable()):
            raise AccessError("that is not a token: make one with `adaptms token add`")
        self.url = url
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            # With a transport of its own, httpx takes no proxy from the environment.
            # Loading certificates costs as much as a whole request, and plain HTTP has none.
            transport=transport or httpx.HTTPTransport(verify=trust or url.startswith("https")),
            timeout=httpx.Timeout(None, connect=10),  # a refresh takes as long as it takes
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the connections."""
        self._http.close()

    def get(self, path: str, answer: type[T] = _PLAIN, /, **query: Any) -> T:
        """Read something."""
        return self.call("GET", path, answer, query=query)

    def post(
        self, path: str, body: _Values | None = None, answer: type[T] = _PLAIN, /, **query: Any
    ) -> T:
        """Send JSON."""
        body = body and {name: value for name, value in body.items() if value is not None}
        return self.call("POST", path, answer, query=query, json=body)

    def delete(self, path: str, answer: type[T] = _PLAIN, /, **query: Any) -> T:
        """Remove something."""
        return self.call("DELETE", path, answer, query=query)

    def call(self, method: str, path: str, answer: type[T] = _PLAIN, **request: Any) -> T:
        """Any request that is answered in JSON."""
        with self.stream(method, path, **request) as response:
            return self.parse(response.read(), answer)

    def parse(self, json: bytes, answer: type[T]) -> T:
        """An answer, or one of its lines."""
        from pydantic import ValidationError

        try:
            found: T = _adapter(answer).validate_json(json)  # type: ignore[arg-type]
        except ValidationError as error:
            raise HubUnreachableError(
                f"{self.url} is not a hub of this version of adaptms ({explain(error)})"
            ) from None
        return found

    def lines(self, path: str, /, **query: Any) -> Iterator[bytes]:
        """Read JSON Lines as they come, unparsed."""
        with self.stream("GET", path, query=query) as response:
            rest = b""
            for chunk in response.iter_bytes():
                *whole, rest = (rest + chunk).split(b"\n")
                yield from whole

    def pages(self, path: str, item: type[T], /, limit: int, **query: Any) -> Iterator[T]:
        """Up to `limit` items of a paged list."""
        from adaptms_services.answers.paging import Page

        cursor, paged = None, Page[item]  # type: ignore[valid-type]
        while limit > 0:
            page = self.get(path, paged, cursor=cursor, limit=min(limit, 1000), **query)
            yield from page.items
            cursor = page.next
            limit = limit - len(page.items) if cursor else 0

    def download(self, path: str, target: Path, /, **query: Any) -> None:
        """Write an answer to a file that only its owner can read, whole or not at all."""
        partial = target.with_name(f"{target.name}.{secrets.token_hex(4)}.part")
        try:
            partial.touch(0o600)
        except OSError as error:
            raise InputError(f"{target}: {error.strerror}") from None
        try:
            with partial.open("wb") as file, self.stream("GET", path, query=query) as response:
                file.writelines(response.iter_bytes())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def deliver(self, files: Files, sheet: Named | None = None, options: Query = None) -> Added:
        """Have files and a sheet stored. The options are `ReadOptions`, or some of their fields."""
        from adaptms_services.answers.samples import Added

        return self._upload("/api/files", Added, _Multipart(files, sheet), options)

    def inspect(self, files: Files, sheet: Named | None = None, options: Query = None) -> Added:
        """What `deliver` would answer. Nothing is stored."""
        from adaptms_services.answers.samples import Added

        return self._upload("/api/inspect", Added, _Multipart(files, sheet), options)

    def score(self, files: Files, sheet: Named | None = None, options: Query = None) -> ScoredFiles:
        """The same, and wait for their results."""
        from adaptms_services.answers.results import ScoredFiles

        return self._upload("/api/score", ScoredFiles, _Multipart(files, sheet), options)

    def _upload(self, path: str, answer: type[T], form: _Multipart, query: Query) -> T:
        return self.call("POST", path, answer, query=query, content=form, headers=form.headers)

    @contextmanager
    def stream(
        self, method: str, path: str, query: Query = None, **request: Any
    ) -> Iterator[httpx.Response]:
        """A successful response, not yet read. A failure is raised as the error that it was."""
        params = {name: value for name, value in dict(query or {}).items() if value is not None}
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            while True:
                with self._http.stream(method, path, params=params, **request) as response:
                    if response.is_success:
                        yield response
                        return
                    if response.status_code != 429 or time.monotonic() > deadline:
                        raise self._failure(response)
                    pause = response.headers.get("Retry-After", "")
                time.sleep(min(int(pause), _PATIENCE_SECONDS) if pause.isdecimal() else 1)
        except httpx.TransportError as error:
            raise HubUnreachableError(self._silence(error)) from None

    def _silence(self, error: httpx.TransportError) -> str:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {self.url} is not trusted, so nothing was sent: "
                f"{cause.verify_message.rstrip('.')}. Use a name that it bears, and give the "
                "certificate of its issuer with --ca-file."
            )
        hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
        hint = " If it uses TLS, write https://." if hung_up and "https:" not in self.url else ""
        return f"no answer from the hub at {self.url}: {str(error).rstrip('.')}.{hint}"

    def _failure(self, response: httpx.Response) -> AdaptmsError:
        from adaptms_services.answers.service import Failure

        try:
            failure = Failure.model_validate_json(response.read())
        except ValueError:
            return HubUnreachableError(
                f"{self.url} answered {response.status_code}, and not as a hub of this version"
            )
        return _ERRORS.get(failure.code, AdaptmsError)(failure.error)


def sent_as(name: str) -> str:
    """A file's name as a hub gets it."""
    return name.translate({ord("\\"): "/", 10: " ", 13: " "}).encode(errors="replace").decode()


@cache
def _adapter(answer: Any) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter  # `results --json` parses nothing, and does without

    return TypeAdapter(answer)


class _Multipart:
    """A form that opens one file at a time, and can be sent again."""

    def __init__(self, files: Files, sheet: Named | None) -> None:
        self._parts = [("files", *file) for file in files] + ([("sheet", *sheet)] if sheet else [])
        self._boundary = secrets.token_hex(16)
        self.headers = {"Content-Type": f"multipart/form-data; boundary={self._boundary}"}

    def __iter__(self) -> Iterator[bytes]:
        for field, path, name in self._parts:
            quoted = sent_as(name).replace('"', '\\"')
            about = f'Content-Disposition: form-data; name="{field}"; filename="{quoted}"'
            yield f"--{self._boundary}\r\n{about}\r\n\r\n".encode()
            try:
                with path.open("rb") as file:
                    yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
            yield b"\r\n"
        yield f"--{self._boundary}--\r\n".encode()
