"""The `adaptms` command. A command's module is imported only when it is run."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from adaptms import NOTICE, __version__
from adaptms.domain.errors import AdaptmsError, explain

# Topic -> command -> its module, and what it does. It is the module's attribute of the same name.
COMMANDS = {
    "Samples and results": {
        "demo": ("demo", "Run the whole service on a simulated lab."),
        "inspect": ("inspection", "Show how a file would be read, and store nothing."),
        "add": ("samples", "Store the samples in files or folders."),
        "label": ("samples", "Add or correct labels and metadata."),
        "awaiting": ("awaiting", "List or drop sheet rows whose runs have not come."),
        "score": ("samples", "Store samples, wait, and print their results."),
        "conflicts": ("identity", "Settle runs that came under an id in use."),
        "twins": ("identity", "Show the runs of one specimen, and possible mix-ups."),
        "results": ("results", "Print each sample's result."),
        "history": ("history", "Follow a sample across models, or a subject across visits."),
        "release": ("release", "List or release the results that wait for a person."),
        "amend": ("release", "Put a newer result in the place of a released one."),
        "changes": ("changes", "Review calls that have changed."),
        "report": ("report", "Write a printable page for a sample or subject."),
        "query": ("query", "Run one read-only SQL query."),
        "export": ("report", "Write results as CSV, xlsx or FHIR."),
    },
    "Tasks and models": {
        "task": ("tasks", "Define, edit, list, show and remove diagnostic questions."),
        "refresh": ("models", "Learn from the reference as it stands, and wait."),
        "models": ("models", "List, show and compare a task's versions."),
        "proposals": ("proposals", "See, approve and reject changes that wait for approval."),
        "promote": ("models", "Put a version to use, whatever the gate said."),
        "rollback": ("models", "Go back to an earlier version and hold there, or lift the hold."),
        "rescore": ("models", "Bring results up to the models in use."),
        "sites": ("sites", "Show each site's standing, and what it lacks to qualify."),
        "calibrate": ("sites", "Learn a site's offsets now."),
        "qc": ("qc", "Show each instrument's pools and blanks, and clear holds."),
        "monitor": ("monitoring", "Show live accuracy, drift and confounding."),
    },
    "Studies": {
        "evaluate": ("evaluate", "Run a validation study."),
        "discover": ("discover", "Look for biomarkers."),
    },
    "Audit": {
        "verify": ("audit", "Check the ledger and recompute results."),
        "ledger": ("audit", "Search or export the ledger, or print its head."),
        "bundle": ("audit", "Write results with all that is needed to verify them elsewhere."),
        "withdraw": ("audit", "Take a sample or subject out of all cohorts, or erase them."),
        "backup": ("audit", "Write the whole store to one file."),
        "restore": ("audit", "Make a backup the store of a new home."),
    },
    "Service": {
        "serve": ("service", "Run the hub, with its API and console."),
        "worker": ("service", "Run one scoring worker."),
        "watch": ("watch", "Send a folder's files to a hub as they are completed."),
        "unwatch": ("watch", "Take a folder that is watched no more out of the status."),
        "status": ("service", "Show the store, backlog, workers, watchers and refused files."),
        "token": ("admin", "Add, list and revoke access tokens."),
        "webhook": ("admin", "Add, list and remove webhooks."),
        "dead": ("admin", "List and retry refused stream events."),
    },
}
_MODULES = {name: module for topic in COMMANDS.values() for name, (module, _) in topic.items()}


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, and exit."""
    if args is None:
        # Imports make many objects and little garbage: looking for it, then and at the exit, would
        # be a third of a command's time.
        gc.set_threshold(200_000, 20, 100)
        atexit.register(gc.freeze)
        # pydantic would open every installed package's list of entry points.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    logging.basicConfig(format="%(message)s")
    # httpx would import its own command line, with click, rich and pygments: a fifth of `results`.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    root = _Root(
        name="adaptms",
        help=f"Diagnostic results from discovery proteomics. {NOTICE}",
        params=_options(_shared) + _options(_version),
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    root.commands = _Commands()  # type: ignore[assignment]
    try:
        root.main(args, "adaptms")
    except Exception as error:
        if os.environ.get("ADAPTMS_DEBUG"):
            raise
        from adaptms_services.cli.output import warn

        warn(f"Error: {_cause(error)}")
        sys.exit(1)


def _cause(error: Exception) -> str:
    if isinstance(error, AdaptmsError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        return explain(error)
    return f"{type(error).__name__}: {error} (a fault in adaptms; ADAPTMS_DEBUG=1 shows where)"


class _Root(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for topic, commands in COMMANDS.items():
            with formatter.section(topic):
                formatter.write_dl([(f"{name:9}", text) for name, (_, text) in commands.items()])


class _Commands(Mapping[str, Any]):
    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)

    def __getitem__(self, name: str) -> Any:
        if name not in _MODULES:
            raise KeyError(name)
        command = _build(getattr(import_module(f"{__package__}.{_MODULES[name]}"), name))
        command.name = name
        for each in (command, *getattr(command, "commands", {}).values()):
            each.short_help = each.help  # or it is cut off at the margin
            taken = {flag for parameter in each.params for flag in parameter.opts}
            each.params += [option for option in _options(_shared) if option.opts[0] not in taken]
        return command


def _build(source: Any) -> Any:
    """The command for a function, or the group for a `Typer`."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(source, typer.Typer):
        app.add_typer(source, name="group")
        return typer.main.get_group(app).commands["group"]
    app.command()(source)
    return typer.main.get_command(app)


def _options(declaration: Any) -> list[Any]:
    return list(_build(declaration).params)


def _keep(ctx: typer.Context, parameter: typer.CallbackParam, value: str | None) -> None:
    if value == "":  # most likely a variable that is not set: the default home is not meant
        raise typer.BadParameter("it is empty")
    if value is not None:
        ctx.meta[f"adaptms.{parameter.name}"] = value


def _kept(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(None, flag, metavar=metavar, help=text, callback=_keep, expose_value=False)


def _shared(
    home: str = _kept("--home", "DIR", "Where state lives.  [ADAPTMS_HOME; default: ~/.adaptms]"),
    url: str = _kept("--url", "URL", "A hub on another machine.  [ADAPTMS_URL]"),
    token: str = _kept("--token", "TOKEN", "A token for that hub.  [ADAPTMS_TOKEN]"),
    ca_file: str = _kept("--ca-file", "PEM", "Who signed its certificate.  [ADAPTMS_CA_FILE]"),
) -> None:
    """The options that every command takes, before or after its name."""


def _print_version(asked: bool) -> None:
    if asked:
        print(f"adaptms {__version__}")
        raise typer.Exit


def _version(
    version: bool = typer.Option(
        False, "--version", help="Print the version.", callback=_print_version, is_eager=True
    ),
) -> None:
    """The option of the bare command."""
