"""This Nuke's link to the server. Jobs land on whichever nodes list them, so a node may be renamed, copied or cut."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import nuke

from . import cleaning
from .dag import Node
from .hostlink import INPUTS, Job, Link, LinkError, Result
from .node import replate_nodes
from .state import Run, changing_history, history
from .status import refresh, show_trouble
from .versions import land

link = Link()
remarks: dict[Path, list[str]] = {}  # for the panel, by a job's folder
after_poll: list[Callable[[], None]] = []


def use_server(address: str = "", *, shared_storage: bool = False) -> None:
    """HOST:PORT in place of REPLATE_SERVER or the local server. Call it from menu.py, or before the first job."""
    global link
    link.close()
    link = Link(address, shared_storage=shared_storage)


def poll(seconds: float | None = None) -> None:
    """Takes in the server's news, picks up the jobs of a reopened script, and brings every node up to date.

    `seconds` limits each node's search for changes upstream, which the next call carries on.
    """
    if nuke.executing():  # a render's progress bar lets timers run
        return
    for job in link.poll():
        if job.state in ("succeeded", "cancelled"):  # a failed job keeps them, for `replate jobs retry`
            cleaning.discard(job.folder / INPUTS)
    for node in _open_nodes():
        try:
            for run in history(node).jobs:
                _settle(node, run, job_of(run))
            refresh(node, seconds)
        except LinkError as error:
            show_trouble(node, error)
    for call in after_poll:
        call()


def wait(job: Job, timeout: float | None = None) -> Result:
    """For scripts: blocks until the job has landed on its node, and raises unless it succeeded."""
    link.wait(job, timeout)
    poll()
    cleaning.finish()
    if job.result is None:
        raise LinkError(job.describe())
    return job.result


def cancel(node: Node) -> None:
    for run in history(node).jobs:
        link.cancel(job_of(run))


def job_of(run: Run) -> Job:
    return link.job(run.folder) or link.attach(run.folder)


def _open_nodes() -> list[Node]:
    try:
        return replate_nodes()
    except ValueError:  # there is no root: Nuke Studio has no comp open, or a script is closing
        return []


def _settle(node: Node, run: Run, job: Job) -> None:
    if job.state in ("running", "lost"):
        if job.error != run.lost:
            with changing_history(node) as changed:
                changed.jobs[changed.jobs.index(run)].lost = job.error
        return
    error = job.error
    try:
        if job.result:
            land(node, run, job.result)
    except LinkError as failure:
        error = str(failure)
    with changing_history(node) as changed:
        changed.jobs.remove(run)
        changed.error = error
