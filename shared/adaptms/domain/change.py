"""The ways in which a call, or a task's definition, can differ from an earlier one."""

from typing import Any, Literal, get_args

from adaptms.domain.types import Value

Change = Literal["reversed", "taken_back", "against_lean", "weakened"]
CHANGES: tuple[Change, ...] = get_args(Change)  # the gravest first


class Difference(Value):
    """One field of a task or its policy."""

    field: str
    before: Any
    after: Any
    loosens: bool
