"""Who is asking, and what they may do: tokens, roles and browser sessions.

A route states its role by taking a parameter of type `Viewer`, `Submitter`, `Releaser` or `Admin`,
whose value is the actor's name for the ledger.
"""

import secrets
import time
from collections.abc import Iterator
from typing import Annotated, get_args

from fastapi import Depends, HTTPException, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.security import HTTPBearer

from adaptms.domain.events import Role
from adaptms_services.address import home_token, new_token
from adaptms_services.answers.audit import Identity
from adaptms_services.app.tokens import hash_of
from adaptms_services.hub import Hub

SESSION_SECONDS = 12 * 3600  # a working day
_MAX_SESSIONS = 10_000


class Access:
    """The tokens that a hub answers to, and the sessions that were opened with them."""

    def __init__(self, hub: Hub, token: str | None = None) -> None:
        self._tokens = hub.tokens
        self.home_token = token or home_token(hub.home)
        # What start-up prints may end up in a log, so it is worthless once the hub has stopped.
        self.link_token = new_token()
        # Cookies do not tell ports apart: two hubs on one machine need two names.
        self.cookie = f"adaptms_{hub.audit.head().store[:8]}"
        self._owners = set(map(hash_of, (self.home_token, self.link_token)))
        self._sessions: dict[str, tuple[str, float]] = {}  # -> token hash, expiry

    def holder(self, token: str) -> Identity | None:
        """Whose token this is, if it is valid."""
        return self._holder(hash_of(token))

    def open_session(self, token: str) -> str:
        """The value of a cookie that stands in for the token."""
        if len(self._sessions) >= _MAX_SESSIONS:
            self._sessions.pop(next(iter(self._sessions)), None)
        session = secrets.token_urlsafe(32)
        self._sessions[hash_of(session)] = (hash_of(token), time.time() + SESSION_SECONDS)
        return session

    def session_holder(self, session: str) -> Identity | None:
        """Whose session this is, while it and its token last."""
        token_hash, expiry = self._sessions.get(hash_of(session), ("", 0))
        return self._holder(token_hash) if time.time() < expiry else None

    def close_session(self, session: str) -> None:
        """Forget a session."""
        self._sessions.pop(hash_of(session), None)

    def _holder(self, token_hash: str) -> Identity | None:
        return self._tokens.owner if token_hash in self._owners else self._tokens.holder(token_hash)


def identify(request: Request) -> Identity | None:
    """Who sent a request, by its bearer token or else its session cookie."""
    access: Access = request.app.state.access
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return access.holder(token.strip())
    return access.session_holder(request.cookies.get(access.cookie, ""))


def sign_in(request: Request, response: Response, token: str) -> Identity | None:
    """Put a session cookie on the response, if the token is valid."""
    access: Access = request.app.state.access
    if who := access.holder(token := token.strip()):
        session, secure = access.open_session(token), request.url.scheme == "https"
        response.set_cookie(access.cookie, session, httponly=True, samesite="lax", secure=secure)
    return who


def sign_out(request: Request, response: Response) -> None:
    """End the request's session."""
    access: Access = request.app.state.access
    access.close_session(request.cookies.get(access.cookie, ""))
    response.delete_cookie(access.cookie)


def sign_in_link(url: str, access: Access) -> str:
    """Signs a browser in as the home's owner, until the hub stops."""
    return f"{url}/sign-in?token={access.link_token}"


class Requires(HTTPBearer):
    """The dependency behind a role. As an `HTTPBearer`, it shows in the OpenAPI document."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="token")
        self.role = role

    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        if (who := identify(request)) is None:
            problem = "this needs a valid token: sign in, or send `Authorization: Bearer TOKEN`"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        request.state.actor = who.name
        if not who.may(self.role):
            raise HTTPException(
                403, f'this needs the role {self.role}; "{who.name}" is a {who.role}'
            )
        return who.name


viewer, submitter, releaser, admin = map(Requires, get_args(Role))
Viewer = Annotated[str, Depends(viewer)]
Submitter = Annotated[str, Depends(submitter)]
Releaser = Annotated[str, Depends(releaser)]
Admin = Annotated[str, Depends(admin)]


def requirements(dependant: Dependant) -> Iterator[Requires]:
    """The roles that a route asks for."""
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Requires):
            yield dependency.call
        yield from requirements(dependency)


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


TheHub = Annotated[Hub, Depends(_hub)]
