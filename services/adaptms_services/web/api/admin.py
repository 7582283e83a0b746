"""Tokens, webhooks, and the events that the Redis stream refused."""

from typing import TYPE_CHECKING

from fastapi import APIRouter, Request
from pydantic import Field

from adaptms.domain.errors import NotReadyError
from adaptms.domain.events import Role
from adaptms_services.answers.audit import NamedToken, NewToken, Revoked
from adaptms_services.answers.redis import ListedLetter, Retried
from adaptms_services.answers.service import Removed
from adaptms_services.answers.webhooks import NewWebhook, Webhook
from adaptms_services.web.access import Admin, TheHub
from adaptms_services.web.api.answers import Limit
from adaptms_services.web.api.bodies import Body

if TYPE_CHECKING:
    from adaptms_services.messaging.redis_hub import RedisLink

router = APIRouter(prefix="/api", tags=["admin"])


class TokenHolder(Body):
    """Who will hold a token, and what they may do."""

    name: str
    role: Role = "viewer"


class Receiver(Body):
    """Where events are to be posted."""

    url: str = Field(max_length=2000)


class Retry(Body):
    """Entries of the dead-letter stream."""

    ids: list[str] | None = Field(None, description="Unset: all of them.")


@router.get("/tokens")
def list_tokens(_: Admin, hub: TheHub) -> list[NamedToken]:
    """The named tokens in force."""
    return hub.tokens.in_force()


@router.post("/tokens")
def add_token(actor: Admin, hub: TheHub, new: TokenHolder) -> NewToken:
    """Make a token. It is in this answer only: the store keeps its hash."""
    return hub.tokens.add(new.name, new.role, actor)


@router.delete("/tokens")
def revoke_token(actor: Admin, hub: TheHub, name: str) -> Revoked:
    """End a token, with its sessions and feeds."""
    hub.tokens.revoke(name, actor)
    return Revoked(revoked=name)


@router.get("/webhooks")
def list_hooks(_: Admin, hub: TheHub) -> list[Webhook]:
    """The webhooks."""
    return hub.webhooks.in_force()


@router.post("/webhooks")
def add_hook(actor: Admin, hub: TheHub, new: Receiver) -> NewWebhook:
    """Post events to a URL from now on. The secret that signs them is in this answer only."""
    return hub.webhooks.add(new.url, actor)


@router.delete("/webhooks")
def remove_hook(actor: Admin, hub: TheHub, url: str) -> Removed:
    """Stop posting to a URL."""
    hub.webhooks.remove(url, actor)
    return Removed(removed=url)


@router.get("/dead")
def list_dead(_: Admin, request: Request, limit: Limit = 100) -> list[ListedLetter]:
    """Refused stream events, each with its reason."""
    return _redis(request).dead(limit)


@router.post("/dead/retry")
def retry_dead(actor: Admin, request: Request, which: Retry) -> Retried:
    """Try refused events again."""
    return Retried(retried=_redis(request).retry_dead(which.ids, actor))


def _redis(request: Request) -> "RedisLink":
    link: RedisLink | None = request.app.state.redis
    if link is None:
        raise NotReadyError(
            "dead letters are kept in Redis: this needs a hub that is serving with --redis. "
            "`adaptms ledger --kind refused` lists everything that was refused."
        )
    return link
