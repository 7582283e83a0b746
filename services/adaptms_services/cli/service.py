"""`serve`, `worker` and `status`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from adaptms import NOTICE
from adaptms.domain.errors import InputError
from adaptms_services import logs
from adaptms_services.cli.context import connect, home_of
from adaptms_services.cli.options import AsJson, expands, option, read_options, seconds
from adaptms_services.cli.output import emit, fields, say, table, when

_REDIS = option("URL", "redis://[:PASSWORD@]HOST[:PORT]", envvar="ADAPTMS_REDIS")
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"],
    typer.Option(help="Logs are JSON Lines on standard error.", envvar="ADAPTMS_LOG_LEVEL"),
]


@expands(options=read_options)
def serve(
    ctx: typer.Context,
    *,
    redis: Annotated[str | None, _REDIS] = None,
    watch: Annotated[
        list[Path] | None, option("DIR", "Ingest a folder's files.", envvar="ADAPTMS_WATCH")
    ] = None,
    port: Annotated[
        int | None,
        option("N", "Unset: 8000 if free. 0: any.", min=0, max=65535, envvar="ADAPTMS_PORT"),
    ] = None,
    scorers: Annotated[
        int,
        option("N", "Its own; 0 with remote workers.", min=0, max=256, envvar="ADAPTMS_SCORERS"),
    ] = 1,
    host: Annotated[
        str, option("ADDRESS", "0.0.0.0 opens it to the network.", envvar="ADAPTMS_HOST")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, option("NAME", "A Host name to answer to.", envvar="ADAPTMS_ALLOW_HOST")
    ] = None,
    tls_cert: Annotated[
        Path | None, option("PEM", "Serve HTTPS with this certificate.", envvar="ADAPTMS_TLS_CERT")
    ] = None,
    tls_key: Annotated[
        Path | None, option("PEM", "Its key, if in another file.", envvar="ADAPTMS_TLS_KEY")
    ] = None,
    quiet: Annotated[
        str | None,
        option(
            "DURATION",
            "How long a watched file must stay unchanged.",
            "--quiet-seconds",
            envvar="ADAPTMS_QUIET_SECONDS",
        ),
    ] = None,
    max_upload_gb: Annotated[
        float | None, option("GB", "Of one upload: 20.", min=0.001, envvar="ADAPTMS_MAX_UPLOAD_GB")
    ] = None,
    log_level: LogLevel = "info",
    as_json: AsJson = False,
    options: dict[str, Any],
) -> None:
    """Run the hub, with its API and console. The options for reading files apply to --watch."""
    from adaptms.formats.options import ReadOptions
    from adaptms_services import serving
    from adaptms_services.tls import Certificate
    from adaptms_services.web.uploads import MAX_UPLOAD_BYTES

    if tls_key and not tls_cert:
        raise InputError("--tls-key needs its certificate: give --tls-cert too")
    home = home_of(ctx)

    def ready(_: object, link: str) -> None:
        url = link.partition("/sign-in")[0]
        if as_json:
            return emit([{"home": str(home), "url": url, "sign_in": link}])
        say(f"Serving {home} at {url}. {NOTICE}")
        return print(f"Sign in: {link}", flush=True)

    logs.configure(log_level)
    serving.serve(
        home, host=host, port=port, redis=redis, watch=watch, scorers=scorers,
        quiet_seconds=seconds(quiet, "--quiet-seconds") if quiet else None,
        options=ReadOptions(**options),
        max_upload_bytes=round(max_upload_gb * 2**30) if max_upload_gb else MAX_UPLOAD_BYTES,
        allowed_hosts=[name for names in allow_host or () for name in names.split(",")],
        tls=Certificate(tls_cert, tls_key) if tls_cert else None, on_ready=ready,
    )  # fmt: skip


def worker(redis: Annotated[str, _REDIS], log_level: LogLevel = "info") -> None:
    """Run one scoring worker. It needs Redis, and no home."""
    from adaptms_services.messaging.redis_worker import run_worker

    logs.configure(log_level)
    run_worker(redis)


def status(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show the store, backlog, workers, tasks, watchers and refused files."""
    from adaptms_services.answers.service import Status
    from adaptms_services.cli.sites import site_row
    from adaptms_services.cli.tasks import task_row

    with connect(ctx) as client:
        found = client.get("/api/status", Status)
    shown = found.model_dump(mode="json")
    shown["url"] = client.url if found.serving else None
    if as_json:
        return emit([shown])
    shown["conflicts"] = f"{n} held: see `adaptms conflicts`" if (n := found.conflicts) else None
    shown["mix_ups"] = (
        f"{n} possible: see `adaptms twins --mix-ups`" if (n := found.mix_ups) else None
    )
    if found.redis:
        shown["redis"]["workers"] = [worker.name for worker in found.redis.workers] or 0
    fields(
        shown
        | dict.fromkeys(("tasks", "sites", "refused", "watchers"))
        | {"awaiting": found.awaiting or None}
    )
    say()
    table(map(task_row, found.tasks), "No tasks yet.")
    if found.sites:
        say()
        table(map(site_row, found.sites))
    for watcher in found.watchers:
        say()
        say(
            f"Watcher of {watcher.folder} on {watcher.computer}: "
            f"{watcher.condition.replace('_', ' ')}. Heard from at {when(watcher.heard_at)}; "
            f"files: {watcher.delivered} delivered, {watcher.undelivered} not."
        )
        if watcher.problem:
            say(f"  Problem: {watcher.problem}")
        for file in watcher.files[:10]:
            say(f"  {file.name}: {file.reason}")
    if found.refused:
        say()
        table({"refused": when(r.at), "name": r.name, "reason": r.reason} for r in found.refused)
    return None
