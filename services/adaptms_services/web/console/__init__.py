"""The web console, and the routes for reports and exports."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    """Add the console's pages to a hub's app."""
    # Imported here: a command that wants only `downloads` need not wait for the pages.
    from adaptms_services.web.console import (
        audit,
        control,
        entrance,
        identity,
        live,
        qc,
        questions,
        samples,
        sites,
        start,
        tasks,
    )
    from adaptms_services.web.console.rendering import compile_templates, error_page

    for topic in (
        entrance,
        identity,
        live,
        qc,
        samples,
        sites,
        tasks,
        control,
        audit,
        start,
        questions,
    ):
        app.include_router(topic.router, include_in_schema=False)
    app.state.error_page = error_page
    compile_templates()
