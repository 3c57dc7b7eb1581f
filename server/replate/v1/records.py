"""What a server reports, as plain Python records. proto/replate/v1/replate.proto explains each field."""

from datetime import datetime
from typing import Literal

from replate.spec import JobSpec, Progress, Record, Result

Priority = Literal["batch", "normal", "preview"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobStatus(Record):
    id: str
    request_id: str | None = None
    spec: JobSpec
    priority: Priority
    state: State
    cancelling: bool
    progress: Progress
    engine: str
    licence: str
    ocio: str
    transfer: bool
    submitted: datetime
    finished: datetime | None = None
    error: str | None = None
    result: Result | None = None


class WorkerStatus(Record):
    device: str
    pid: int
    job_id: str | None = None


class Limits(Record):
    frame_side: int
    frame_pixels: int
    frames: int
    upload_bytes: int
    queue_length: int
    watchers: int
    message_bytes: int


class Capabilities(Record):
    version: str
    min_api_version: int
    max_api_version: int
    engines: list[str]
    automatic_engine: str
    colour_config: str
    workers: list[WorkerStatus]
    allowed_folders: list[str]
    limits: Limits
    unfinished_jobs: int
