"""Run the tasks of a plan."""

import json
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial

from threadpoolctl import ThreadpoolController

from replate import engines
from replate.engines.protocol import Engine, EngineSettings, OnProgress
from replate.errors import ReplateError
from replate.files import write_text
from replate.pipeline.backlog import NeedsModel
from replate.pipeline.finishing import Finisher
from replate.pipeline.job import Job
from replate.pipeline.manifest import files_read
from replate.pipeline.plan import Task, plan
from replate.pipeline.publish import is_published, publish, roll_back
from replate.pipeline.record import copy_keys, is_recorded, record
from replate.pipeline.reuse import Reuse
from replate.pipeline.settle import check_again
from replate.pipeline.store import Store, entry_name
from replate.pipeline.work import Notes, Work


class Runner:
    """Keeps the last engine loaded, and the last job's files open, from one task to the next."""

    def __init__(self, gpu: int | None = 0) -> None:
        """With None it is a helper, which loads no engine."""
        _quieten_numpy()
        self._gpu = gpu
        self._engine: tuple[tuple[object, ...], Engine] | None = None
        self._current: _JobRun | None = None

    def run(self, job: Job, task_name: str, on_progress: OnProgress) -> None:
        if self._current is None or self._current.job != job:
            self.close()
            self._current = _JobRun(job, partial(self._load, job.engine))
        try:
            self._current.run(task_name, on_progress)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                place = error.filename or job.spec.output
                raise ReplateError(
                    f"{place}: {error.strerror or error}; check the disk and run the job again"
                ) from error
            raise
        if task_name == "publish":
            self.close()

    def close(self) -> None:
        if self._current:
            self._current.work.sources.close()
        self._current = None

    def _load(self, settings: EngineSettings) -> Engine:
        if self._gpu is None:
            raise NeedsModel
        wanted = (settings.name, settings.weights, settings.weights_digest, settings.device, settings.precision)
        if self._engine is None or self._engine[0] != wanted:
            self._engine = None  # free the old one's memory first
            self._engine = wanted, engines.load(settings, self._gpu)
        return self._engine[1]


@cache
def _quieten_numpy() -> None:
    """Its products here are small, and after each its BLAS threads would spin on the cores that lanes need."""
    ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1)


class _JobRun:
    def __init__(self, job: Job, load_engine: Callable[[], Engine]) -> None:
        self.job, self.tasks = job, {task.name: task for task in plan(job)}
        self.work = Work(job, load_engine)
        self.finisher = Finisher(self.work)
        self.reuse = Reuse(self.work, list(self.tasks.values()))

    def run(self, name: str, on_progress: OnProgress) -> None:
        if name not in self.tasks:
            raise ReplateError(f"the job has no task named {name}: write its farm template again")
        task, work, started = self.tasks[name], self.work, time.monotonic()
        work.on_progress, work.notes = on_progress, Notes()
        on_progress(0.0)
        if not is_published(self.job):
            getattr(self, f"_{task.stage}")(task)
        if task.stage != "publish" and self.job.scratch.is_dir():
            facts = {"stage": task.stage, "seconds": time.monotonic() - started, "code": entry_name()}
            write_text(self.job.notes_file(name), json.dumps(facts | asdict(work.notes)))

    def _inputs(self, _: Task) -> None:
        work = self.work
        check_again(self.job, work.sources)
        work.manifest.record(files_read(self.job, work.sources, list(self.tasks.values())), work.on_progress)
        copy_keys(work)
        work.notes.warnings += work.sources.warnings()

    def _decompose(self, task: Task) -> None:
        finisher, passes = self.finisher, task.passes
        if task.optional:
            guides = () if finisher.redrawing.may_crop else finisher.redrawing.guides
            passes = tuple(name for name in passes if name in (*guides, *finisher.passes))
        finisher.decomposition.ensure_window(task.number, passes, self.work.on_progress)

    def _key(self, task: Task) -> None:
        self.work.notes.warnings += self.finisher.keys.warnings(task.number)
        self.work.notes.bad_elsewhere += self.finisher.keys.bad_pixels(task.number)
        if self.job.engine.redraws or self.job.spec.passes:
            self.finisher.conflicts.changed(task.number)

    def _track(self, task: Task) -> None:
        self.finisher.tracks.ensure(task.number, task.frames[-1], self.work.on_progress)

    def _render(self, task: Task) -> None:
        if self.job.spec.kind == "render":
            self.finisher.rendering.ensure(task.number, self.work.on_progress)
            self.work.notes.bad_elsewhere += self.finisher.rendering.bad_pixels(task.number)
        else:
            self.work.notes.warnings += self.finisher.conflicts.guides()[1]
            self.finisher.redrawing.ensure(task.number, self.work.on_progress)

    def _finish(self, task: Task) -> None:
        self.reuse.finish(task.frames, self.finisher.finish)

    def _publish(self, _: Task) -> None:
        if not is_recorded(self.job):
            record(self.work, list(self.tasks.values()))
        publish(self.job)
        self.work.store.release()
        self.work.store.trim()


def still_done(job: Job, finished: Collection[str]) -> frozenset[str]:
    """The tasks that a resumed job keeps. Those that other code ran are run again, so that no shot mixes two."""
    if is_recorded(job):
        return frozenset(finished)
    stale = set()
    for name in finished:
        with suppress(OSError, ValueError):  # publishing reports a task whose notes are lost
            if json.loads(job.notes_file(name).read_bytes()).get("code") != entry_name():
                stale.add(name)
    return frozenset(finished) - stale


def discard(job: Job) -> None:
    """Remove all trace of a job that will not be finished. What it has stored stays, for the next one to use."""
    with suppress(OSError, ReplateError):  # the staging folder stays while it holds an earlier result's files
        roll_back(job)
        shutil.rmtree(job.staging, ignore_errors=True)
    store = Store(job.cache, holder=job.id)
    store.release()
    store.trim()
