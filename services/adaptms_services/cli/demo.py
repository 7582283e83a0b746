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
from adaptms_services.cli.output import emit, say

if TYPE_CHECKING:
    from adaptms_services.demo import Demo, Step

_PAUSE_SECONDS = 8  # to read a step, or to find it in the console
_CALLS = (
    "\n   {standing}.\n"
    "   Of {runs} runs whose labels the service never sees, {called} are called, "
    "{wrongly_called} wrongly."
)
_STEPS = {
    "reference": '1. A model learns from {labelled} labelled runs at "{site}".' + _CALLS,
    "arrival": '2. A second site, "{site}", sends its first runs.' + _CALLS,
    "labels": "3. It sends {labelled} labelled runs, and nobody gives a command." + _CALLS,
    "qc": "4. A second person must now release results. The instrument wears between QC pools."
    "\n   {on_hold} of the day's {runs} results are on hold, with {worn_on_hold} of the {worn} "
    "from the worn instrument.",
    "release": '5. {sample_id} is {status} "{call}", and is {state} by "{released_by}".',
    "summary": "6. {results_reproduced} of {results} results are recomputed from the ledger. "
    "Intact: {ledger_intact}.\n   The worklist:",
}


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
        if _tell(story := Demo(hub, seed), as_json, stop, _PAUSE_SECONDS):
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
            _tell(Demo(hub, seed), as_json, stop, 0)
    return None


def _tell(story: "Demo", as_json: bool, stop: threading.Event, pause: float) -> bool:
    """False if it was interrupted."""
    if not as_json:
        say(f"adaptms on a simulated lab. {NOTICE}")
    for step in story.steps():
        if as_json:
            emit([step])
        else:
            print("", _STEPS[step.step].format(**dict(step)), *_list(step), sep="\n", flush=True)
        if stop.wait(0 if step.step == "summary" else pause):
            return False
    return True


def _list(step: "Step") -> list[str]:
    if step.step == "qc":
        return [f"   - {reason}" for reason in step.reasons]
    if step.step == "summary":
        return [f"   - {item.work.replace('_', ' ')}: {item.count}" for item in step.worklist]
    return []
