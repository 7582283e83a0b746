"""How each site and instrument stands."""

from fastapi import APIRouter, Request, Response

from adaptms.method.site_effects import NEEDED
from adaptms_services.web.access import TheHub, Viewer
from adaptms_services.web.console.rendering import page

router = APIRouter()


@router.get("/sites")
def sites(_: Viewer, request: Request, hub: TheHub) -> Response:
    return page(request, "sites", sites=hub.sites.states(), needed=NEEDED)
