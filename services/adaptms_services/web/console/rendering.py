"""From a template to a page of the console, or to a report that stands by itself."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from adaptms.domain.question import same_question
from adaptms.reports import pages
from adaptms_services.web.access import identify
from adaptms_services.web.console.sample_view import standing
from adaptms_services.web.console.wording import FILTERS

_HERE = Path(__file__).parent
ASSETS = pages.ASSETS | {name: _HERE / "static" / name for name in ("console.css", "console.js")}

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
    who = identify(request)
    context |= {"who": who, "may": who.may if who else _nothing, "path": request.url.path}
    html = pages.render(f"console/{template}.html", static_url="/static", **context)
    return HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})


def printable(template: str, /, **context: Any) -> str:
    """The same page in one file, without links or controls."""
    context |= {"who": None, "may": _nothing, "printed_at": datetime.now(UTC).isoformat()}
    return pages.render(f"console/{template}.html", **context)


def go_to(path: str, /, **query: Any) -> RedirectResponse:
    """After a form has been acted on, so that reloading does not send it again."""
    return RedirectResponse(url(path, **query), 303)


def error_page(request: Request, status: int, problem: str) -> HTMLResponse:
    """A failure as a page. Someone who is not signed in is asked to, and then comes back."""
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}" if request.method == "GET" else "/"
        return page(request, "sign_in", status, problem=None, next=wanted.removesuffix("?"))
    return page(request, "error", status, code=status, problem=problem)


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
pages.environment.globals |= {
    "url": url,
    "standing": standing,
    "same_question": same_question,
    "console_style": _style,
    "css_text": _css_text,
    "map_style_ids": _map_style_ids,
}
