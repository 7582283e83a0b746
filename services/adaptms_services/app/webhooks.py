"""The addresses that events are posted to, and how far each has got."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import httpx
from pydantic import TypeAdapter

from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import WebhookChanged
from adaptms.domain.types import Value
from adaptms.store.store import Store
from adaptms_services.answers.webhooks import NewWebhook, Webhook

_SETTING = "webhooks"


class Subscription(Value):
    secret: str
    delivered_seq: int
    error: str | None = None


class Webhooks:
    def __init__(self, store: Store) -> None:
        self._store, self._changing = store, threading.Lock()

    def add(self, url: str, actor: str) -> NewWebhook:
        """Send events from now on. An address that is there already gets a new secret."""
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise InputError(f"the webhook's address is not a URL: {error}") from None
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise InputError("a webhook's address starts with https:// or http://")
        secret = secrets.token_urlsafe(32)
        with self._edited() as hooks:
            self._store.append([WebhookChanged(added=parsed.host)], actor)
            seq = hooks[url].delivered_seq if url in hooks else self._store.head.seq
            hooks[url] = Subscription(secret=secret, delivered_seq=seq)
        return NewWebhook(url=url, secret=secret)

    def remove(self, url: str, actor: str) -> None:
        with self._edited() as hooks:
            if hooks.pop(url, None) is None:
                raise NotFoundError("there is no webhook with that address")
            self._store.append([WebhookChanged(removed=httpx.URL(url).host)], actor)

    def in_force(self) -> list[Webhook]:
        return [Webhook(url=url, **dict(hook)) for url, hook in self.subscriptions().items()]

    def subscriptions(self) -> dict[str, Subscription]:
        """By address, with their secrets: for delivery."""
        return _adapter().validate_json(self._store.setting(_SETTING) or "{}")

    def note(self, url: str, delivered_seq: int, error: str | None) -> None:
        """Keep how a delivery went."""
        with self._edited() as hooks:
            if (hook := hooks.get(url)) and hook.delivered_seq <= delivered_seq:
                hooks[url] = Subscription(
                    secret=hook.secret, delivered_seq=delivered_seq, error=error
                )

    @contextmanager
    def _edited(self) -> Iterator[dict[str, Subscription]]:
        with self._changing:
            yield (hooks := self.subscriptions())
            self._store.set(_SETTING, _adapter().dump_json(hooks).decode())


@cache
def _adapter() -> TypeAdapter[dict[str, Subscription]]:
    return TypeAdapter(dict[str, Subscription])
