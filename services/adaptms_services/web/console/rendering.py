"""From a template to a page of the console, or to a report that stands by itself."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from adaptms.domain.question import same_question
from adaptms.reports import pages
from adaptms_services.hub import Hub
from adaptms_services.web.access import identify
from adaptms_services.web.console.deciding import ticket
from adaptms_services.web.console.sample_view import standing
from adaptms_services.web.console.wording import FILTERS

_HERE = Path(__file__).parent
ASSETS = pages.ASSETS | {name: _HERE / "static" / name for name in ("console.css", "console.js")}
_OWN_PAGE = re.compile(r"/(\w[\w/.%+=&?~-]*)?", re.ASCII)  # `//host` would lead elsewhere

# The hash is that of no text at all: plotly adds an empty <style>, and fills it by script.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)


def url(path: str, /, **query: Any) -> str:
    """Users' text goes in the query: in a path, a browser would resolve `..` even when escaped."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def page(request: Request, template: str, /, status: int = 200, **context: Any) -> HTMLResponse:
    """A page, with the controls that its reader's role may use."""
    who, hub = identify(request), request.app.state.hub
    done = request.query_params.get("done", "")
    context |= _known(hub) | {
        "who": who,
        "may": who.may if who else _nothing,
        "path": request.url.path,
        "outcome": request.app.state.outcomes.find(done, who.name) if who else None,
    }
    html = pages.render(f"console/{template}.html", static_url="/static", **context)
    return HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})


def printable(hub: Hub, template: str, /, **context: Any) -> str:
    """The same page in one file, without links or controls."""
    now = datetime.now(UTC).isoformat()
    context |= _known(hub) | {"who": None, "may": _nothing, "outcome": None, "printed_at": now}
    return pages.render(f"console/{template}.html", **context)


def error_page(request: Request, status: int, problem: str) -> HTMLResponse:
    """A failure as a page. Someone who is not signed in is asked to, and then comes back."""
    if status == 401:
        is_page = request.method == "GET" and not request.url.path.startswith("/api/")
        wanted = f"{request.url.path}?{request.url.query}" if is_page else _came_from(request)
        return page(request, "sign_in", status, problem=None, next=wanted.removesuffix("?"))
    return page(request, "error", status, code=status, problem=problem, back=_came_from(request))


def own_page(address: str) -> str:
    """That address if it is one of the hub's, and otherwise the front page."""
    return address if _OWN_PAGE.fullmatch(address) else "/"


def _came_from(request: Request) -> str:
    came = request.headers.get("referer", "").removeprefix(str(request.base_url).rstrip("/"))
    return own_page(came)


def _known(hub: Hub) -> dict[str, Any]:
    """What `parts.verdict` and `parts.latest` look up."""
    return {"version_of": hub.browsing.versions(), "latest_result": hub.browsing.latest}


def compile_templates() -> None:
    """Done at start-up, so that no reader waits for it."""
    for name in pages.environment.list_templates():
        if name.startswith("console/") or "/" not in name:
            pages.environment.get_template(name)
    _map_style_ids()


@cache
def _map_style_ids() -> list[str]:
    """Plotly inlines styles for maps, against the policy, unless elements of these ids exist."""
    script = ASSETS["plotly.min.js"].read_text(encoding="utf-8")
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', script)


def _style() -> Markup:
    return Markup(ASSETS["console.css"].read_text(encoding="utf-8"))


def _css_text(text: str) -> str:
    """Every character escaped, so that none can end the string or the <style> around it."""
    return "".join(f"\\{ord(character):06x}" for character in text)


def _nothing(role: str) -> bool:
    return False


pages.add_templates(_HERE / "templates")
pages.environment.filters |= FILTERS
pages.environment.tests |= {"matching": lambda text, pattern: re.match(pattern, text)}
pages.environment.globals |= {
    "url": url,
    "new_ticket": ticket,
    "standing": standing,
    "same_question": same_question,
    "console_style": _style,
    "css_text": _css_text,
    "map_style_ids": _map_style_ids,
}
