"""How far a long study has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adaptms_services.cli import output

Show = Callable[[str, int, int], None]  # what is being done, and how much of how much


@contextmanager
def showing() -> Iterator[Show]:
    """On a terminal, a bar for each title; elsewhere a line at the start and at each tenth."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars = Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
    started: dict[str, TaskID] = {}

    def show(title: str, done: int, total: int) -> None:
        if title not in started:
            started[title] = bars.add_task(escape(output.plain(title)))
        if bars.disable and total and done * 10 // total > (done - 1) * 10 // total:
            output.warn(f"{title}: {done} of {total}")
        bars.update(started[title], completed=done, total=total)

    with bars:
        yield show
