"""`demo`."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from adaptms import NOTICE
from adaptms.domain.errors import InputError
from adaptms_services.cli.context import home_of
from adaptms_services.cli.options import AsJson, option
from adaptms_services.cli.output import emit, fields, say
from adaptms_services.cli.results import print_results

if TYPE_CHECKING:
    from adaptms_services.demo import Demo

_STEP = (
    "{labelled:4} labelled: model {model} {refresh:9}  AUC {auc:.2f}  {called:3} called, "
    "{uncertain:3} uncertain, {calls_changed:2} calls changed"
)


def demo(
    ctx: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Print a summary and exit.")] = False,
    port: Annotated[int | None, option("N", "The console's.", min=0, max=65535)] = None,
    seed: Annotated[int, option("N", "Another simulated lab.", min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Run the whole service on a simulated lab, and end in the console.

    Its store is temporary, unless --home names a new folder to keep it in.
    """
    from adaptms_services.demo import Demo
    from adaptms_services.hub import Hub
    from adaptms_services.serving import serve

    stop = threading.Event()

    def ready(hub: Hub, link: str) -> None:
        print(f'{{"sign_in": "{link}"}}' if as_json else f"The console is at {link}", flush=True)
        if _tell(story := Demo(hub, seed), as_json, stop):
            if not as_json:
                print(f"\nRuns keep arriving. Ctrl-C stops. Open {link}", flush=True)
            story.keep_arriving(stop)

    with TemporaryDirectory(prefix="adaptms-demo-") as scratch:
        # Never ADAPTMS_HOME: simulated samples must not end up in a lab's own reference.
        home = home_of(ctx) if "adaptms.home" in ctx.meta else Path(scratch)
        if any(home.glob("*.duckdb")):
            raise InputError(f"{home} has a store: the demo's simulated samples need a new folder")
        if not once:
            return serve(home, port=port, on_ready=ready, stop=stop)
        with Hub(home) as hub:
            _tell(Demo(hub, seed), as_json, stop)
    return None


def _tell(story: "Demo", as_json: bool, stop: threading.Event) -> bool:
    """False if it was interrupted."""
    if not as_json:
        say(f"adaptms on a simulated lab. {NOTICE}")
        say('Runs arrive and are scored, labels follow, and "disease" is refreshed. Each new model')
        say("re-scores 100 runs whose labels the service never sees:")
        say()
    for step in story.rounds():
        if as_json:
            emit([step])
        else:
            print(_STEP.format(**dict(step)), flush=True)
        if stop.is_set():
            return False
    if as_json:
        emit([story.summary()])
        return True
    say()
    print_results(story.examples())
    say()
    fields(story.summary())
    return True
