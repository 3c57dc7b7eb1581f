"""A job on a server."""

import asyncio
import time
from collections.abc import Generator, Iterator
from typing import Any, Self

from replate.client.connection import Connection
from replate.client.transfer import download
from replate.errors import Cancelled, ReplateError
from replate.spec import Progress, Result
from replate.v1 import replate_pb2 as pb
from replate.v1.convert import to_record
from replate.v1.records import JobStatus
from replate.v1.refusals import Unavailable

SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 5.0  # seconds between two looks at a job


class RemoteJob:
    """A handle only: the job runs on whether or not anything holds it."""

    def __init__(self, connection: Connection, job_id: str, reconnect_seconds: float) -> None:
        self.id = job_id
        self._connection = connection
        self._reconnect_seconds = reconnect_seconds

    def __repr__(self) -> str:
        return f"RemoteJob({self.id!r})"

    def status(self) -> JobStatus:
        return to_record(self._connection.call("GetJob", pb.GetJobRequest(id=self.id)), JobStatus)

    def statuses(self) -> Iterator[JobStatus]:
        """The status now and at each change, until the job ends. Rides out a restart of the server."""
        deadline = None
        while True:
            try:
                for message in self._connection.stream("WatchJob", pb.WatchJobRequest(id=self.id)):
                    deadline = None
                    yield to_record(message, JobStatus)
                return
            except Unavailable:
                deadline = self._keep_patience(deadline)
                time.sleep(0.25)

    def watch(self) -> Iterator[Progress]:
        """Progress until the job ends, however it ends: `wait` gives the outcome."""
        return (status.progress for status in self.statuses())

    def wait(self, timeout: float | None = None) -> Result:
        """The result, downloaded first if the job was a transfer. Raises the job's error, or Cancelled.

        After `timeout` seconds it raises TimeoutError, and the job carries on.
        """
        if timeout is not None:
            deadline = time.monotonic() + timeout
            for pause in self._pauses():
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"job {self.id} has not ended after {timeout:g} s, and carries on")
                time.sleep(min(pause, left))
        for status in self.statuses():
            if status.result:
                return download(self._connection, self.id, status.result) if status.transfer else status.result
        if status.state == "cancelled":
            raise Cancelled(f"job {self.id} was cancelled")
        raise ReplateError(status.error)

    def __await__(self) -> Generator[Any, None, Result]:
        return self._wait_async().__await__()

    def cancel(self) -> None:
        """Ask the job to stop at its next frame or step. Returns at once."""
        self._connection.call("CancelJob", pb.CancelJobRequest(id=self.id))

    def retry(self) -> Self:
        """Queue a failed or cancelled job again, reading its inputs as they are now."""
        self._connection.call("RetryJob", pb.RetryJobRequest(id=self.id))
        return self

    async def _wait_async(self) -> Result:
        """Polls, since a watch would hold a thread here and on the server, even once the await is cancelled."""
        pauses = self._pauses()
        while pause := await asyncio.to_thread(next, pauses, 0.0):
            await asyncio.sleep(pause)
        return await asyncio.to_thread(self.wait)

    def _pauses(self) -> Iterator[float]:
        """Looks at the job at each step, and says how long to pause, until the job has ended."""
        started, deadline = time.monotonic(), None
        while True:
            try:
                if self.status().finished:
                    return
                deadline = None
            except Unavailable:
                deadline = self._keep_patience(deadline)
            yield min(SHORTEST_PAUSE + (time.monotonic() - started) / 20, LONGEST_PAUSE)

    def _keep_patience(self, deadline: float | None) -> float:
        """When to give up on a server that has gone. Raises once that time has come."""
        deadline = deadline or time.monotonic() + self._reconnect_seconds
        if time.monotonic() >= deadline:
            raise Unavailable(
                f"lost the server at {self._connection.address}: job {self.id} resumes when it is started "
                f"again, and `replate jobs watch {self.id}` follows it"
            ) from None
        return deadline
