"""Run a hub: its store and workers, HTTP, and Redis, webhooks and watched folders if asked."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from adaptms.domain.errors import InputError, StoreBusyError
from adaptms.formats.delivery import Upload
from adaptms.formats.options import DEFAULTS, ReadOptions
from adaptms_services.address import announced
from adaptms_services.answers.samples import Added
from adaptms_services.answers.watchers import WatcherState
from adaptms_services.client import Client
from adaptms_services.connecting import open_home
from adaptms_services.hub import Hub
from adaptms_services.messaging.webhooks import delivering
from adaptms_services.signals import signals_setting
from adaptms_services.tls import Certificate, is_loopback
from adaptms_services.watcher.loop import QUIET_SECONDS, Watcher
from adaptms_services.web.access import sign_in_link
from adaptms_services.web.app import create_app
from adaptms_services.web.uploads import MAX_UPLOAD_BYTES

log = logging.getLogger(__name__)

_USUAL_PORT = 8000
_DRAIN_SECONDS = 20  # for requests under way, once the hub is told to stop
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20"  # of TLS 1.2; those of 1.3 are all sound


def serve(
    home: Path,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    redis: str | None = None,
    watch: Sequence[Path] | Path | None = None,
    scorers: int = 1,
    quiet_seconds: float | None = None,
    options: ReadOptions = DEFAULTS,
    allowed_hosts: Collection[str] = (),
    tls: Certificate | None = None,
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
    on_ready: Callable[[Hub, str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serve until SIGTERM, Ctrl-C or `stop`, then finish what is in hand.

    Port 0 is any free one; unset, it is 8000 if that is free, and otherwise any.
    `on_ready` gets the hub and the sign-in link once requests are answered. It runs on the calling
    thread: if it goes on for long, it should return when `stop` is set, as the signals do.
    """
    stop, certificate = stop or threading.Event(), tls.checked() if tls else None
    with ExitStack() as stack:
        listen = cache(lambda: stack.enter_context(_listen(host, port)))

        def take() -> Hub:
            listen()  # a port in use is found out before a large store is read
            return Hub(home, serving=True, scorers=scorers, start=False)

        hub = open_home(home, take)
        if isinstance(hub, Client):
            hub.close()
            raise StoreBusyError(f"a hub already serves {home}, at {hub.url}: use it, or stop it")
        stack.enter_context(signals_setting(stop))
        stack.enter_context(hub)
        listener = listen()
        hosts = [*allowed_hosts, host]
        app = create_app(hub, allowed_hosts=hosts, max_upload_bytes=max_upload_bytes)
        _connect(app, hub, redis)
        for folder in [watch] if isinstance(watch, Path) else watch or ():
            _watch(hub, folder, QUIET_SECONDS if quiet_seconds is None else quiet_seconds, options)
        url = _url(listener, tls)
        stack.enter_context(_answering(app, listener, tls, stop))
        stack.enter_context(announced(home, url, certificate))
        hub.start()  # no sooner: in a large store, its work would hold up all of the above
        log.info("serving at %s", url)
        if not (tls or is_loopback(listener.getsockname()[0])):
            log.warning(
                "open to the network on %s without TLS: tokens and patient data travel in the "
                "clear, unless a proxy encrypts them. Give --tls-cert and --tls-key.", host
            )  # fmt: skip
        if on_ready:
            # A browser takes a certificate only under a name that it bears.
            named = _url(listener, tls, hosts[0]) if tls else url
            on_ready(hub, sign_in_link(named, app.state.access))
        while not stop.wait(0.5):  # on Windows, a wait without end cannot be interrupted
            pass
        log.info("stopping")


def _connect(app: FastAPI, hub: Hub, redis: str | None) -> None:
    hub.on_close.enter_context(delivering(hub))
    hub.on_close.enter_context(hub.watchers.listening_for_silence())
    if redis:
        from adaptms_services.messaging.redis_hub import RedisLink

        def hear(raw: bytes) -> None:
            hub.watchers.report(WatcherState.model_validate_json(raw))

        app.state.redis = link = RedisLink(hub, redis, on_watcher_report=hear)
        hub.on_close.enter_context(link)


def _watch(hub: Hub, folder: Path, quiet_seconds: float, options: ReadOptions) -> None:
    def send(files: Sequence[tuple[Path, str]], options: ReadOptions) -> Added:
        return hub.samples.add_files([Upload(*file) for file in files], None, options, "watcher")

    def report(state: WatcherState) -> None:
        # Not its host name, which a container changes at every start.
        hub.watchers.report(state.model_copy(update={"computer": "the hub"}))

    journal = hub.home / "watched"
    watcher = Watcher(
        folder, send, journal, quiet_seconds=quiet_seconds, options=options, report=report
    )
    hub.on_close.enter_context(watcher)


def _listen(host: str, port: int | None) -> socket.socket:
    if port is None:
        try:
            return _listen(host, _USUAL_PORT)
        except InputError:
            log.warning("port %d is taken: using another", _USUAL_PORT)
            return _listen(host, 0)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {host}, port {port}: {cause}. "
            "Choose another with --host or --port; --port 0 takes any free one."
        ) from None
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket, tls: Certificate | None, name: str | None = None) -> str:
    address, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name or address, name or address)
    host = f"[{host}]" if host.count(":") > 1 else host.partition(":")[0]
    return f"{'https' if tls else 'http'}://{host}:{port}"


@contextmanager
def _answering(
    app: FastAPI, listener: socket.socket, tls: Certificate | None, stop: threading.Event
) -> Iterator[None]:
    """The socket already listens, so a request that comes before the thread is up just waits."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, lifespan="off", ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS, ssl_ciphers=_CIPHERS,
        ssl_certfile=tls.file if tls else None, ssl_keyfile=tls.key if tls else None,
    )  # fmt: skip
    server = uvicorn.Server(config)

    def run() -> None:
        try:
            asyncio.run(server.serve([listener]))
        finally:
            stop.set()

    thread = threading.Thread(target=run, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        app.state.stopping.set()
        server.should_exit = True
        for _ in range(_DRAIN_SECONDS + 1):
            answered = not server.server_state.tasks
            thread.join(1)
            # Under TLS, closing an idle connection waits for a word that its client need not send.
            server.force_exit = answered
