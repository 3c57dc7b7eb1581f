"""Move a job's files to and from a server that shares no disk with this machine.

Only a transfer needs `media` and `pipeline`, so they are imported where they are used.
"""

import itertools
import shutil
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from replate.client.connection import Connection
from replate.errors import ReplateError
from replate.files import write_text
from replate.spec import JobSpec, Result
from replate.v1 import replate_pb2 as pb
from replate.v1.chunks import describe, files_under, read_chunks, write_chunks

if TYPE_CHECKING:
    from replate.pipeline import Job

STREAMS = 4


def upload(connection: Connection, spec: JobSpec) -> pb.Transfer:
    """Send whatever the server lacks of the job's inputs."""
    from replate.media import files_of
    from replate.pipeline.publish import check_destination
    from replate.pipeline.results import own_files, read_result

    inputs = {source: files_of(source) for source in spec.pictures()}
    landing = _landing(spec)
    check_destination(landing, [path for files in inputs.values() for path in files])
    for folder in filter(None, (spec.passes_from, spec.base)):
        named = (Path(folder, name) for name in sorted(own_files(read_result(Path(folder)))))
        inputs[folder] = [path for path in named if path.is_file()]
    if spec.weights and Path(spec.weights).is_dir():  # otherwise they are the server's own
        inputs[spec.weights] = files_under(Path(spec.weights))
    return pb.Transfer(
        inputs={source: _upload_input(connection, Path(source), files) for source, files in inputs.items()},
        free_bytes=shutil.disk_usage(Path(landing.staging).parent).free,
    )


def download(connection: Connection, job_id: str, result: Result) -> Result:
    """Put a finished job's files in its output folder, whole or not at all."""
    from replate.pipeline.publish import check_destination, is_published, publish
    from replate.pipeline.results import RECORD, read_result

    landing = _landing(result.job, result.id)
    staging = Path(landing.staging)
    if not is_published(landing):
        check_destination(landing)
        try:
            _receive(connection.stream("DownloadResult", pb.DownloadResultRequest(id=job_id)), staging)
            own_paths = {name: getattr(result, name) for name in ("folder", "job", "inputs", "warnings")}
            write_text(staging / RECORD, read_result(staging).model_copy(update=own_paths).model_dump_json(indent=2))
            publish(landing)
        except OSError as error:
            raise ReplateError(
                f"{result.folder} cannot be written ({error.strerror}): cure that, then `replate jobs watch {job_id}`"
            ) from None
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return read_result(Path(result.folder))


def _landing(spec: JobSpec, identity: str = "") -> "Job":
    """As much of a job as publishing needs, so that a download follows the rules of a result that is made here."""
    from replate.pipeline import Job

    output = Path(spec.output)
    folder = next(path for path in (output, *output.parents) if path.exists())
    if not folder.is_dir():
        raise ReplateError(f"{folder} is a file: name a folder for the output")
    staging = str(folder / f".replate-{uuid.uuid4().hex[:16]}")
    return Job.model_construct(id=identity, spec=spec, staging=staging)  # type: ignore[call-arg]


def _upload_input(connection: Connection, source: Path, files: Sequence[Path]) -> pb.UploadedInput:
    folder, name = (source, "") if source.is_dir() else (source.parent, source.name)
    pool = ThreadPoolExecutor(STREAMS)
    try:
        listing = pb.PrepareUploadRequest(files=pool.map(partial(describe, folder=folder), files))
        prepared = connection.call("PrepareUpload", listing)
        list(pool.map(partial(_upload_file, connection, prepared.upload_id, folder), prepared.missing))
    except OSError as error:
        raise ReplateError(f"{error.filename} cannot be read ({error.strerror}): check the file") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return pb.UploadedInput(upload_id=prepared.upload_id, name=name)


def _upload_file(connection: Connection, upload_id: str, folder: Path, name: str) -> None:
    failures: list[OSError] = []

    def parts() -> Iterator[pb.UploadFileRequest]:
        yield pb.UploadFileRequest(upload_id=upload_id, name=name)
        try:
            yield from (pb.UploadFileRequest(data=chunk) for chunk in read_chunks(folder / name))
        except OSError as error:  # gRPC runs this in a thread of its own, and would only print the error
            failures.append(error)

    try:
        connection.call("UploadFile", parts())
    finally:
        if failures:
            raise failures[0]


def _receive(parts: Iterator[pb.DownloadResultResponse], folder: Path) -> None:
    count = 0

    def file_number(part: pb.DownloadResultResponse) -> int:
        nonlocal count
        count += part.HasField("file")
        return count

    for _, group in itertools.groupby(parts, file_number):
        write_chunks(folder, next(group).file, (part.data for part in group))  # noqa: B031 (one pass over the group)
