"""One job's way through its plan: which tasks are done, running, and ready to run."""

from collections import Counter

from replate import pipeline
from replate.errors import Cancelled, ReplateError
from replate.service.process import Died
from replate.spec import Progress
from replate.v1 import replate_pb2 as pb

MAX_DEATHS = 3  # of workers, in one task


class Attempt:
    def __init__(self, job: pipeline.Job, finished_tasks: frozenset[str]) -> None:
        tasks = pipeline.plan(job)
        self.job = job
        self.running: set[str] = set()
        self.result: pb.Result | None = None
        self.error: str | None = None
        self._done = set(finished_tasks)
        self._pending = {task.name: task for task in tasks if task.name not in self._done}
        self._deaths: Counter[str] = Counter()
        # Work from before a restart counts as progress, but says nothing about the pace.
        self._meter = pipeline.Meter(list(self._pending.values()))
        self._share_left = sum(task.seconds for task in self._pending.values()) / sum(task.seconds for task in tasks)

    def start_next(self) -> str | None:
        for name, task in self._pending.items():
            if name not in self.running and self._done.issuperset(task.needs):
                self.running.add(name)
                return name
        return None

    def progress(self, task: str, fraction: float) -> Progress:
        progress = self._meter.update(task, fraction)
        return progress.model_copy(update={"fraction": 1 - (1 - progress.fraction) * self._share_left})

    def finish(self, task: str, result: pb.Result | None) -> None:
        self.running.remove(task)
        self._done.add(task)
        del self._pending[task]
        self.result = result

    def abandon(self, task: str, error: ReplateError) -> None:
        """The task stays pending. It fails the job unless it was stopped, or its worker may have died by chance."""
        self.running.remove(task)
        if isinstance(error, Died):
            self._deaths[task] += 1
            if self._deaths[task] < MAX_DEATHS:
                return
            error = ReplateError(
                f"{error} {MAX_DEATHS} times in task {task}: if it ran out of memory, lower --work-size or --workers"
            )
        if not isinstance(error, Cancelled):
            self.error = self.error or str(error)
