"""Failures that a user can act on. Their message says what, where and what to do."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class AdaptmsError(Exception):
    """Shown to the user as it is, without a traceback."""


class InputError(AdaptmsError, ValueError):
    """A file, event or option that cannot be used."""


class NotFoundError(AdaptmsError, LookupError):
    """No sample, subject, task, model or result of that name."""


class NotReadyError(AdaptmsError, ValueError):
    """A task whose reference cannot give a model yet."""


class ConflictError(AdaptmsError):
    """A decision that has been made already, or that no longer fits what the store holds."""


class StoreError(AdaptmsError):
    """The store cannot be opened or written."""


class StoreBusyError(StoreError):
    """Another process owns the store."""


def explain(error: "ValidationError") -> str:
    """What a validation found, in a line: where, and what is wrong there."""
    found = error.errors(include_url=False, include_input=False, include_context=False)
    lines = [
        ": ".join(
            filter(
                None, [".".join(map(str, e["loc"]))[:200], e["msg"].removeprefix("Value error, ")]
            )
        )
        for e in found[:3]
    ]
    return "; ".join(lines) + (f"; and {len(found) - 3} more" if len(found) > 3 else "")
