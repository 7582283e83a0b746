"""What a column's value must be: one of a set, outside a set, or within a range."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from adaptms.domain.names import category, number

MOST_VALUES = 200

# A place on the line of numbers or days, and a step just below it (-1) or just above it (1).
_Edge = tuple[float, int]
_LOWEST, _HIGHEST = (-math.inf, 0), (math.inf, 0)
_WORDS = {"above": "over", "at_least": "at least", "below": "under", "at_most": "at most"}
_DATE_WORDS = {"above": "after", "at_least": "from", "below": "before", "at_most": "until"}
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*(\S+)")


def _each_once(values: tuple[str, ...]) -> tuple[str, ...]:
    spelt = {category(value): value for value in reversed(values)}
    if "" in spelt:
        raise ValueError("a value is empty")
    return tuple(spelt[key] for key in sorted(spelt))


_Values = Annotated[tuple[str, ...], Field(max_length=MOST_VALUES), AfterValidator(_each_once)]
_Bound = Annotated[float, Field(allow_inf_nan=False)] | date | None


class Condition(BaseModel):
    """All that is given must hold. Values compare as labels do, and bounds as numbers or days."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, defer_build=True
    )

    one_of: _Values = ()
    none_of: _Values = ()
    above: _Bound = None
    at_least: _Bound = None
    below: _Bound = None
    at_most: _Bound = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        given = self.bounds.keys()
        if not (self.one_of or self.none_of or given):
            raise ValueError(f"give one_of, none_of, {', '.join(_WORDS)}, or several")
        if self.one_of and (self.none_of or given):
            raise ValueError("one_of lists all the values: give nothing beside it")
        if {"above", "at_least"} <= given or {"below", "at_most"} <= given:
            raise ValueError("give one lower bound and one upper bound at most")
        if len({type(bound) for bound in self.bounds.values()}) > 1:
            raise ValueError("the bounds are both numbers or both dates")
        if self.low > self.high:
            raise ValueError(f"nothing is {self}: the lower bound comes first")
        return self

    @model_serializer(mode="wrap")
    def _what_is_given(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in dump(self).items() if value not in (None, (), [])}

    @classmethod
    def of(cls, wanted: "str | Condition") -> "Condition":
        """Plain text is that one value, whatever signs it has in it."""
        return cls.model_construct(one_of=(wanted,)) if isinstance(wanted, str) else wanted

    def admits(self, value: str) -> bool:
        if self.one_of:
            return category(value) in self._listed
        if category(value) in self._listed:
            return False
        if not self.bounds:
            return True
        span = _day(value) if self.is_dated else _span(value)
        return span is not None and self.low <= span[0] and span[1] <= self.high

    def and_also(self, other: "Condition") -> "Condition | None":
        """What both admit; None if there is no such value."""
        for listing, rest in ((self, other), (other, self)):
            if listing.one_of:
                kept = tuple(filter(rest.admits, listing.one_of))
                return Condition(one_of=kept) if kept else None
        low, high = max(self, other, key=lambda c: c.low), min(self, other, key=lambda c: c.high)
        mixed = self.bounds and other.bounds and self.is_dated != other.is_dated
        if mixed or low.low > high.high:
            return None
        both = Condition(
            none_of=self.none_of + other.none_of,
            above=low.above, at_least=low.at_least, below=high.below, at_most=high.at_most,
        )  # fmt: skip
        is_barred_point = low.low == high.high and not both.admits(_spelt(both.at_most))
        return None if is_barred_point else both

    @property
    def meaning(self) -> object:
        """Equal for two spellings of one condition."""
        return bool(self.one_of), self._listed, self.low, self.high, self.is_dated

    def __str__(self) -> str:
        """To follow "age is"."""
        words = _DATE_WORDS if self.is_dated else _WORDS
        parts = [f"{words[name]} {_spelt(bound)}" for name, bound in self.bounds.items()]
        parts += [f"not {_either(self.none_of)}"] if self.none_of else []
        return _either(self.one_of) or " and ".join(parts)

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(map(category, self.one_of or self.none_of))

    @cached_property
    def bounds(self) -> dict[str, float | date]:
        return {name: bound for name in _WORDS if (bound := getattr(self, name)) is not None}

    @cached_property
    def is_dated(self) -> bool:
        return any(isinstance(bound, date) for bound in self.bounds.values())

    @cached_property
    def low(self) -> _Edge:
        return _edge(self.above, 1) or _edge(self.at_least, 0) or _LOWEST

    @cached_property
    def high(self) -> _Edge:
        return _edge(self.below, -1) or _edge(self.at_most, 0) or _HIGHEST


def meets(value: str | None, wanted: str | Condition) -> bool:
    """A value that is unknown meets nothing."""
    if value is None:
        return False
    if isinstance(wanted, str):
        return category(value) == category(wanted)
    return bool(value) and wanted.admits(value)


def simplest(wanted: str | Condition) -> str | Condition:
    """A set of one value is that value."""
    return wanted.one_of[0] if isinstance(wanted, Condition) and len(wanted.one_of) == 1 else wanted


def in_words(wanted: str | Condition) -> str:
    """For a message."""
    return f'"{wanted}"' if isinstance(wanted, str) else str(wanted)


def _edge(bound: float | date | None, step: int) -> _Edge | None:
    if isinstance(bound, date):
        return bound.toordinal() + step, 0
    return None if bound is None else (bound, step)


def _span(value: str) -> tuple[_Edge, _Edge] | None:
    """All that a cell may stand for: a lab reports "<5", and an age may be given as ">89"."""
    if (exact := number(value)) is not None:
        return (exact, 0), (exact, 0)
    if not (found := _LIMIT.fullmatch(value.strip())) or (limit := number(found[2])) is None:
        return None
    step = found[1] in ("<", ">")
    return (_LOWEST, (limit, -step)) if found[1][0] in "<≤" else ((limit, step), _HIGHEST)


def _day(value: str) -> tuple[_Edge, _Edge] | None:
    with suppress(ValueError):
        day = date.fromisoformat(value[:10]).toordinal(), 0
        return day, day
    return None


def _spelt(bound: float | date | None) -> str:
    return str(bound).removesuffix(".0")


def _either(values: Iterable[str]) -> str:
    *others, last = [*values] or [""]
    return f"{', '.join(others)} or {last}" if others else last
