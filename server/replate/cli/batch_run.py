"""Check or run the shots of a list on a server, and account for each one."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from replate.cli.running import progress_bar
from replate.cli.shot_list import Shot, is_current, is_finished
from replate.client import Client, JobStatus, RemoteJob, Unavailable
from replate.errors import ReplateError
from replate.pipeline.results import RECORD, read_result
from replate.service.settings import TRANSFER_DAYS
from replate.spec import Estimate, JobSpec, Record, Result


class Outcome(Record):
    shot: str
    state: Literal["ready", "done", "skipped", "failed"]
    output: str | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    estimate: Estimate | None = None

    def __str__(self) -> str:
        text = self.error or self.output
        if cost := self.estimate:
            text = f"frames {cost.frames[0]}-{cost.frames[1]}, {_cost([cost])}"
        return "\n".join([f"{self.state:<8} {self.shot}: {text}", *(f"    warning: {line}" for line in self.warnings)])


class Batch:
    def __init__(self, client: Client, transfer: bool, on_outcome: Callable[[Outcome], None]) -> None:
        self._client, self._transfer, self._on_outcome = client, transfer, on_outcome
        self._earlier: dict[str, JobStatus] = {}  # the newest job for each output
        self._has_lost_server = False

    def check(self, shots: Sequence[Shot]) -> list[Outcome]:
        promised: Counter[int] = Counter()  # bytes, by disk

        def estimate(name: str, spec: JobSpec) -> Outcome:
            cost = self._client.estimate(spec, transfer=self._transfer)
            folder = next(path for path in (Path(spec.output), *Path(spec.output).parents) if path.exists())
            disk = folder.stat().st_dev
            if promised[disk] + cost.bytes > shutil.disk_usage(folder).free:
                raise ReplateError(f"the shots above leave no room for {spec.output}: free some, or use another disk")
            promised[disk] += cost.bytes
            return Outcome(shot=name, state="ready", output=spec.output, estimate=cost)

        return [self._told(_attempt(shot, estimate)) for shot in shots]

    def run(self, shots: Sequence[Shot]) -> list[Outcome]:
        """Every shot is queued first, so that on a server of its own the batch outlives this process."""
        self._note_earlier_jobs()
        jobs: dict[str, RemoteJob] = {}

        def submit(name: str, spec: JobSpec) -> Outcome:
            if job := self._earlier_job(spec):
                jobs[spec.output] = job
            else:
                jobs[spec.output] = self._client.submit(spec, priority="batch", transfer=self._transfer)
            return Outcome(shot=name, state="ready", output=spec.output)

        submitted = [_attempt(shot, submit) for shot in shots]
        for outcome in submitted:
            if outcome.state != "ready":
                self._told(outcome)
        return [
            self._told(self._finish(outcome, jobs[outcome.output or ""])) if outcome.state == "ready" else outcome
            for outcome in submitted
        ]

    def _note_earlier_jobs(self) -> None:
        # A transfer that ended while nobody watched is still on the server, for a few days.
        oldest = datetime.now(UTC) - timedelta(days=TRANSFER_DAYS - 1)
        for status in self._client.jobs("queued", "running", *(("succeeded",) if self._transfer else ())):
            if not status.finished or (status.transfer and status.finished > oldest):
                self._earlier.setdefault(status.spec.output, status)

    def _earlier_job(self, spec: JobSpec) -> RemoteJob | None:
        status = self._earlier.get(spec.output)
        if not status or status.spec.model_copy(update={"overwrite": spec.overwrite}) != spec:
            return None
        job = self._client.attach(status.id)
        if not status.finished:
            return job
        result = job.status().result
        return job if result and status.spec == spec and not _is_downloaded(result) and is_current(result) else None

    def _finish(self, queued: Outcome, job: RemoteJob) -> Outcome:
        try:
            if self._has_lost_server:
                job.status()  # fails at once while it is away, where a watch would wait again for every shot
            with progress_bar() as show:
                for progress in job.watch():
                    show(progress)
            result = job.wait()
            if self._transfer and not is_current(result):
                raise ReplateError(f"{result.folder} was made from inputs that have since changed: pass --overwrite")
        except (ReplateError, OSError) as error:
            self._has_lost_server = isinstance(error, Unavailable)
            return queued.model_copy(update={"state": "failed", "error": str(error)})
        return queued.model_copy(update={"state": "done", "warnings": tuple(result.warnings)})

    def _told(self, outcome: Outcome) -> Outcome:
        self._on_outcome(outcome)
        return outcome


def _attempt(shot: Shot, start: Callable[[str, JobSpec], Outcome]) -> Outcome:
    if not shot.spec:
        return Outcome(shot=shot.name, state="failed", error=shot.problem)
    try:
        if is_finished(shot.spec):
            return Outcome(shot=shot.name, state="skipped", output=shot.spec.output)
        return start(shot.name, shot.spec)
    except (ReplateError, OSError) as error:
        return Outcome(shot=shot.name, state="failed", output=shot.spec.output, error=str(error))


def _is_downloaded(result: Result) -> bool:
    return Path(result.folder, RECORD).exists() and read_result(Path(result.folder)).id == result.id


def summary(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.state for outcome in outcomes)
    parts = [f"{counts[state]} {state}" for state in ("ready", "done", "skipped", "failed") if counts[state]]
    lines = [f"Shots: {', '.join(parts)}."]
    if estimates := [outcome.estimate for outcome in outcomes if outcome.estimate]:
        lines.append(f"In all: {_cost(estimates)}.")
    if counts["failed"]:
        lines.append(f"Failed: {', '.join(outcome.shot for outcome in outcomes if outcome.state == 'failed')}.")
    return "\n".join(lines)


def as_json_text(outcomes: Sequence[Outcome]) -> str:
    return json.dumps([outcome.model_dump(mode="json") for outcome in outcomes], indent=2)


def _cost(estimates: Sequence[Estimate]) -> str:
    time = timedelta(seconds=round(sum(estimate.seconds for estimate in estimates)))
    engines = dict.fromkeys(f"{estimate.engine} ({estimate.licence})" for estimate in estimates)
    return f"about {time} and {sum(estimate.bytes for estimate in estimates) / 1e6:,.0f} MB, by {', '.join(engines)}"
