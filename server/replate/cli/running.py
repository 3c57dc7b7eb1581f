"""Run one job for a command, here or on a server, and say how it goes."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import echo

from replate.errors import UsageError

if TYPE_CHECKING:
    from replate.spec import Estimate, JobSpec, Progress, Result

STAGES = {
    "inputs": "Reading inputs",
    "decompose": "Decomposing",
    "key": "Preparing keys",
    "track": "Tracking",
    "render": "Rendering",
    "finish": "Finishing frames",
    "publish": "Writing the report",
}


def run_job(fields: dict[str, Any], *, server: str | None, transfer: bool, dry_run: bool, as_json: bool) -> None:
    from replate.spec import JobSpec

    spec = JobSpec.create(**fields)
    if transfer and not server:
        raise UsageError("--transfer moves files to and from a server: add --server HOST:PORT")
    if dry_run:
        estimate = _estimate(spec, server, transfer)
        echo(estimate.model_dump_json(indent=2) if as_json else _describe(estimate))
        return
    result = run_on_server(spec, server, transfer) if server else _run_here(spec)
    for warning in result.warnings:
        echo(f"warning: {warning}", err=True)
    echo(result.model_dump_json(indent=2) if as_json else summary(result))


def run_on_server(spec: JobSpec, address: str, transfer: bool = False) -> Result:
    from replate import Client

    with Client(address) as client, progress_bar() as show:
        job = client.submit(spec, transfer=transfer)
        try:
            for progress in job.watch():
                show(progress)
        except KeyboardInterrupt:
            job.cancel()
            raise
        return job.wait()


def summary(result: Result) -> str:
    lines = [f"Frames {result.frames[0]}-{result.frames[1]}, by {result.engine['name']} ({result.engine['licence']}):"]
    files = [*dict.fromkeys(result.sequences.values()), *([result.movie] if result.movie else []), "report.html"]
    lines += [f"  {Path(result.folder, file)}" for file in files]
    if result.next_key is not None:
        lines.append(f"One more key would help most at frame {result.next_key}.")
    return "\n".join(lines)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal. In a log, a line for each tenth, so that a quick failure is still one line."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = ("{task.description:<18}", bars.BarColumn(), bars.TaskProgressColumn(), "{task.fields[left]}")
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task("Starting", total=1.0, left=""), 0

        def show(progress: Progress) -> None:
            nonlocal logged
            stage = STAGES.get(progress.stage, progress.stage.capitalize())
            left = "" if progress.seconds_left is None else f"{_clock(progress.seconds_left)} left"
            bar.update(task, completed=progress.fraction, description=stage, left=left)
            if (
                not console.is_terminal
                and logged < int(10 * progress.fraction) < 10
                and (bar.tasks[0].elapsed or 0) > 15
            ):
                logged = int(10 * progress.fraction)
                echo(f"{stage}: {progress.fraction:.0%}, {left}", err=True)

        yield show


def _run_here(spec: JobSpec) -> Result:
    from replate import pipeline

    if threading.current_thread() is threading.main_thread():  # a farm stops a job this way; tidy up as for Ctrl-C
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = pipeline.settle(spec)
    with progress_bar() as show:
        return pipeline.run(job, show)


def _estimate(spec: JobSpec, server: str | None, transfer: bool) -> Estimate:
    if server:
        from replate import Client

        with Client(server) as client:
            return client.estimate(spec, transfer=transfer)
    from replate import pipeline

    return pipeline.preview(pipeline.settle(spec))


def _describe(estimate: Estimate) -> str:
    return (
        f"Would write {', '.join(estimate.outputs)} for frames {estimate.frames[0]}-{estimate.frames[1]} at "
        f"{estimate.size[0]}x{estimate.size[1]}, by {estimate.engine} ({estimate.licence}): "
        f"about {_clock(estimate.seconds)} and {estimate.bytes / 1e6:,.0f} MB."
    )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
