"""One job's way through its plan: which tasks are done, running, and ready to run."""

from collections import Counter

from replate import pipeline
from replate.errors import Cancelled, ReplateError
from replate.pipeline.backlog import Backlog, NeedsModel
from replate.service.process import Died
from replate.spec import Progress
from replate.v1 import replate_pb2 as pb

MAX_DEATHS = 3  # of workers, in one task


class Attempt:
    def __init__(self, job: pipeline.Job, finished_tasks: frozenset[str], lanes: int) -> None:
        self.job = job
        self.backlog = Backlog(job, finished_tasks, lanes)
        self.result: pb.Result | None = None
        self.error: str | None = None
        self._deaths: Counter[str] = Counter()
        # Work from before a restart counts as progress, but says nothing about the pace.
        left = list(self.backlog.pending.values())
        self._meter = pipeline.Meter(left)
        self._share_left = sum(task.seconds for task in left) / sum(task.seconds for task in self.backlog.tasks)

    def progress(self, task: str, fraction: float) -> Progress:
        progress = self._meter.update(task, fraction)
        return progress.model_copy(update={"fraction": 1 - (1 - progress.fraction) * self._share_left})

    def finish(self, task: str, result: pb.Result | None) -> None:
        self.backlog.finish(task)
        self.result = result

    def abandon(self, task: str, error: ReplateError) -> None:
        """The task stays pending. It fails the job unless it was stopped or handed back, or its worker died."""
        self.backlog.put_back(task, needs_model=isinstance(error, NeedsModel))
        if isinstance(error, Died):
            self._deaths[task] += 1
            if self._deaths[task] < MAX_DEATHS:
                return
            error = ReplateError(
                f"{error} {MAX_DEATHS} times in task {task}: if it ran out of memory, lower --work-size or --workers"
            )
        if not isinstance(error, Cancelled | NeedsModel):
            self.error = self.error or str(error)
