"""One process for each device, fed with the queue's tasks by a thread of the server."""

import shutil
import threading
import time

from replate.errors import Cancelled, ReplateError
from replate.service import work
from replate.service.jobs import Assignment, JobQueue
from replate.service.logs import log, warn
from replate.service.policy import Policy
from replate.service.process import GRACE_SECONDS, Child, Died, Pool
from replate.v1 import replate_pb2 as pb

PUBLISH_GRACE_SECONDS = 600  # a result that has begun to replace an earlier one must be allowed to finish


class Worker:
    def __init__(self, jobs: JobQueue, gpu: int | None, policy: Policy) -> None:
        self._jobs = jobs
        self._gpu = gpu
        self._policy = policy
        self._job_id: str | None = None
        self._child = Child()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def status(self) -> pb.WorkerStatus:
        device = "cpu" if self._gpu is None else f"cuda:{self._gpu}"
        return pb.WorkerStatus(device=device, pid=self._child.pid, job_id=self._job_id)

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._jobs.stopping:
                self._child.revive()
                if assignment := self._jobs.take():
                    self._job_id = assignment.entry.status.id
                    self._perform(assignment)
                    self._job_id = None
        finally:
            self._child.close()

    def _perform(self, assignment: Assignment) -> None:
        fields = {"job": self._job_id, "task": assignment.task, "pid": self._child.pid}
        # A link may have been changed while the job waited, so its paths are checked again at its start and its end.
        rechecks = assignment.is_first or assignment.task == "publish"
        allowed = self._policy.folders_for(assignment.entry.status) if rechecks else ()
        started = time.monotonic()
        log("task started", **fields)
        try:
            result = self._child.call(
                work.run_task,
                *(assignment.attempt.job, assignment.task, self._gpu or 0, allowed, assignment.entry.status.ocio),
                should_stop=lambda: self._jobs.stopping or assignment.entry.should_stop,
                on_progress=lambda fraction: self._jobs.report(assignment, fraction),
                grace=PUBLISH_GRACE_SECONDS if assignment.task == "publish" else GRACE_SECONDS,
            )
        except ReplateError as error:
            level = warn if isinstance(error, Died) else log
            level("task stopped" if isinstance(error, Cancelled) else "task failed", **fields, error=str(error))
            self._jobs.abandon(assignment, error)
        else:
            self._jobs.finish(assignment, result)
            log("task finished", **fields, seconds=round(time.monotonic() - started, 3))


def devices(workers: int | None, clerks: Pool) -> list[int | None]:
    """Each worker's GPU: one worker for each by default, and a single one where there is no GPU."""
    gpus = 0
    if shutil.which("nvidia-smi"):  # spares every other machine the import of torch
        with clerks.child() as clerk:
            gpus = clerk.call(work.count_gpus)
    return [index % gpus if gpus else None for index in range(workers or gpus or 1)]
