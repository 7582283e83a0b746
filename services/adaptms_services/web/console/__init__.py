"""The web console, and the routes for reports and exports."""

from importlib import import_module

from fastapi import APIRouter, FastAPI

_TOPICS = (
    "entrance", "live", "control", "samples", "intake", "withdrawal", "tasks", "editing", "sites",
    "qc", "audit", "start", "questions",
)  # fmt: skip


def routers() -> list[APIRouter]:
    """Imported on demand: a command that wants only `downloads` need not wait for the pages."""
    return [import_module(f"{__name__}.{topic}").router for topic in _TOPICS]


def install(app: FastAPI) -> None:
    """Add the console's pages to a hub's app."""
    from adaptms_services.web.console.deciding import Outcomes, Repeated
    from adaptms_services.web.console.rendering import compile_templates, error_page

    for router in routers():
        app.include_router(router, include_in_schema=False)
    app.state.error_page, app.state.outcomes = error_page, Outcomes()
    app.exception_handler(Repeated)(lambda _, repeated: repeated.response)
    compile_templates()
