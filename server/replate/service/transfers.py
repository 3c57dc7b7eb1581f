"""Files that clients upload, and results that wait for download."""

import functools
import hashlib
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from replate.errors import ReplateError, UsageError
from replate.files import written_whole
from replate.v1 import replate_pb2 as pb
from replate.v1.chunks import describe, files_under, place, read_chunks, write_chunks
from replate.v1.convert import relocated
from replate.v1.refusals import NotFound, OverLimit

_SHA256 = re.compile("[0-9a-f]{64}")


class Transfers:
    """An upload is a folder named by the digest of its list of files, so a plate is sent once for many jobs."""

    def __init__(self, root: Path, upload_bytes: int) -> None:
        self.root = root
        self._upload_bytes = upload_bytes
        self._lock = threading.Lock()
        for name in ("uploads", "results"):
            (root / name).mkdir(parents=True, exist_ok=True)

    def prepare(self, files: Sequence[pb.FileInfo]) -> pb.PrepareUploadResponse:
        self._check(files)
        listing = pb.PrepareUploadRequest(files=sorted(files, key=lambda file: file.name)).SerializeToString()
        upload_id = hashlib.sha256(listing).hexdigest()
        folder = self._upload(upload_id)
        missing = [file for file in files if not place(folder / "files", file.name).exists()]
        needed, free = sum(file.size for file in missing), shutil.disk_usage(self.root).free
        if needed > free:
            raise OverLimit(f"the upload needs {needed:,} bytes and the server has {free:,} free: make room there")
        with written_whole(folder / "listing") as partial:  # which also marks the folder as used
            partial.write_bytes(listing)
        return pb.PrepareUploadResponse(upload_id=upload_id, missing=[file.name for file in missing])

    def receive(self, upload_id: str, name: str, chunks: Iterable[bytes]) -> None:
        folder = self._upload(upload_id)
        info = _declared(folder).get(name)
        if not info:
            raise NotFound(f"upload {upload_id} has no file {name!r}: declare it with PrepareUpload")
        target = place(folder / "files", name)
        with tempfile.TemporaryDirectory(dir=folder) as incoming:
            write_chunks(Path(incoming), info, chunks)
            with self._lock:
                if not target.exists():  # replacing another client's copy would fail the job that reads it
                    target.parent.mkdir(parents=True, exist_ok=True)
                    place(Path(incoming), name).rename(target)

    def on_server(self, spec: pb.JobSpec, transfer: pb.Transfer, job_id: str) -> pb.JobSpec:
        """The spec with the server's own paths."""
        paths = {path: str(self._locate(path, uploaded)) for path, uploaded in transfer.inputs.items()}
        moved = relocated(spec, lambda path: paths.get(path, path))
        moved.output = str(self._result(job_id))
        return moved

    def restore_paths(self, status: pb.JobStatus, transfer: pb.Transfer) -> None:
        """Put the client's paths back into a finished job's status."""

        def restore(text: str) -> str:
            return self.in_client_terms(text, transfer).replace(str(self._result(status.id)), status.spec.output)

        if status.HasField("error"):
            status.error = restore(status.error)
        if status.HasField("result"):
            result = status.result
            inputs = {restore(path): digest for path, digest in result.inputs.items()}
            result.inputs.clear()
            result.inputs.update(inputs)
            result.warnings[:] = map(restore, list(result.warnings))
            result.folder = status.spec.output
            result.job.CopyFrom(status.spec)

    def in_client_terms(self, text: str, transfer: pb.Transfer) -> str:
        for path, uploaded in transfer.inputs.items():
            folder = str(self.root / "uploads" / uploaded.upload_id / "files")
            text = text.replace(folder, path.removesuffix(uploaded.name).rstrip("/\\"))
        return text

    def download(self, job_id: str) -> Iterator[pb.DownloadResultResponse]:
        folder = self._result(job_id)
        if not folder.is_dir():
            raise NotFound(f"the server no longer has the files of job {job_id}: submit it again")
        for path in files_under(folder):
            yield pb.DownloadResultResponse(file=describe(path, folder))
            yield from (pb.DownloadResultResponse(data=chunk) for chunk in read_chunks(path))

    def sweep(self, unused_since: float, keep: Collection[str]) -> None:
        for folder in (*self.root.glob("uploads/*"), *self.root.glob("results/[!.]*")):
            if folder.name not in keep and folder.stat().st_mtime < unused_since:
                shutil.rmtree(folder, ignore_errors=True)

    def _check(self, files: Sequence[pb.FileInfo]) -> None:
        if len({file.name for file in files}) < max(len(files), 1):
            raise UsageError("an upload needs one or more files, each with its own name")
        for file in files:
            if not file.name or file.size < 0 or not _SHA256.fullmatch(file.sha256):
                raise UsageError(f"file {file.name!r} of the upload needs a name, a size and a lower-case SHA-256")
        total = sum(file.size for file in files)
        if total > self._upload_bytes:
            raise OverLimit(
                f"the upload of {files[0].name} is {total:,} bytes, past the limit of {self._upload_bytes:,}: "
                "use shared storage, or raise the server's --max-upload-gb"
            )

    def _upload(self, upload_id: str) -> Path:
        if not _SHA256.fullmatch(upload_id):
            raise UsageError(f"{upload_id!r} is not an upload id: PrepareUpload returns one")
        return self.root / "uploads" / upload_id

    def _result(self, job_id: str) -> Path:
        return self.root / "results" / job_id

    def _locate(self, path: str, uploaded: pb.UploadedInput) -> Path:
        folder = self._upload(uploaded.upload_id)
        for name in _declared(folder):
            if not place(folder / "files", name).exists():
                raise ReplateError(f"{name} of {path} has not been uploaded: submit the job again")
        return place(folder / "files", uploaded.name)


@functools.lru_cache(maxsize=8)
def _declared(folder: Path) -> dict[str, pb.FileInfo]:
    try:
        return {file.name: file for file in pb.PrepareUploadRequest.FromString((folder / "listing").read_bytes()).files}
    except FileNotFoundError:
        raise NotFound(f"the server has no upload {folder.name}: submit the job again") from None
