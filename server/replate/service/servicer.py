"""The calls of proto/replate/v1/replate.proto."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from grpc import ServicerContext

from replate import __version__
from replate.errors import ReplateError, UsageError
from replate.media.box import MAX_PIXELS, MAX_SIDE
from replate.service import work
from replate.service.database import UNFINISHED, Database
from replate.service.intake import Intake
from replate.service.jobs import JobQueue
from replate.service.process import Pool
from replate.service.settings import MAX_WATCHERS, Settings
from replate.service.transfers import Transfers
from replate.service.workers import Worker
from replate.spec import MAX_FRAMES
from replate.v1 import API_VERSION, MAX_MESSAGE_BYTES
from replate.v1 import replate_pb2 as pb
from replate.v1.convert import to_message
from replate.v1.refusals import NotFound, OverLimit
from replate.v1.replate_pb2_grpc import ReplateServicer

PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000


@dataclass
class Servicer(ReplateServicer):
    settings: Settings
    database: Database
    jobs: JobQueue
    intake: Intake
    transfers: Transfers
    clerks: Pool
    workers: Sequence[Worker]
    _watchers: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(MAX_WATCHERS))

    def GetCapabilities(self, request: pb.GetCapabilitiesRequest, context: ServicerContext) -> pb.Capabilities:
        with self.clerks.child() as clerk:
            engine, colour_config = clerk.call(work.defaults, self.settings.colour_configs[0])
        return pb.Capabilities(
            version=__version__,
            min_api_version=API_VERSION,
            max_api_version=API_VERSION,
            engines=["lite", "vrgbx"],
            automatic_engine=engine,
            colour_config=colour_config,
            workers=[worker.status() for worker in self.workers if not worker.is_helper],
            allowed_folders=map(str, self.settings.allowed),
            limits=pb.Limits(
                frame_side=MAX_SIDE,
                frame_pixels=MAX_PIXELS,
                frames=MAX_FRAMES,
                upload_bytes=self.settings.upload_bytes,
                queue_length=self.settings.queue_length,
                watchers=MAX_WATCHERS,
                message_bytes=MAX_MESSAGE_BYTES,
            ),
            unfinished_jobs=len(self.jobs),
        )

    def EstimateJob(self, request: pb.EstimateJobRequest, context: ServicerContext) -> pb.Estimate:
        return to_message(self.intake.estimate(request, lambda: not context.is_active()), pb.Estimate)

    def SubmitJob(self, request: pb.SubmitJobRequest, context: ServicerContext) -> pb.JobStatus:
        return self._for_client(self.intake.submit(request, lambda: not context.is_active()))

    def WatchJob(self, request: pb.WatchJobRequest, context: ServicerContext) -> Iterator[pb.JobStatus]:
        # Each stream holds a thread, and some threads must stay free for calls such as CancelJob.
        if not self._watchers.acquire(blocking=False):
            raise OverLimit(f"the server already has {MAX_WATCHERS} watchers: watch fewer jobs at once")
        try:
            yield from map(self._for_client, self.jobs.watch(request.id, context.is_active))
        finally:
            self._watchers.release()

    def GetJob(self, request: pb.GetJobRequest, context: ServicerContext) -> pb.JobStatus:
        job_id = self.database.id_of_request(request.request_id) if request.request_id else request.id
        if job_id is None:
            raise NotFound(f"the server has no job with the request id {request.request_id!r}: submit it")
        return self._for_client(self.jobs.status(job_id))

    def ListJobs(self, request: pb.ListJobsRequest, context: ServicerContext) -> pb.ListJobsResponse:
        size = min(request.page_size if request.page_size > 0 else PAGE_SIZE, MAX_PAGE_SIZE)
        page = self.jobs.page(request.states or pb.State.values(), request.page_token or 2**63 - 1, size)
        for status in page.jobs:
            status.ClearField("result")
            self._for_client(status)
        return page

    def CancelJob(self, request: pb.CancelJobRequest, context: ServicerContext) -> pb.JobStatus:
        return self._for_client(self.jobs.cancel(request.id))

    def RetryJob(self, request: pb.RetryJobRequest, context: ServicerContext) -> pb.JobStatus:
        status = self.jobs.status(request.id)
        return self.intake.retry(status, self.database.transfer(status.id), lambda: not context.is_active())

    def PrepareUpload(self, request: pb.PrepareUploadRequest, context: ServicerContext) -> pb.PrepareUploadResponse:
        return self.transfers.prepare(request.files)

    def UploadFile(self, parts: Iterator[pb.UploadFileRequest], context: ServicerContext) -> pb.UploadFileResponse:
        first = next(parts, None)
        if first is None:
            raise UsageError("an upload needs at least one message")
        self.transfers.receive(first.upload_id, first.name, (part.data for part in itertools.chain([first], parts)))
        return pb.UploadFileResponse()

    def DownloadResult(
        self, request: pb.DownloadResultRequest, context: ServicerContext
    ) -> Iterator[pb.DownloadResultResponse]:
        status = self.jobs.status(request.id)
        if not status.transfer or status.state != pb.STATE_SUCCEEDED:
            raise ReplateError(f"job {status.id} has nothing to download: only a transfer that has succeeded has")
        yield from self.transfers.download(status.id)

    def _for_client(self, status: pb.JobStatus) -> pb.JobStatus:
        if status.transfer and status.state not in UNFINISHED:
            self.transfers.restore_paths(status, self.database.transfer(status.id) or pb.Transfer())
        return status
