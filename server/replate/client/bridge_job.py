"""The bridge's side of one job, from the request to the result in its folder."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from replate.client.bridge_server import Reply, ServerLink, sentence
from replate.client.job import RemoteJob
from replate.errors import Cancelled, ReplateError
from replate.hostlink.results import has_result
from replate.spec import JobSpec
from replate.v1.records import JobStatus, Priority
from replate.v1.refusals import Unavailable


class Follower:
    def __init__(self, folder: Path, server: ServerLink, reply: Reply) -> None:
        self._folder, self._server, self._reply = folder, server, reply
        self._job: RemoteJob | None = None
        self.cancelled = threading.Event()
        self.handed_over = threading.Event()  # the server has the job, or never will
        self.has_ended = False

    def run(self, fields: dict[str, Any] | None, priority: Priority) -> None:
        """Submits `fields`, or without them looks for an earlier job. Always ends by reporting how the job did."""
        try:
            spec = JobSpec.create(**fields, output=self._folder) if fields else None
            self._connect()
            self._job = self._submit(spec, priority) if spec else self._find()
            self.pass_on_cancel()
            self.handed_over.set()
            if self._job:
                self._watch(self._job)
            outcome = {"state": "succeeded"}
        except Cancelled:
            outcome = {"state": "cancelled"}
        except Unavailable as error:
            self._server.report_failure(error)
            outcome = {"state": "lost" if self._job or not fields else "failed", "error": self._why_lost(error)}
        except Exception as error:
            outcome = {"state": "failed", "error": sentence(error)}
        self.has_ended = True
        self.handed_over.set()
        self._tell(**outcome)

    def pass_on_cancel(self) -> None:
        if self._job and self.cancelled.is_set():
            with suppress(ReplateError):  # the watch reports a server that has gone
                self._job.cancel()

    def _connect(self) -> None:
        try:
            self._server.start()
        except (ReplateError, OSError) as error:
            raise Unavailable(sentence(error)) from None
        threading.Thread(target=self._server.report, daemon=True).start()

    def _submit(self, spec: JobSpec, priority: Priority) -> RemoteJob:
        if not self._server.has_model() and self._needs_lite_model(spec):
            self._download()
        if self.cancelled.is_set():
            raise Cancelled
        self._tell(stage="submitting")
        return self._server.client.submit(spec, priority=priority, transfer=self._server.transfers)

    def _needs_lite_model(self, spec: JobSpec) -> bool:
        """Pass keys come with the passes that they were painted on."""
        return (spec.kind == "decompose" or bool(spec.passes)) and self._server.client.estimate(spec).engine == "lite"

    def _download(self) -> None:
        from replate.engines.lite.weights import ensure_backbone

        self._tell(stage="downloading")
        ensure_backbone()
        self._server.report()

    def _find(self) -> RemoteJob | None:
        """None if the job has finished meanwhile, and the server has forgotten it."""
        folder = os.path.realpath(self._folder)
        for status in self._server.client.jobs():
            if os.path.realpath(status.spec.output) == folder:
                return self._server.client.attach(status.id)
        if has_result(self._folder):
            return None
        raise ReplateError(
            f"the server has no job for {self._folder}: it never started, or ran elsewhere; run it again"
        )

    def _watch(self, job: RemoteJob) -> None:
        for status in job.statuses():
            if status.state in ("queued", "running"):
                self._tell(id=status.id, engine=status.engine, **_progress(status))
        if status.transfer and status.state == "succeeded":
            self._tell(stage="fetching", seconds_left=None)
        result = job.wait()
        from replate.client.bridge_thumbnail import write_thumbnail

        with suppress(ReplateError, OSError):  # the result is whole without it
            write_thumbnail(result, self._folder)

    def _why_lost(self, error: Unavailable) -> str:
        return "lost the server: press Connect, and the job resumes" if self._job else sentence(error)

    def _tell(self, **fields: Any) -> None:
        self._reply("job", folder=str(self._folder), **fields)


def _progress(status: JobStatus) -> dict[str, Any]:
    return status.progress.model_dump() | ({"stage": "cancelling"} if status.cancelling else {})
