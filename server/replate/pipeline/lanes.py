"""Run a whole job in this process, with a thread for each helper."""

import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from replate.errors import Cancelled
from replate.pipeline.backlog import Backlog, NeedsModel, machine_lanes
from replate.pipeline.job import Job
from replate.pipeline.meter import Meter
from replate.pipeline.results import read_result
from replate.pipeline.runner import Runner, discard
from replate.spec import Progress, Result


def run(job: Job, on_progress: Callable[[Progress], None] = lambda progress: None) -> Result:
    """`on_progress` is called from one thread at a time, not always this one, and may raise to stop the job."""
    try:
        _Lanes(job, on_progress).run()
    except BaseException:
        discard(job)
        raise
    return read_result(Path(job.spec.output))


class _Lanes:
    def __init__(self, job: Job, on_progress: Callable[[Progress], None]) -> None:
        self._job, self._on_progress = job, on_progress
        self._backlog = Backlog(job, lanes=machine_lanes())
        self._meter = Meter(self._backlog.tasks)
        self._changed = threading.Condition()
        self._error: BaseException | None = None

    def run(self) -> None:
        helpers = [threading.Thread(target=self._work, args=(True,)) for _ in range(self._backlog.lanes - 1)]
        for helper in helpers:
            helper.start()
        self._work(as_helper=False)
        for helper in helpers:
            helper.join()
        if self._error:
            raise self._error

    def _work(self, as_helper: bool) -> None:
        try:
            with closing(Runner(None if as_helper else 0)) as runner:
                while name := self._take(as_helper):
                    self._perform(runner, name)
        except BaseException as error:
            with self._changed:
                self._error = self._error or error
                self._changed.notify_all()

    def _take(self, as_helper: bool) -> str | None:
        with self._changed:
            while self._backlog.pending and not self._error:
                if name := self._backlog.start_next(as_helper):
                    self._changed.notify_all()  # a helper joins only a job that is running
                    return name
                self._changed.wait()
        return None

    def _perform(self, runner: Runner, name: str) -> None:
        try:
            runner.run(self._job, name, partial(self._report, name))
            self._report(name, 1.0)
            conclude = partial(self._backlog.finish, name)
        except NeedsModel:
            conclude = partial(self._backlog.put_back, name, needs_model=True)
        with self._changed:
            conclude()
            self._changed.notify_all()

    def _report(self, name: str, fraction: float) -> None:
        with self._changed:
            if self._error:
                raise Cancelled
            self._on_progress(self._meter.update(name, fraction))
