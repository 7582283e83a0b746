"""A long list, a part at a time."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from pydantic import Field

from adaptms.domain.types import Value

T = TypeVar("T")


class Page(Value, Generic[T]):
    items: list[T]
    next: int | None = Field(description="The cursor of the next page; null on the last.")


def page_of(found: Sequence[T], limit: int, cursor: Callable[[T], int]) -> Page[T]:
    """`found` holds more than `limit` items if there is another page."""
    following = cursor(found[limit - 1]) if len(found) > limit else None
    return Page(items=list(found[:limit]), next=following)
