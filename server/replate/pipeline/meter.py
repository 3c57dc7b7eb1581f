import time
from collections.abc import Sequence

from replate.pipeline.plan import Task
from replate.spec import Progress


class Meter:
    """Turns the progress of tasks into that of their job. Time left is the estimate, corrected by the pace so far."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = {task.name: task for task in tasks}
        self._fractions = dict.fromkeys(self._tasks, 0.0)
        self._total = sum(task.seconds for task in tasks)
        self._done = 0.0
        self._under_way: dict[str, Task] = {}
        self._started = time.monotonic()

    def update(self, task_name: str, fraction: float) -> Progress:
        task = self._tasks[task_name]
        gained = max(min(fraction, 1.0) - self._fractions[task_name], 0.0)
        self._fractions[task_name] += gained
        self._done += gained * task.seconds
        self._under_way[task_name] = task
        stage = next(iter(self._under_way.values())).stage  # the oldest task's, so that lanes do not make it flicker
        if fraction >= 1:
            del self._under_way[task_name]
        # Trust the estimate at first, since starting up says little about the pace.
        prior = 0.05 * self._total
        pace = (time.monotonic() - self._started + prior) / (self._done + prior)
        left = max(self._total - self._done, 0.0)
        return Progress(stage=stage, fraction=round(1 - left / self._total, 6), seconds_left=left * pace)
