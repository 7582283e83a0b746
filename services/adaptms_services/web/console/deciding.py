"""The one way in which a form changes anything: once, from a page that is still true.

A form carries a ticket, made from what its page showed. Its route reads the same again in
`Decision.on`, and ends in `Decision.done`, which redirects and has the next page say what happened.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from weakref import WeakValueDictionary

from fastapi import Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator
from pydantic_core import to_json
from starlette.datastructures import URL

from adaptms.domain.errors import ConflictError, InputError
from adaptms.domain.ledger import Verification
from adaptms.domain.records import TaskRecord
from adaptms_services.web.access import Viewer

_REMEMBERED = 1000  # forms; an older one that is sent again is judged as a new one


def _stated(reason: str) -> str:
    if not reason.strip():
        raise InputError("give a reason: the ledger records it with the decision")
    return reason.strip()


Reason = Annotated[str, Form(max_length=2000), AfterValidator(_stated)]
Note = Annotated[str, Form(max_length=2000), AfterValidator(str.strip)]


@dataclass
class Outcome:
    """What came of a form, for the page that it leads to."""

    actor: str
    address: str
    said: str | Verification
    tone: str
    secret: str = ""

    def reveal(self) -> str:
        """The secret, once."""
        secret, self.secret = self.secret, ""
        return secret


class Repeated(Exception):
    """The very same form has been acted on: its sender is led to where that one led."""

    def __init__(self, outcome: Outcome) -> None:
        self.response = RedirectResponse(outcome.address, 303)


class Outcomes:
    """Of a hub's latest forms."""

    def __init__(self) -> None:
        self._by_form: dict[str, Outcome] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._guard = threading.Lock()

    def find(self, form: str, actor: str) -> Outcome | None:
        found = self._by_form.get(form)
        return found if found and found.actor == actor else None

    def add(self, form: str, outcome: Outcome) -> None:
        with self._guard:
            self._by_form[form] = outcome
            if len(self._by_form) > _REMEMBERED:
                del self._by_form[next(iter(self._by_form))]

    def lock(self, topic: str) -> threading.Lock:
        with self._guard:
            return self._locks.setdefault(topic, threading.Lock())


class Decision:
    """One form, as it was sent."""

    def __init__(self, request: Request, actor: str, ticket: str, fields: object) -> None:
        self._outcomes: Outcomes = request.app.state.outcomes
        self._actor, self._ticket = actor, ticket
        self._form = _digest([actor, request.url.path, fields])

    @contextmanager
    def on(self, topic: str = "", shown: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Act within this. Forms on one `topic` take turns, so that each sees what the last did."""
        with self._outcomes.lock(topic or self._form):
            if outcome := self._outcomes.find(self._form, self._actor):
                raise Repeated(outcome)
            if self._ticket.partition("-")[0] != _digest(shown()):
                raise stale()
            yield

    def done(
        self, address: str, said: str | Verification, tone: str = "good", secret: str = ""
    ) -> Response:
        """Go on to a page that can be reloaded."""
        address = str(URL(address).include_query_params(done=self._form))
        self._outcomes.add(self._form, Outcome(self._actor, address, said, tone, secret))
        return RedirectResponse(address, 303)


def ticket(shown: object = None) -> str:
    """For a form that bears on `shown`. Its random part tells a repeat from a new request."""
    return f"{_digest(shown)}-{secrets.token_hex(8)}"


def stale() -> ConflictError:
    return ConflictError(
        "that page was out of date, so nothing was done: what it showed has since changed, or "
        "been decided"
    )


def _digest(shown: object) -> str:
    if isinstance(shown, TaskRecord):  # what can alter a decision, of all that it holds
        changes = (*shown.decisions[-1:], *shown.in_force, *shown.proposals.values())
        shown = shown.task, shown.policy, [change.seq for change in changes]
    return hashlib.sha256(to_json(shown)).hexdigest()[:24]


async def _decision(actor: Viewer, request: Request) -> Decision:
    form = await request.form()
    fields: list[Any] = [(name, str(value)) for name, value in form.multi_items()]
    return Decision(request, actor, str(form.get("ticket", "")), fields)


Deciding = Annotated[Decision, Depends(_decision)]
