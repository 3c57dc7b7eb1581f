from __future__ import annotations

import json
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer, echo

from replate.cli.running import progress_bar, summary

if TYPE_CHECKING:
    from replate.client import Client, JobStatus

app = Typer(help="List, watch, cancel and retry a server's jobs.", rich_markup_mode=None)

Server = Annotated[str | None, Option(metavar="HOST:PORT", help="The local server by default.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
JobId = Annotated[str, Argument(metavar="ID")]
JobIds = Annotated[list[str], Argument(metavar="ID...")]
Limit = Annotated[int, Option(min=1, help="The most jobs to list.")]
Unfinished = Annotated[bool, Option("--unfinished", help="List only queued and running jobs.")]


@app.callback(invoke_without_command=True)
def jobs(
    context: Context, server: Server = None, limit: Limit = 50, unfinished: Unfinished = False, as_json: AsJson = False
) -> None:
    if context.invoked_subcommand is None:
        list_jobs(context, server, limit, unfinished, as_json)
    context.obj = server


@app.command("list")
def list_jobs(
    context: Context, server: Server = None, limit: Limit = 50, unfinished: Unfinished = False, as_json: AsJson = False
) -> None:
    """List jobs, newest first. This is the default."""
    client = _client(context, server)
    found = list(islice(client.jobs("queued", "running") if unfinished else client.jobs(), limit))
    if as_json:
        echo(json.dumps([status.model_dump(mode="json") for status in found], indent=2))
    else:
        echo("\n".join(map(_line, found)) or "No jobs.")


@app.command()
def show(context: Context, job_id: JobId, server: Server = None) -> None:
    """Print all that is known of a job, as JSON."""
    echo(_client(context, server).attach(job_id).status().model_dump_json(indent=2))


@app.command()
def watch(context: Context, job_id: JobId, server: Server = None, as_json: AsJson = False) -> None:
    """Follow a job to its end, and download its result if it was a transfer. Ctrl-C leaves it running."""
    job = _client(context, server).attach(job_id)
    with progress_bar() as show_progress:
        for progress in job.watch():
            show_progress(progress)
    result = job.wait()
    for warning in result.warnings:
        echo(f"warning: {warning}", err=True)
    echo(result.model_dump_json(indent=2) if as_json else summary(result))


@app.command()
def cancel(context: Context, job_ids: JobIds, server: Server = None) -> None:
    """Stop jobs at their next frame or step."""
    for job in list(map(_client(context, server).attach, job_ids)):
        job.cancel()
        echo(_line(job.status()))


@app.command()
def retry(context: Context, job_ids: JobIds, server: Server = None) -> None:
    """Queue failed or cancelled jobs again, reading their inputs as they are now."""
    for job in list(map(_client(context, server).attach, job_ids)):
        echo(_line(job.retry().status()))


def _client(context: Context, server: str | None) -> Client:
    from replate.client import Client

    return context.with_resource(Client(server or context.obj))


def _line(job: JobStatus) -> str:
    state = "cancelling" if job.cancelling else job.state
    line = (
        f"{job.id}  {job.submitted.astimezone():%b %d %H:%M}  {state:<10} {job.progress.fraction:>4.0%}  "
        f"{job.priority:<7}  {job.spec.kind:<9}  {job.engine:<5}  {job.spec.output}"
    )
    return f"{line}\n    {job.error}" if job.error else line
