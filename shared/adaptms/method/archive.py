"""A model's bytes: a tree of dataclasses as JSON, with its arrays beside it in an npz archive."""

import hashlib
import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Json

FORMAT = 2
_ARRAY = " Array"  # no folded column name can equal it

Arrays = dict[str, Any]


def flatten(value: Any, arrays: Arrays, skip: tuple[str, ...] = ()) -> Any:
    """A dataclass as JSON, each array replaced by its key in `arrays`."""
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = np.ascontiguousarray(value, "<i8" if value.dtype.kind == "i" else None)
        return {_ARRAY: key}
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name not in skip]
        return {name: flatten(getattr(value, name), arrays) for name in names}
    if isinstance(value, list | tuple) and value and is_dataclass(value[0]):
        return [flatten(item, arrays) for item in value]
    return value


def digest(head: Json, arrays: Arrays, version: int = FORMAT) -> str:
    """Of the content, whatever the archive's layout."""
    content = hashlib.sha256(json.dumps([version, head], sort_keys=True).encode())
    for array in arrays.values():
        content.update(f"{array.dtype}{array.shape}".encode())
        content.update(array.reshape(-1).view(np.uint8))
    return content.hexdigest()


def pack(head: Json, arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    text = np.frombuffer(json.dumps(head).encode(), dtype=np.uint8)
    np.savez(buffer, format=np.array(FORMAT), head=text, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[int, str, Json]:
    """The format, the digest, and the head that was packed, with its arrays back in place."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            if 1 <= (version := int(archive["format"])) <= FORMAT:
                text = archive["head"].tobytes()
                arrays = {f"array{i}": archive[f"array{i}"] for i in range(len(archive) - 2)}
                head = json.loads(
                    text, object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node
                )
                return version, digest(json.loads(text), arrays, version), head
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise InputError(f"not a model, or a damaged one ({error}); refresh the task") from error
    raise InputError(f"the model has format {version}, and this adaptms reads {FORMAT}; upgrade it")
