"""What commands print. Users' text is shown as text: never as markup or terminal codes."""

import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

_Row = Mapping[str, Any] | Iterable[tuple[str, Any]]  # the second is how a `Value` is typed

_MAX_WIDTH = 100  # one longer cell must not push a whole column aside


def plain(value: Any) -> str:
    """A value on one line, with control characters spelt out."""
    match value := _data(value):
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}" if 0.001 <= abs(value) < 1 else f"{value:g}"
        case Mapping():
            return ", ".join(f"{plain(k)} {plain(v)}" for k, v in value.items()) or "-"
        case list() | tuple():
            return ", ".join(map(plain, value))
    text = str(value)
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def say(text: str = "") -> None:
    """A line for people, on standard output."""
    _write(sys.stdout, text and plain(text))


def warn(text: str) -> None:
    """Something for people that is no part of the answer, on standard error."""
    sys.stdout.flush()
    _write(sys.stderr, plain(text))


def emit(rows: Iterable[Any]) -> None:
    """JSON Lines on standard output. A row in bytes is JSON already."""
    sys.stdout.flush()
    for row in rows:
        line = row if isinstance(row, bytes) else orjson.dumps(_data(row))
        sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def table(rows: Iterable[_Row], empty: str = "None.") -> None:
    """Aligned columns, named by the rows' keys. One that is empty throughout is left out."""
    cells = [{name: plain(value) for name, value in _data(row).items()} for row in rows]
    if not cells:
        return say(empty)
    names = dict.fromkeys(name for row in cells for name in row)
    columns = [[name, *(row.get(name, "-") for row in cells)] for name in names]
    columns = [column for column in columns if set(column[1:]) != {"-"}]
    widths = [
        max((w for w in map(_width, column) if w <= _MAX_WIDTH), default=0) for column in columns
    ]
    lines = [_align(line, widths) for line in zip(*columns, strict=True)]
    lines.insert(1, _align(["-" * width for width in widths], widths))
    return _write(sys.stdout, "\n".join(lines))


def fields(values: _Row, indent: int = 0) -> None:
    """One thing's properties, a line each. Those without a value are left out."""
    shown = {
        plain(k).replace("_", " "): _data(v) for k, v in dict(values).items() if plain(v) != "-"
    }
    width = max(map(len, shown), default=0) + 2
    for name, value in shown.items():
        if isinstance(value, Mapping) and any(
            isinstance(v, Mapping | list) for v in value.values()
        ):
            say(" " * indent + name)
            fields(value, indent + 2)
            continue
        lead = " " * indent + name.ljust(width)
        room = max(shutil.get_terminal_size((120, 0)).columns - len(lead), 40)
        lines = textwrap.wrap(plain(value), room, break_long_words=False, break_on_hyphens=False)
        _write(sys.stdout, lead + f"\n{' ' * len(lead)}".join(lines))


def some(names: Sequence[str], noun: str) -> str:
    """A few names, or how many there are."""
    return ", ".join(names) if 0 < len(names) <= 3 else f"{len(names):,} {noun}s"


def when(moment: str | None) -> str | None:
    """A ledger time, to the second."""
    return moment and moment[:19].replace("T", " ")


def _data(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else value


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    letters = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in letters)


def _align(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = (
        cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)
    )
    return "  ".join(padded).rstrip()


def _write(stream: Any, text: str) -> None:
    encoding = stream.encoding or "utf-8"  # a Windows pipe cannot spell every name
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
