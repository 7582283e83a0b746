"""Which hub a command is for (`--home`, or `--url` and `--token`), and what it names there."""

from __future__ import annotations

import os
import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import typer

from adaptms.domain.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from adaptms_services.client import Client


def setting(ctx: typer.Context, name: str) -> str | None:
    """An option of every command: from before or after its name, or else the environment."""
    return ctx.meta.get(f"adaptms.{name}") or os.environ.get(f"ADAPTMS_{name.upper()}") or None


def home_of(ctx: typer.Context) -> Path:
    """The folder that holds all state."""
    return Path(setting(ctx, "home") or "~/.adaptms").expanduser().absolute()


def url_of(ctx: typer.Context) -> str | None:
    """A remote hub. `--home` on the command line outranks one named in the environment."""
    return ctx.meta.get("adaptms.url") or (
        None if "adaptms.home" in ctx.meta else setting(ctx, "url")
    )


def ca_file_of(ctx: typer.Context) -> Path | None:
    """The certificates to trust for a remote hub, in place of the public ones."""
    return Path(named).expanduser() if (named := setting(ctx, "ca_file")) else None


def connect(
    ctx: typer.Context, *, writes: bool = False, in_process: bool = True
) -> AbstractContextManager[Client]:
    """The API of the command's hub, as `connecting.connect` gives it."""
    from adaptms_services import connecting

    url = url_of(ctx)
    token = setting(ctx, "token") if url else ctx.meta.get("adaptms.token")
    return connecting.connect(
        home_of(ctx), url, token, ca_file=ca_file_of(ctx), writes=writes, in_process=in_process
    )


def task_paths(client: Client, name: str | None) -> list[str]:
    """The places in the API of the task that was named, or else of all."""
    return [task_path(client, each) for each in ([name] if name else _task_names(client))]


def task_path(client: Client, name: str | None) -> str:
    """The place in the API of the task that was named, or else of the only one."""
    if len(names := _task_names(client) if name is None else [name]) != 1:
        raise InputError(f"name a task; tasks: {', '.join(names) or 'none yet'}")
    return f"/api/tasks/{segment(names[0], 'task')}"


def segment(name: str, noun: str) -> str:
    """A name as one step of a path. One that would lead elsewhere is the name of nothing."""
    if not re.fullmatch(r"\w[^/]*", name):
        raise NotFoundError(f'no {noun} "{name}"')
    return quote(name)


def sample_or_subject(client: Client, name: str) -> tuple[str | None, str | None]:
    """A bare id as `--sample` and `--subject`: it is a sample's or, failing that, a subject's."""
    for sample, subject in ((name, None), (None, name)):
        with suppress(NotFoundError):
            client.get("/api/results", object, sample=sample, subject=subject, limit=1)
            return sample, subject
    raise NotFoundError(f'no sample or subject "{name}"')


def _task_names(client: Client) -> list[str]:
    from adaptms_services.answers.tasks import TaskStanding

    return [task.name for task in client.get("/api/tasks", list[TaskStanding])]
