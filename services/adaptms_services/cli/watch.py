"""`watch`, the watcher alone on an instrument's computer, and `unwatch`."""

from __future__ import annotations

import hashlib
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlsplit

import typer

from adaptms.domain.errors import InputError
from adaptms_services.cli.context import ca_file_of, connect, home_of, url_of
from adaptms_services.cli.options import expands, option, read_options, seconds
from adaptms_services.cli.output import say
from adaptms_services.cli.service import LogLevel

if TYPE_CHECKING:
    from adaptms.formats.options import ReadOptions
    from adaptms.formats.receipts import Reading
    from adaptms_services.answers.watchers import WatcherState


@expands(options=read_options)
def watch(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    *,
    redis: Annotated[
        str | None, option("URL", "Send to Redis, not to a hub's API.", envvar="ADAPTMS_REDIS")
    ] = None,
    quiet: Annotated[
        str | None,
        option(
            "DURATION",
            "How long a file must stay unchanged.  [default: 15s]",
            "--quiet-seconds",
            envvar="ADAPTMS_QUIET_SECONDS",
        ),
    ] = None,
    log_level: LogLevel = "info",
    options: dict[str, Any],
) -> None:
    """Send a folder's files as they are completed: to the hub at --url, to the one that serves
    the home, or to --redis. It keeps trying while they are away."""
    from adaptms.formats.options import ReadOptions
    from adaptms_services import logs
    from adaptms_services.watcher.loop import QUIET_SECONDS, Watcher

    def send(files: Sequence[tuple[Path, str]], options: ReadOptions) -> Reading:
        if redis:
            return _through_redis(redis, files, options)
        with connect(ctx, in_process=False) as client:
            return client.deliver(files, None, options)

    def report(state: WatcherState) -> None:
        if redis:
            from adaptms_services.messaging import redis_sender

            raw = state.model_dump_json().encode()
            return redis_sender.report(redis, f"{state.computer} {state.folder}", raw)
        with connect(ctx, in_process=False) as client:
            client.call("POST", "/api/watchers", json=state.model_dump(), timeout=30)
        return None

    def refused(error: str) -> None:
        say(f"Refused: {error}")
        sys.stdout.flush()

    logs.configure(log_level)
    # Each destination has its own journal: another hub has none of the files yet.
    remote = (redis or url_of(ctx) or "").rpartition("@")[2]
    if remote:
        secured = _secured(redis or url_of(ctx) or "", ca_file_of(ctx))
        redis = redis and secured
    home_of(ctx).mkdir(mode=0o700, parents=True, exist_ok=True)  # on Windows, it is now or never
    journal = (
        home_of(ctx) / "watched" / (remote and hashlib.sha256(remote.encode()).hexdigest()[:16])
    )
    quiet_seconds = seconds(quiet, "--quiet-seconds") if quiet else QUIET_SECONDS
    watcher = Watcher(
        folder,
        send,
        journal,
        quiet_seconds=quiet_seconds,
        options=ReadOptions(**options),
        report=report,
        on_refused=refused,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        watcher.run()
    except KeyboardInterrupt:
        return  # a delivery that was cut short is repeated at the next start


def unwatch(
    ctx: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="As `status` shows it.")],
    computer: Annotated[str | None, option("NAME", "If several have this folder.")] = None,
) -> None:
    """Take a folder that is watched no more out of `status`. This stops no watcher."""
    from adaptms_services.answers.watchers import WatcherStatus

    with connect(ctx) as client:
        gone = client.delete("/api/watchers", list[WatcherStatus], folder=folder, computer=computer)
    for watcher in gone:
        say(f"Forgot {watcher.folder} on {watcher.computer}.")


def _secured(url: str, ca_file: Path | None) -> str:
    """Say now what is wrong with the link's encryption. Redis takes its CA file in the URL."""
    from adaptms_services import tls

    parts = urlsplit(url)
    if parts.scheme in ("http", "redis") and not tls.is_loopback(parts.hostname or ""):
        logging.getLogger(__name__).warning(
            "patient data goes to %s in the clear: use %ss://", parts.hostname, parts.scheme
        )
    if ca_file is None:
        return url
    if parts.scheme not in ("https", "rediss"):
        raise InputError(
            "a CA file is given, but the link is not encrypted: use https:// or rediss://"
        )
    tls.trusting(ca_file)
    return f"{url}{'&' if parts.query else '?'}ssl_ca_certs={quote(str(ca_file))}"


def _through_redis(url: str, files: Sequence[tuple[Path, str]], options: ReadOptions) -> Reading:
    """Redis takes events, so the files are read here, without the store's knowledge of samples."""
    from adaptms.formats.delivery import Upload, read_delivery
    from adaptms_services.messaging.redis_sender import send

    delivery = read_delivery([Upload(*file) for file in files], None, options)
    send(url, delivery.events())
    return delivery.reading
