"""The one Jinja environment. Pages extend `base.html` and import from `macros.html`."""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

import adaptms
from adaptms.reports.exports import shown

_HERE = Path(__file__).parent


def _plotly_folder() -> Path:
    spec = find_spec("plotly")  # found, not imported: only its JavaScript is used
    assert spec and spec.origin, "plotly is a dependency"
    return Path(spec.origin).parent


# What a server must offer under the `static_url` that it passes to `render`.
ASSETS = {
    "adaptms.css": _HERE / "static" / "adaptms.css",
    "charts.js": _HERE / "static" / "charts.js",
    "plotly.min.js": _plotly_folder() / "package_data" / "plotly.min.js",
}


def add_templates(folder: Path) -> None:
    """Make a package's templates known. Keep them in a subfolder, so that names do not clash."""
    if str(folder) not in _loader.searchpath:
        _loader.searchpath.append(str(folder))


def render(template: str, /, *, static_url: str | None = None, **context: Any) -> str:
    """A page that links to its `ASSETS` under `static_url` or, without one, contains them."""
    return environment.get_template(template).render(static_url=static_url, **context)


def decimal(value: float | None, places: int = 2) -> str:
    """A number to a fixed number of places, or a dash where there is none."""
    return "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:.{places}f}"


def percent(share: float | None, places: int = 0) -> str:
    """A share as a percentage, or a dash where there is none."""
    return decimal(None) if share is None or math.isnan(share) else f"{share:.{places}%}"


@cache
def _inline(name: str) -> Markup:
    return Markup(ASSETS[name].read_text(encoding="utf-8"))


_loader = FileSystemLoader(_HERE / "templates")
environment = Environment(
    loader=_loader,
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
environment.globals |= {"NOTICE": adaptms.NOTICE, "VERSION": adaptms.__version__, "inline": _inline}
environment.filters |= {"decimal": decimal, "percent": percent, "shown": shown}
