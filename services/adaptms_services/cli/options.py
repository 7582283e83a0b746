"""Options that several commands share.

`@expands(options=read_options)` replaces a command's parameter `options` by the parameters of
`read_options`, and calls the command with what that function returns.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from adaptms.domain.errors import InputError

Command = Callable[..., Any]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
Sheet = Annotated[
    Path | None,
    typer.Option("--sheet", metavar="FILE", help="Labels and metadata: CSV, TSV, xlsx or SDRF."),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="FILTER", help='As sex=F, "age>60" or "site in A,B".'),
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")]
AsOf = Annotated[
    str | None, typer.Option(metavar="DATE", help="As it stood then: 2027-03-31[T14:00], in UTC.")
]
TaskName = Annotated[
    str | None,
    typer.Argument(metavar="TASK", help="Unset: the only one, or all where that can be meant."),
]
Samples = Annotated[
    list[str] | None, typer.Option("--sample", metavar="ID", help="A sample; may be repeated.")
]
Subjects = Annotated[
    list[str] | None, typer.Option("--subject", metavar="ID", help="All of a subject's samples.")
]
OfTask = Annotated[str | None, typer.Option("--task", metavar="NAME", help="Only this task.")]
Limit = Annotated[int, typer.Option(metavar="N", min=1, help="At most this many, newest first.")]

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def option(metavar: str, text: str, *flags: str, **more: Any) -> Any:
    """A typer option, for use in `Annotated`."""
    return typer.Option(*flags, metavar=metavar, help=text, **more)


def expands(**groups: Command) -> Callable[[Command], Command]:
    """Give a command groups of options. Where it declares a name itself, its own one stands."""

    def decorate(command: Command) -> Command:
        own = _parameters(command)
        added = {
            group: {
                name: p
                for name, p in _parameters(declare).items()
                if name not in own.keys() - groups
            }
            for group, declare in groups.items()
        }

        @wraps(command)
        def run(**given: Any) -> Any:
            built = {g: groups[g](**{name: given.pop(name) for name in added[g]}) for g in groups}
            return command(**given, **built)

        flat = [p for name, it in own.items() for p in added.get(name, {name: it}).values()]
        run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        return run

    return decorate


def group(text: str, default: str) -> typer.Typer:
    """Subcommands, one of which is meant when none is named."""

    class Defaulting(TyperGroup):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            named = {*self.commands, *ctx.help_option_names}.intersection(args)
            return super().parse_args(ctx, args if named else [default, *args])

    return typer.Typer(help=f"{text} Without a subcommand: {default}.", cls=Defaulting)


def read_options(
    format: Annotated[str | None, option("NAME", "The file's format, if not recognised.")] = None,
    quantity: Annotated[str | None, option("NAME", "The columns to read, such as iBAQ.")] = None,
    id_column: Annotated[str | None, option("TITLE", "The column that names proteins.")] = None,
    sample_column: Annotated[str | None, option("TITLE", "The column that names samples.")] = None,
    select: Annotated[
        list[str] | None, option("TITLE", 'Read only these columns or runs, as "* Area".')
    ] = None,
    ignore: Annotated[list[str] | None, option("TITLE", "Leave out these columns or runs.")] = None,
    scale: Annotated[
        Literal["linear", "log2", "log10", "ln"] | None, typer.Option(help="The scale of the file.")
    ] = None,
    level: Annotated[
        Literal["protein", "peptide"] | None, typer.Option(help="For a file that has both.")
    ] = None,
    contaminants: Annotated[
        Literal["keep", "drop"] | None, typer.Option(help="Rows marked as contaminants.")
    ] = None,
    q_value: Annotated[float | None, option("Q", "The limit in long reports; 1 for none.")] = None,
    source: Annotated[str | None, option("NAME", "Tells this search's F1 from any other.")] = None,
    site: Annotated[str | None, option("NAME", "Of these runs, unless a sheet says.")] = None,
    instrument: Annotated[str | None, option("NAME", "Of these runs, unless a sheet says.")] = None,
    engine_version: Annotated[str | None, option("TEXT", "Of the search, for provenance.")] = None,
    library: Annotated[str | None, option("NAME", "Of the search, for provenance.")] = None,
    revises: Annotated[
        bool | None, typer.Option("--revises", help="Runs under ids in use are those samples.")
    ] = None,
    qc_names: Annotated[list[str] | None, option("WORD", "Marks a QC pool's name.")] = None,
    blank_names: Annotated[list[str] | None, option("WORD", "Marks a blank's name.")] = None,
    reference_channels: Annotated[
        list[str] | None,
        option(
            "CHANNEL", "Of every TMT plex, or none.", "--reference-channel", "--reference-channels"
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        option(
            "STANDARD=YOURS", 'A sheet\'s column, as "subject=Patient ID".', "--column", "--columns"
        ),
    ] = None,
    corrections: Annotated[
        Literal["keep", "overwrite"] | None,
        typer.Option(help="Where a sheet has a value that was corrected since."),
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="How to read 1,234.")
    ] = None,
    encoding: Annotated[str | None, option("NAME", "If not UTF-8, such as cp1252.")] = None,
) -> dict[str, Any]:
    """The fields of a `ReadOptions` that were given."""
    return given(locals())


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left unset."""
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def pairs(items: Iterable[str] | None, flag: str, form: str = "COLUMN=VALUE") -> dict[str, str]:
    """Repeated `NAME=VALUE` options."""
    found: dict[str, str] = {}
    for item in items or ():
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value):
            raise InputError(f'{flag} "{item}": write it as {form}')
        if found.setdefault(name, value) != value:
            raise InputError(f'{flag} gives "{name}" two values: give it one')
    return found


def seconds(duration: str, flag: str) -> float:
    """A duration such as `90s`, `10m`, `1.5h` or `7d`; a bare number is seconds."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", duration.strip())
    if not found or found[2] not in _SECONDS:
        raise InputError(f'{flag} "{duration}" is not a duration such as 30s, 10m, 2h or 7d')
    return float(found[1]) * _SECONDS[found[2]]


def _parameters(function: Command) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters
    return {name: p.replace(kind=p.KEYWORD_ONLY) for name, p in parameters.items()}
