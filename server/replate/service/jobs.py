"""The queue as it runs: callers add, watch and cancel jobs, and workers take their tasks."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from replate import __version__, pipeline
from replate.errors import ReplateError
from replate.service.attempt import Attempt
from replate.service.database import UNFINISHED, Database, DatabaseError
from replate.service.logs import log, warn
from replate.service.process import one_line
from replate.v1 import replate_pb2 as pb
from replate.v1.convert import enum_name, to_message
from replate.v1.refusals import Conflict, NotFound, OverLimit, Unavailable

IDLE_SECONDS = 1.0


@dataclass
class Entry:
    """An unfinished job."""

    status: pb.JobStatus
    destination: str
    changed: threading.Condition
    attempt: Attempt | None = None  # made when a worker first gets to the job
    ending: bool = False

    @property
    def should_stop(self) -> bool:
        return self.status.cancelling or self.status.HasField("error") or bool(self.attempt and self.attempt.error)


@dataclass(frozen=True)
class Assignment:
    entry: Entry
    attempt: Attempt
    task: str
    is_first: bool


class JobQueue:
    def __init__(self, database: Database, capacity: int, lanes: int) -> None:
        self.stopping = False
        self._database = database
        self._capacity = capacity
        self._lanes = lanes
        self._lock = threading.RLock()
        self._work = threading.Condition(self._lock)
        self._entries: dict[str, Entry] = {}  # oldest first
        self._unsaved: dict[str, pb.JobStatus] = {}  # finished while the database's disk was full
        for status, destination in database.unfinished():
            status.state = pb.STATE_QUEUED
            self._end_if_over(self._enter(status, destination))

    def __len__(self) -> int:
        return len(self._entries)

    def unfinished_ids(self) -> list[str]:
        with self._lock:
            return list(self._entries)

    def check_room(self) -> None:
        if self.stopping:
            raise Unavailable("the server is stopping")
        if len(self) >= self._capacity:
            raise OverLimit(f"the queue is full, at {self._capacity} unfinished jobs: wait, or cancel some")

    def find_request(self, request_id: str, spec: pb.JobSpec) -> pb.JobStatus | None:
        with self._lock:
            job_id = self._database.id_of_request(request_id)
            status = self.status(job_id) if job_id else None
        if status and status.spec != spec:
            raise Conflict(f"request id {request_id!r} belongs to job {job_id}, which differs: use a new request id")
        return status

    def add(self, status: pb.JobStatus, job: pipeline.Job, destination: str, transfer: pb.Transfer | None) -> None:
        with self._lock:
            self.check_room()
            for other in self._entries.values():
                if other.destination == destination or other.status.id == status.id:
                    raise Conflict(f"job {other.status.id} is already making {status.spec.output}: wait, or cancel it")
            self._database.put(status, job.model_dump_json(), destination, transfer)
            self._unsaved.pop(status.id, None)
            self._enter(_copy(status), destination)
            self._work.notify_all()
        log("job queued", job=status.id, output=status.spec.output, engine=status.engine)

    def status(self, job_id: str) -> pb.JobStatus:
        with self._lock:
            status = self._in_memory(job_id) or self._database.status(job_id)
        if not status:
            raise NotFound(f"the server has no job {job_id!r}: `replate jobs` lists those that it has")
        return status

    def page(self, states: Sequence[int], before: int, size: int) -> pb.ListJobsResponse:
        # The database does not tell queued from running, so ask for both and let the live state decide.
        stored = {*states, *UNFINISHED}
        with self._lock:
            rows = self._database.page(sorted(stored), before, size)
            jobs = [self._in_memory(status.id) or status for _, status in rows]
        return pb.ListJobsResponse(
            jobs=[job for job in jobs if job.state in states], next_page_token=rows[-1][0] if len(rows) == size else 0
        )

    def watch(self, job_id: str, is_wanted: Callable[[], bool]) -> Iterator[pb.JobStatus]:
        sent = None
        while is_wanted() and (sent is None or sent.state in UNFINISHED):
            with self._lock:
                if self.stopping:
                    raise Unavailable("the server is stopping")
                entry = self._entries.get(job_id)
                if entry and entry.status == sent:
                    entry.changed.wait(IDLE_SECONDS)
                    continue
                sent = self.status(job_id)
            yield sent

    def cancel(self, job_id: str) -> pb.JobStatus:
        with self._lock:
            if entry := self._entries.get(job_id):
                entry.status.cancelling = True
                self._save(entry.status)
                entry.changed.notify_all()
        if entry:
            self._end_if_over(entry)
        return self.status(job_id)

    def stop(self) -> None:
        with self._lock:
            self.stopping = True
            self._work.notify_all()
            for entry in self._entries.values():
                entry.changed.notify_all()

    def take(self, as_helper: bool) -> Assignment | None:
        """The most urgent task that is ready, or None after a short wait for one."""
        with self._lock:
            waiting = [] if self.stopping else sorted(self._entries.values(), key=lambda entry: -entry.status.priority)
            for entry in waiting:
                if not entry.should_stop and not entry.ending:
                    if assignment := self._assign(entry, as_helper):
                        return assignment
                    if entry.should_stop:
                        break
            else:
                self._work.wait(IDLE_SECONDS)
                return None
        self._end_if_over(entry)
        return None

    def report(self, work: Assignment, fraction: float) -> None:
        with self._lock:
            work.entry.status.progress.CopyFrom(to_message(work.attempt.progress(work.task, fraction), pb.Progress))
            work.entry.changed.notify_all()

    def finish(self, work: Assignment, result: pb.Result | None) -> None:
        with self._lock:
            if not result:  # the last task is recorded with the job's end, or else run again
                with suppress(DatabaseError):  # at worst, the task is repeated after a restart
                    self._database.finish_task(work.entry.status.id, work.task)
            work.attempt.finish(work.task, result)
            self.report(work, 1.0)
            self._work.notify_all()
        self._end_if_over(work.entry)

    def abandon(self, work: Assignment, error: ReplateError) -> None:
        with self._lock:
            work.attempt.abandon(work.task, error)
            self._work.notify_all()
        self._end_if_over(work.entry)

    def save_backlog(self) -> None:
        with self._lock:
            for status in list(self._unsaved.values()):
                self._save(status)

    def _enter(self, status: pb.JobStatus, destination: str) -> Entry:
        entry = self._entries[status.id] = Entry(status, destination, threading.Condition(self._lock))
        return entry

    def _in_memory(self, job_id: str) -> pb.JobStatus | None:
        status = self._entries[job_id].status if job_id in self._entries else self._unsaved.get(job_id)
        return status and _copy(status)

    def _assign(self, entry: Entry, as_helper: bool) -> Assignment | None:
        if as_helper and not entry.attempt:
            return None
        is_first = entry.attempt is None
        try:
            attempt = entry.attempt = entry.attempt or self._resume(entry.status.id)
        except Exception as error:
            entry.status.error = one_line(error)
            return None
        task = attempt.backlog.start_next(as_helper)
        if not task:
            return None
        entry.status.state = pb.STATE_RUNNING
        work = Assignment(entry, attempt, task, is_first)
        self.report(work, 0.0)
        self._work.notify_all()  # a helper joins only a job that is running
        return work

    def _resume(self, job_id: str) -> Attempt:
        settled = self._database.settled(job_id)
        if settled.version != __version__:
            raise ReplateError(f"replate {settled.version} queued this job, and {__version__} now runs: retry it")
        job = pipeline.Job.model_validate_json(settled.job)
        return Attempt(job, pipeline.still_done(job, settled.finished_tasks), self._lanes)

    def _end_if_over(self, entry: Entry) -> None:
        with self._lock:
            result = entry.attempt and entry.attempt.result
            if entry.ending or (entry.attempt and entry.attempt.backlog.running) or not (result or entry.should_stop):
                return
            entry.ending = True
        if not result:
            self._discard(entry.status.id)  # slow, so outside the lock
        with self._lock:
            _conclude(entry)
            del self._entries[entry.status.id]
            self._save(entry.status)
            entry.changed.notify_all()
        log(f"job {entry.status.progress.stage}", job=entry.status.id, error=entry.status.error or None)

    def _discard(self, job_id: str) -> None:
        try:
            pipeline.discard(pipeline.Job.model_validate_json(self._database.settled(job_id).job))
        except Exception as error:
            warn("partial output not removed", job=job_id, error=one_line(error))

    def _save(self, status: pb.JobStatus) -> None:
        try:
            self._database.update(status)
            self._unsaved.pop(status.id, None)
        except DatabaseError as error:
            self._unsaved[status.id] = status
            warn("job not saved", job=status.id, error=str(error))


def _conclude(entry: Entry) -> None:
    status, attempt = entry.status, entry.attempt
    if attempt and attempt.result:
        status.state = pb.STATE_SUCCEEDED
        status.result.CopyFrom(attempt.result)
    elif status.cancelling:
        status.state = pb.STATE_CANCELLED
    else:
        status.state = pb.STATE_FAILED
        status.error = (attempt and attempt.error) or status.error
    fraction = 1.0 if status.state == pb.STATE_SUCCEEDED else status.progress.fraction
    status.progress.CopyFrom(pb.Progress(stage=enum_name(pb.State.DESCRIPTOR, status.state), fraction=fraction))
    status.cancelling = False
    status.finished.GetCurrentTime()


def _copy(status: pb.JobStatus) -> pb.JobStatus:
    return pb.JobStatus.FromString(status.SerializeToString())
