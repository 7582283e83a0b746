"""`token`, `webhook` and `dead`."""

from typing import Annotated

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.events import Role
from adaptms_services.answers.audit import NamedToken, NewToken, Revoked
from adaptms_services.answers.redis import ListedLetter, Retried
from adaptms_services.answers.service import Removed
from adaptms_services.answers.webhooks import NewWebhook, Webhook
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import AsJson, Limit, group
from adaptms_services.cli.output import emit, say, table, warn, when

Name = Annotated[str, typer.Argument(metavar="NAME", help="The actor in the ledger.")]
Target = Annotated[str, typer.Argument(metavar="URL")]

token = group("Add, list and revoke access tokens.", "list")
webhook = group("Add, list and remove webhooks.", "list")
dead = group("List and retry the events that the Redis stream refused.", "list")


@token.command("add")
def add_token(
    ctx: typer.Context,
    name: Name,
    role: Annotated[
        Role,
        typer.Option(help="Reads; also sends samples; also decides."),
    ] = "viewer",
    as_json: AsJson = False,
) -> None:
    """Make a token and print it, this once."""
    with connect(ctx, writes=True) as client:
        found = client.post("/api/tokens", {"name": name, "role": role}, NewToken)
    if as_json:
        return emit([found])
    warn(f'The token of "{name}" ({role}). It cannot be shown again.')
    return say(found.token)


@token.command("list")
def list_tokens(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the named tokens in force."""
    with connect(ctx) as client:
        found = client.get("/api/tokens", list[NamedToken])
    rows = (dict(each) | {"added_at": when(each.added_at)} for each in found)
    return emit(found) if as_json else table(rows, "No named tokens.")


@token.command()
def revoke(ctx: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """End a token, with its sessions and feeds."""
    with connect(ctx, writes=True) as client:
        found = client.delete("/api/tokens", Revoked, name=name)
    return emit([found]) if as_json else say(f'The token of "{name}" is revoked.')


@webhook.command("add")
def add_webhook(ctx: typer.Context, target: Target, as_json: AsJson = False) -> None:
    """Have a serving hub post events to a URL, and print the secret that signs them."""
    with connect(ctx, writes=True) as client:
        found = client.post("/api/webhooks", {"url": target}, NewWebhook)
    if as_json:
        return emit([found])
    warn("Events will be signed with this secret. It cannot be shown again.")
    return say(found.secret)


@webhook.command("list")
def list_webhooks(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the webhooks."""
    with connect(ctx) as client:
        found = client.get("/api/webhooks", list[Webhook])
    return emit(found) if as_json else table(found, "No webhooks.")


@webhook.command()
def remove(ctx: typer.Context, target: Target, as_json: AsJson = False) -> None:
    """Stop posting to a URL."""
    with connect(ctx, writes=True) as client:
        found = client.delete("/api/webhooks", Removed, url=target)
    return emit([found]) if as_json else say("The webhook is removed.")


@dead.command("list")
def list_dead(ctx: typer.Context, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List refused events, each with its reason."""
    with connect(ctx) as client:
        found = client.get("/api/dead", list[ListedLetter], limit=limit)
    return emit(found) if as_json else table(found, "No dead letters.")


@dead.command()
def retry(
    ctx: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every one of them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send refused events again."""
    if bool(ids) == everything:
        raise InputError("give ids from `adaptms dead`, or --all")
    with connect(ctx) as client:
        found = client.post("/api/dead/retry", {"ids": ids or None}, Retried)
    return emit([found]) if as_json else say(f"Sent again: {found.retried}.")
