"""Progress of long work that is counted in equal steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from typer import echo

LOG_LINES = 50


@contextmanager
def counter(noun: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `show(done, note="")`: a bar on a terminal, and occasional lines in a log."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (noun, bars.MofNCompleteColumn(), bars.BarColumn(), bars.TimeRemainingColumn(), "{task.description}")
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=300
    ) as bar:
        task = bar.add_task("", total=total)

        def show(done: int, note: str = "") -> None:
            bar.update(task, completed=done, description=note)
            if not console.is_terminal and done % max(1, total // LOG_LINES) == 0:
                echo(f"{noun} {done}/{total} {note}".rstrip(), err=True)

        yield show
