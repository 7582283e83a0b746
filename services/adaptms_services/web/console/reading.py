"""How uploaded files are read, and the questions that the reader has about them."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from pydantic import ValidationError

from adaptms.domain.errors import InputError, explain
from adaptms.formats.options import ReadOptions
from adaptms_services.answers.samples import Added
from adaptms_services.hub import Hub
from adaptms_services.web.uploads import Received

_LISTS = {name for name, about in ReadOptions.model_fields.items() if about.default == ()}
_NOT_SEEN = "nothing was stored: the files or options are not those that you were shown. See below"


class Option(NamedTuple):
    name: str
    help: str | None
    choices: list[str]
    value: str
    asked: bool


@dataclass
class Review:
    """The upload form, and what came of sending it."""

    given: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    reading: Added | None = None
    runs: int = 0
    known: int = 0  # of the runs, those that are stored already
    stored: Added | None = None
    seen: str = ""  # the digest of what was read, which the Store button sends back

    def options(self) -> list[Option]:
        """A field per option. The reader asks for one by naming its flag in a complaint."""
        files = self.reading.files if self.reading else []
        complaints = " ".join(filter(None, [self.problem, *(file.error for file in files)]))
        if self.reading and self.reading.changes.kept:
            complaints += " --corrections"
        return [
            Option(
                name,
                about.description,
                [
                    c
                    for part in get_args(about.annotation)
                    for c in get_args(part)
                    if type(c) is str
                ],
                self.given.get(name, ""),
                f"--{name.replace('_', '-').removesuffix('s')}" in complaints,
            )
            for name, about in ReadOptions.model_fields.items()
        ]


def review(hub: Hub, form: Received, actor: str) -> Review:
    """Read the files of a form with its options; store them if they are those that were seen."""
    given = {name: form.fields.get(name, "").strip() for name in ReadOptions.model_fields}
    try:
        if not (form.files or form.sheet):
            raise InputError("choose a file of measurements, a sample sheet, or both")
        options = ReadOptions.model_validate(
            {k: _items(v) if k in _LISTS else v for k, v in given.items() if v}
        )
        seen, confirmed = _digest(form, options), form.fields.get("store")
        if confirmed == seen:
            added = hub.samples.add_files(form.files, form.sheet, options, actor)
            return Review(given, stored=added)
        reading = hub.samples.inspect(form.files, form.sheet, options)
    except (InputError, ValidationError) as error:
        return Review(given, explain(error) if isinstance(error, ValidationError) else str(error))
    rows = hub.browsing.rows({run for file in reading.files for run in file.samples})
    problem = _NOT_SEEN if confirmed else None
    known = sum(bool(row.measurement) for row in rows)
    return Review(given, problem, reading, len(rows), known, seen=seen)


def _digest(form: Received, options: ReadOptions) -> str:
    digest = hashlib.sha256(options.model_dump_json().encode())
    for role, uploads in (("files", form.files), ("sheet", filter(None, [form.sheet]))):
        for upload in uploads:
            with upload.path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
            digest.update(ascii((role, upload.name, content)).encode())
    return digest.hexdigest()


def _items(text: str) -> list[str]:
    """A list in one field. In `subject=Name, in full`, the comma belongs to the title."""
    return re.split(r"\s*[,;]\s*" + (r"(?=\w+\s*=)" if "=" in text else ""), text)
