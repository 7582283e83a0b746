"""What a person's SQL found."""

from pydantic import JsonValue

from adaptms.domain.types import Value


class Column(Value):
    """A column of an answer, with its type as DuckDB names it."""

    name: str
    type: str


class QueryAnswer(Value):
    """What a query found. If `truncated`, there are more rows than the limits allow."""

    columns: list[Column]
    rows: list[list[JsonValue]]
    truncated: bool
