"""What is open to everyone: the front page, signing in and out, and the static files."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse

from adaptms.domain.errors import NotFoundError
from adaptms_services.web import access
from adaptms_services.web.access import TheHub
from adaptms_services.web.console.live import worklist
from adaptms_services.web.console.rendering import ASSETS, own_page, page
from adaptms_services.web.console.start import start

router = APIRouter()


@router.get("/")
def front(request: Request, hub: TheHub) -> Response:
    """The worklist; in an empty home, Getting started."""
    if (who := access.identify(request)) is None:
        return page(request, "sign_in", problem=None, next="/")
    empty = not hub.samples.count() and not hub.browsing.tasks_ever()
    return (start if empty and who.may("submitter") else worklist)(who.name, request, hub)


@router.get("/session")
async def session(request: Request) -> Response:
    """Who is signed in, if anyone. Every open page keeps asking, and clears itself on a change."""
    who = access.identify(request)
    return PlainTextResponse(who.name if who else "")


@router.get("/sign-in")
def sign_in_by_link(request: Request, token: str = "") -> Response:
    """The redirect takes the token out of the address bar."""
    return sign_in(request, token) if token else RedirectResponse("/", 303)


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    response = RedirectResponse(own_page(next), 303)
    if access.sign_in(request, response, token):
        return response
    problem = "That token is not valid. It may be revoked, or from an earlier start of the hub."
    return page(request, "sign_in", 401, problem=problem, next=next)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    access.sign_out(request, response := RedirectResponse("/", 303))
    return response


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError(f'no file "{name}"')
    return FileResponse(ASSETS[name], headers={"Cache-Control": "max-age=600"})
