"""How uploaded files are read, and the questions that the reader has about them."""

import re
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from adaptms.domain.errors import InputError, explain
from adaptms.domain.types import Json
from adaptms.formats.delivery import read_delivery
from adaptms.formats.options import ReadOptions
from adaptms.store.store import Store
from adaptms_services.ingest.files import ingest_files
from adaptms_services.web.uploads import Received

_LISTS = {name for name, field in ReadOptions.model_fields.items() if field.default == ()}


def blank() -> Json:
    """The form before any file has been sent."""
    return {"problem": None, "review": None, "stored": None, "options": _options({}, "")}


def review(store: Store, form: Received, actor: str) -> Json:
    """Read the files of a form with its options; store them if its `store` button was pressed."""
    given = {name: form.fields.get(name, "").strip() for name in ReadOptions.model_fields}
    found = blank()
    try:
        if not (form.files or form.sheet):
            raise InputError("choose a file of measurements, a sample sheet, or both")
        options = ReadOptions.model_validate(
            {k: _items(v) if k in _LISTS else v for k, v in given.items() if v}
        )
        if "store" in form.fields:
            return found | {"stored": ingest_files(store, form.files, form.sheet, options, actor)}
        found["review"] = _read(store, form, options)
    except (InputError, ValidationError) as error:
        found["problem"] = explain(error) if isinstance(error, ValidationError) else str(error)
    parts = found["review"]["parts"] if found["review"] else []
    complaints = " ".join(filter(None, [found["problem"], *(part.error for part in parts)]))
    return found | {"options": _options(given, complaints)}


def _items(text: str) -> list[str]:
    """A list in one field. In `subject=Name, in full`, the comma belongs to the title."""
    return re.split(r"\s*[,;]\s*" + (r"(?=\w+\s*=)" if "=" in text else ""), text)


def _read(store: Store, form: Received, options: ReadOptions) -> Json:
    delivery = read_delivery(form.files, form.sheet, options, dict(store.state.metadata))
    runs = {run for part in delivery.parts for run in part.read.samples}
    return {
        "parts": delivery.reading.files,
        "unmatched": delivery.unmatched,
        "runs": len(runs),
        "known": sum(run in store.state.measured for run in runs),
    }


def _options(given: dict[str, str], complaints: str) -> list[Json]:
    """A field per option. The reader asks for one by naming its flag in a complaint."""
    return [
        {
            "name": name,
            "help": field.description,
            "choices": _choices(field.annotation),
            "value": given.get(name, ""),
            "asked": f"--{name.replace('_', '-').removesuffix('s')}" in complaints,
        }
        for name, field in ReadOptions.model_fields.items()
    ]


def _choices(annotation: Any) -> list[str]:
    literals = (part for part in get_args(annotation) if get_origin(part) is Literal)
    return [choice for literal in literals for choice in get_args(literal)]
