"""The API's own description: its OpenAPI document, and a page of it that needs no script."""

from collections.abc import Iterator

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from jinja2 import Environment, PackageLoader
from pydantic.json_schema import models_json_schema

from adaptms.domain.types import Json
from adaptms_services.answers.service import Failure
from adaptms_services.ingest.events import EventBody
from adaptms_services.web.access import requirements

_REFERENCE = "#/components/schemas/{model}"
_SCHEMA = {"$ref": _REFERENCE.format(model="Failure")}
_FAILURE = {"description": "Why it failed", "content": {"application/json": {"schema": _SCHEMA}}}


def document(app: FastAPI) -> Json:
    """The routes that have a topic, so not the console's, each with its role as `x-role`."""
    routes = [r for r in iter_route_contexts(app.routes) if getattr(r, "tags", None)]
    found = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=routes
    )
    for route in (route for route in routes if route.include_in_schema):
        for method in route.methods or ():
            operation = found["paths"][route.path_format][method.lower()]
            operation["x-role"] = next((r.role for r in requirements(route.dependant)), None)
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = _FAILURE
    for name in ("HTTPValidationError", "ValidationError"):
        del found["components"]["schemas"][name]
    # No route declares these: failures are anyone's, and events are parsed from their bytes.
    _, more = models_json_schema(
        [(Failure, "serialization"), (EventBody, "validation")], ref_template=_REFERENCE
    )
    found["components"]["schemas"] |= more["$defs"]
    return found


def render(openapi: Json) -> str:
    """The document, for people."""
    templates = Environment(loader=PackageLoader("adaptms_services.web"), autoescape=True)
    return templates.get_template("reference.html").render(
        info=openapi["info"],
        operations=list(_operations(openapi)),
        schemas=openapi["components"]["schemas"],
        type_of=_type_of,
    )


def _operations(openapi: Json) -> Iterator[Json]:
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield operation | {"path": path, "method": method.upper()}


def _type_of(schema: Json) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(_type_of(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return " or ".join(map(str, schema["enum"]))
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    return "file" if schema.get("format") == "binary" else str(schema.get("type", "any"))
