"""One process for each device, and helpers, each fed with the queue's tasks by a thread of the server."""

import threading
import time
from contextlib import suppress

from replate.engines import has_gpu_driver
from replate.errors import Cancelled, ReplateError
from replate.pipeline.backlog import NeedsModel
from replate.service import work
from replate.service.jobs import Assignment, Entry, JobQueue
from replate.service.logs import log, warn
from replate.service.policy import Policy
from replate.service.process import GRACE_SECONDS, Child, Died, Pool
from replate.v1 import replate_pb2 as pb

PUBLISH_GRACE_SECONDS = 600  # a result that has begun to replace an earlier one must be allowed to finish
HELPER = "helper"  # in place of a device


class Worker:
    def __init__(self, jobs: JobQueue, device: str, policy: Policy) -> None:
        self.is_helper = device == HELPER
        self._jobs = jobs
        self._device = device
        self._gpu = None if self.is_helper else int(device.partition(":")[2] or 0)
        self._policy = policy
        self._job_id: str | None = None
        self._child = None if self.is_helper else Child()  # a helper's waits for a job that is long enough
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def status(self) -> pb.WorkerStatus:
        return pb.WorkerStatus(device=self._device, pid=self._child.pid if self._child else 0, job_id=self._job_id)

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        holding: Entry | None = None  # the job whose files and frames the child still has
        try:
            while not self._jobs.stopping:
                if self._child:
                    self._child.revive()
                    if holding and holding.ending:
                        with suppress(ReplateError):
                            self._child.call(work.rest, self._gpu, should_stop=lambda: self._jobs.stopping)
                        holding = None
                if assignment := self._jobs.take(self.is_helper):
                    self._child, self._job_id = self._child or Child(), assignment.entry.status.id
                    self._perform(self._child, assignment)
                    self._job_id, holding = None, None if assignment.task == "publish" else assignment.entry
        finally:
            if self._child:
                self._child.close()

    def _perform(self, child: Child, assignment: Assignment) -> None:
        fields = {"job": self._job_id, "task": assignment.task, "pid": child.pid}
        # A link may have been changed while the job waited, so its paths are checked again at its start and its end.
        rechecks = assignment.is_first or assignment.task == "publish"
        allowed = self._policy.folders_for(assignment.entry.status) if rechecks else ()
        started = time.monotonic()
        log("task started", **fields)
        try:
            result = child.call(
                work.run_task,
                *(assignment.attempt.job, assignment.task, self._gpu, allowed, assignment.entry.status.ocio),
                should_stop=lambda: self._jobs.stopping or assignment.entry.should_stop,
                on_progress=lambda fraction: self._jobs.report(assignment, fraction),
                grace=PUBLISH_GRACE_SECONDS if assignment.task == "publish" else GRACE_SECONDS,
            )
        except ReplateError as error:
            level = warn if isinstance(error, Died) else log
            level(
                "task stopped" if isinstance(error, Cancelled | NeedsModel) else "task failed",
                **fields,
                error=str(error),
            )
            self._jobs.abandon(assignment, error)
        else:
            self._jobs.finish(assignment, result)
            log("task finished", **fields, seconds=round(time.monotonic() - started, 3))


def devices(workers: int | None, clerks: Pool) -> list[str]:
    """Each worker's device: one worker for each by default, and a single one where there is no GPU."""
    gpus = 0
    if has_gpu_driver():
        with clerks.child() as clerk:
            gpus = clerk.call(work.count_gpus)
    return [f"cuda:{index % gpus}" if gpus else "cpu" for index in range(workers or gpus or 1)]
