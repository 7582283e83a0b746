"""The process that runs one query for `sql.run`: JSON in, and JSON or a complaint out."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import orjson
from fsspec.implementations.local import LocalFileSystem

from adaptms.domain.errors import InputError
from adaptms.store import schema
from adaptms.store.views import DOCUMENTED

_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# The first shows settings. The second plans SQL given as text, and a plan can quote a table.
_BARRED_FUNCTIONS = {"current_setting", "json_serialize_plan"}


class _Unlocked(LocalFileSystem):  # type: ignore[misc]
    """DuckDB's own file system would want the lock that the hub holds. This one has one store."""

    protocol = "live"

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def _strip_protocol(self, name: str) -> str:
        name = name.replace("live://store", self._path)
        return name if name in (self._path, f"{self._path}.wal") else ""


def _open(path: str, memory_bytes: int) -> schema.Connection:
    limits = {"memory_limit": f"{memory_bytes}B", "temp_directory": ""}
    # DuckDB's read-ahead threads would share one Python file, and get each other's blocks.
    connection = duckdb.connect(config={**schema.CONFIG, **limits, "async_threads": 0})
    connection.register_filesystem(_Unlocked(path))
    schema.attach(connection, "live://store", "store", schema.Mode.READ)
    connection.execute(
        "USE store; SET enable_progress_bar = false; SET TimeZone = 'UTC';"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)


def _check(connection: schema.Connection, text: str) -> None:
    """Refuse all but one SELECT from the documented views, by DuckDB's own parse of it."""
    [(parsed,)] = connection.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
    tree = orjson.loads(parsed)
    if tree["error"] and tree["error_type"] == "parser":
        raise InputError(tree["error_message"])
    if tree["error"] or len(tree["statements"]) != 1:
        raise InputError("a query is one SELECT statement")
    nodes = list(_nodes(tree))
    catalogue = "SELECT table_name FROM duckdb_tables() UNION SELECT view_name FROM duckdb_views()"
    taken = {name for (name,) in connection.execute(catalogue).fetchall()}
    # Out of its scope, a name given by WITH would mean the table or file of that name.
    own = {cte["key"].lower() for n in nodes for cte in n.get("cte_map", {}).get("map", [])}
    readable = {name for name in own - taken if name.isidentifier()} | DOCUMENTED.keys()
    for node in nodes:
        if node.get("function_name", "").lower() in _BARRED_FUNCTIONS:
            raise InputError(f"a query cannot use {node['function_name']}")
        match node:
            case {"type": "BASE_TABLE", "table_name": name} if name.lower() not in readable:
                raise InputError(f'no view "{name}"; views: {", ".join(DOCUMENTED)}')
            case {"type": "SHOW_REF", "query": None}:
                raise InputError(f"try DESCRIBE SELECT * FROM one of: {', '.join(DOCUMENTED)}")
            case {"type": "TABLE_FUNCTION", "function": {"function_name": name}}:
                if name.lower() not in _TABLE_FUNCTIONS:
                    raise InputError(f"a query cannot use {name}")


def _answer(connection: schema.Connection, text: str, max_rows: int, max_bytes: int) -> bytes:
    relation = connection.sql(text)
    columns = [
        {"name": name, "type": str(kind)}
        for name, kind in zip(relation.columns, relation.types, strict=True)
    ]
    # DuckDB writes the JSON, as it knows all of its types. JSON has no word for NaN or infinity.
    cells = ", ".join(f"#{i}" for i in range(1, len(columns) + 1))
    found = relation.limit(max_rows + 1).project(f"json_array({cells})").fetchall()
    rows: list[orjson.Fragment] = []
    for (row,) in found[:max_rows]:
        line = json.dumps(json.loads(row, parse_constant=lambda _: None))
        if (max_bytes := max_bytes - len(line)) < 0:
            break
        rows.append(orjson.Fragment(line))
    return orjson.dumps({"columns": columns, "rows": rows, "truncated": len(rows) < len(found)})


def _confine(memory_bytes: int, seconds: float) -> None:
    if sys.platform != "win32":
        import resource
        import signal

        os.nice(10)
        signal.alarm(int(seconds) + 2)  # in case the hub is killed first
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Beyond DuckDB's count are Python, and what functions allocate for single values.
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes + 2**29,) * 2)


def main() -> None:
    """Answer the order on standard input."""
    order = orjson.loads(sys.stdin.buffer.read())
    _confine(order["memory_bytes"], order["seconds"])
    try:
        connection = _open(order["path"], order["memory_bytes"])
        _check(connection, order["text"])
        answer = _answer(connection, order["text"], order["rows"], order["answer_bytes"])
    except (MemoryError, duckdb.OutOfMemoryException):
        sys.exit(1)
    except (RecursionError, orjson.JSONDecodeError):
        sys.exit("the query is nested too deeply")
    except (InputError, duckdb.Error) as error:
        sys.exit(str(error)[:2000])
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    main()
