"""From a request to a job in the queue, or to the reason why not."""

import os
import secrets
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from replate.errors import ReplateError, UsageError
from replate.pipeline.results import RECORD, read_result
from replate.service import work
from replate.service.jobs import JobQueue
from replate.service.policy import Policy
from replate.service.process import Died, Pool
from replate.service.settings import MAX_REQUEST_ID
from replate.service.transfers import Transfers
from replate.spec import Estimate, JobSpec
from replate.v1 import replate_pb2 as pb
from replate.v1.convert import enum_name, relocated, to_spec
from replate.v1.refusals import Conflict, Incompatible

T = TypeVar("T")
Request = pb.SubmitJobRequest | pb.EstimateJobRequest
IsAbandoned = Callable[[], bool]


class Intake:
    def __init__(self, jobs: JobQueue, clerks: Pool, transfers: Transfers, policy: Policy) -> None:
        self._jobs = jobs
        self._clerks = clerks
        self._transfers = transfers
        self._policy = policy
        self._lock = threading.Lock()

    def estimate(self, request: pb.EstimateJobRequest, is_abandoned: IsAbandoned) -> Estimate:
        status = pb.JobStatus(id=_new_id(), spec=request.spec, ocio=self._ocio(request))
        return self._examine(work.estimate, status, _transfer(request), is_abandoned)

    def submit(self, request: pb.SubmitJobRequest, is_abandoned: IsAbandoned) -> pb.JobStatus:
        if len(request.request_id) > MAX_REQUEST_ID:
            raise UsageError(f"a request id has at most {MAX_REQUEST_ID} characters")
        enum_name(pb.Priority.DESCRIPTOR, request.priority)
        if earlier := self._jobs.find_request(request.request_id, request.spec):
            _check_result_remains(earlier)
            return earlier
        status = pb.JobStatus(
            id=_new_id(),
            request_id=request.request_id or None,
            spec=request.spec,
            priority=request.priority or pb.PRIORITY_NORMAL,
            ocio=self._ocio(request),
        )
        try:
            return self._queue(status, _transfer(request), is_abandoned)
        except ReplateError:
            # The same request may have been sent twice at once, and the other one queued meanwhile.
            if earlier := self._jobs.find_request(request.request_id, request.spec):
                return earlier
            raise

    def retry(self, ended: pb.JobStatus, transfer: pb.Transfer | None, is_abandoned: IsAbandoned) -> pb.JobStatus:
        if ended.state not in (pb.STATE_FAILED, pb.STATE_CANCELLED):
            state = enum_name(pb.State.DESCRIPTOR, ended.state)
            raise ReplateError(f"job {ended.id} is in the state {state}: only a failed or cancelled job can be retried")
        status = pb.JobStatus(
            id=ended.id, request_id=ended.request_id or None, spec=ended.spec, priority=ended.priority, ocio=ended.ocio
        )
        return self._queue(status, transfer, is_abandoned)

    def _queue(self, status: pb.JobStatus, transfer: pb.Transfer | None, is_abandoned: IsAbandoned) -> pb.JobStatus:
        self._jobs.check_room()
        job = self._examine(work.settle, status, transfer, is_abandoned)
        if transfer and transfer.HasField("free_bytes") and job.output_bytes > transfer.free_bytes:
            raise ReplateError(
                f"{status.spec.output} needs about {job.output_bytes:,} bytes and its disk has "
                f"{transfer.free_bytes:,} free: make room, or choose another output"
            )
        status.state, status.progress.stage = pb.STATE_QUEUED, "queued"
        status.engine, status.licence = job.engine.name, job.engine.licence
        status.submitted.GetCurrentTime()
        with self._lock:
            earlier = self._jobs.find_request(status.request_id, status.spec)
            if earlier and earlier.id != status.id:
                return earlier
            self._jobs.add(status, job, os.path.realpath(job.spec.output), transfer)
        return status

    def _examine(
        self,
        function: Callable[[JobSpec, Sequence[Path], str], T],
        status: pb.JobStatus,
        transfer: pb.Transfer | None,
        is_abandoned: IsAbandoned,
    ) -> T:
        message, status.transfer = status.spec, transfer is not None
        _refuse_unknown_fields(message)
        if transfer and message.output:
            message = self._transfers.on_server(message, transfer, status.id)
        spec = to_spec(relocated(message, _absolute_only))
        try:
            with self._clerks.child() as clerk:
                return clerk.call(
                    function, spec, self._policy.folders_for(status), status.ocio, should_stop=is_abandoned
                )
        except Died as error:
            raise ReplateError(f"{error} while opening the job's files: check them for damage") from None
        except ReplateError as error:
            raise type(error)(self._transfers.in_client_terms(str(error), transfer or pb.Transfer())) from None

    def _ocio(self, request: Request) -> str:
        return self._policy.colour_config_for(request.colour_config if request.HasField("colour_config") else None)


def _check_result_remains(job: pb.JobStatus) -> None:
    """Or a script that is run again would be told that pictures exist which someone has since deleted."""
    if job.state != pb.STATE_SUCCEEDED or job.transfer:
        return
    output = Path(job.spec.output)
    if not (output / RECORD).exists() or read_result(output).id != job.result.id:
        raise Conflict(
            f"request id {job.request_id!r} belongs to job {job.id}, whose result is no longer in {output}: "
            "use a new request id to make it again"
        )


def _transfer(request: Request) -> pb.Transfer | None:
    return request.transfer if request.HasField("transfer") else None


def _new_id() -> str:
    return secrets.token_hex(6)


def _absolute_only(path: str) -> str:
    if not Path(path).is_absolute():
        raise UsageError(f"{path!r} is not an absolute path on the server: give one, or send the files with a transfer")
    return path


def _refuse_unknown_fields(message: pb.JobSpec) -> None:
    known = pb.JobSpec()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    if known.ByteSize() != message.ByteSize():
        raise Incompatible("the job has a setting that this server does not know: upgrade the server")
