"""Which task of a job may start next.

A job's lanes run side by side. One has the model and takes any task; helpers track and finish frames beside it.
"""

import math
from collections.abc import Collection

import cv2

from replate.errors import ReplateError
from replate.pipeline.job import Job
from replate.pipeline.plan import plan

HELPED_STAGES = ("track", "finish")
MOST_LANES = 4  # each already spreads its filters and its compression over several cores
MOST_PIXELS_IN_HAND = 7_000_000  # over all lanes: three at 1080p, and one at 4K
WORTH_HELP_SECONDS = 3


class NeedsModel(ReplateError):
    """A helper met a value that is not stored, and only the model can make it."""


def machine_lanes() -> int:
    """OpenCV counts the cores that this process may use, within its affinity and its container."""
    return min(cv2.getNumThreads(), MOST_LANES)


class Backlog:
    def __init__(self, job: Job, done: Collection[str] = (), lanes: int = 1) -> None:
        self.tasks = plan(job)
        fewest = 2 if job.engine.device == "cuda" and job.engine.redraws else 1  # so that the GPU never waits for files
        fitting = max(MOST_PIXELS_IN_HAND // math.prod(job.size), fewest)
        self.lanes = min(lanes, fitting) if sum(task.seconds for task in self.tasks) >= WORTH_HELP_SECONDS else 1
        self.running: set[str] = set()
        self._done = set(done)
        self._for_helpers = {task.name for task in self.tasks if task.stage in HELPED_STAGES}
        # With help, the model's tasks go first, and then the tracks, which wait for each other.
        urgent = sorted(self.tasks, key=lambda task: (task.stage == "finish", task.stage == "track"))
        self.pending = {task.name: task for task in (urgent if self.lanes > 1 else self.tasks) if task.name not in done}

    def start_next(self, as_helper: bool = False) -> str | None:
        if as_helper and not 0 < len(self.running) < self.lanes:
            return None
        for name, task in self.pending.items():
            is_free = name not in self.running and (not as_helper or name in self._for_helpers)
            if is_free and self._done.issuperset(task.needs):
                self.running.add(name)
                return name
        return None

    def finish(self, name: str) -> None:
        self.running.remove(name)
        self._done.add(name)
        del self.pending[name]

    def put_back(self, name: str, needs_model: bool) -> None:
        self.running.remove(name)
        if needs_model:
            self._for_helpers.discard(name)
