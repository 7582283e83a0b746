"""`adaptms.toml`: how the files of a folder are read, and the site and instrument they are from."""

import tomllib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from pydantic import ValidationError

from adaptms.domain.errors import InputError, explain
from adaptms.formats import limits
from adaptms.formats.options import ReadOptions


def options_for(name: str, given: ReadOptions, files: Mapping[str, Path]) -> ReadOptions:
    """The options for one file. `files` are the delivery's option files, by name.

    The one nearest to the file has the last word.
    """
    folders = PureWindowsPath(name).parents
    above = [other for other in files if PureWindowsPath(other).parent in folders]
    for other in sorted(above, key=len):
        given = given.model_copy(update=_read(files[other], other))
    return given


def _read(path: Path, name: str) -> dict[str, object]:
    try:
        limits.check(path.stat().st_size, limits.OPTIONS_BYTES, "bytes", "Keep only its options.")
        written = tomllib.loads(path.read_text("utf-8-sig"))
        stated = {option.replace("-", "_"): value for option, value in written.items()}
        if once := stated.keys() & {"source", "corrections"}:
            raise InputError(f'"{once.pop()}" is for one delivery, not for a folder. Leave it out')
        return ReadOptions.model_validate(stated).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error)}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f'{name}: {error}. It should be UTF-8, with lines such as: site = "Berlin"'
        ) from None
