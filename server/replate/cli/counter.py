"""Progress of long work that is counted in equal steps."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from typer import echo

LOG_LINES, LONGEST_SILENCE = 50, 60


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
        logged = time.monotonic()

        def show(done: int, note: str = "") -> None:
            nonlocal logged
            bar.update(task, completed=done, description=note)
            due = done % max(1, total // LOG_LINES) == 0 or time.monotonic() - logged > LONGEST_SILENCE
            if due and not console.is_terminal:
                logged = time.monotonic()
                echo(f"{noun} {done}/{total} {note}".rstrip(), err=True)

        yield show
