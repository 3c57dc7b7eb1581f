"""Files as streams of chunks, checked against their size and digest at the receiving end."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from replate.errors import UsageError
from replate.files import digest, written_whole
from replate.v1 import replate_pb2 as pb
from replate.v1.refusals import Corrupted

CHUNK_BYTES = 2**20


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def describe(path: Path, folder: Path) -> pb.FileInfo:
    return pb.FileInfo(name=path.relative_to(folder).as_posix(), size=path.stat().st_size, sha256=digest(path))


def place(folder: Path, name: str) -> Path:
    """Where a name from the other end lies. It cannot leave the folder, on any system."""
    strictest = PureWindowsPath(name)
    if strictest.anchor or ".." in strictest.parts or "\0" in name:
        raise UsageError(f"{name!r} cannot be transferred: a name must be relative, with no '..'")
    return folder / name


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def write_chunks(folder: Path, info: pb.FileInfo, chunks: Iterable[bytes]) -> None:
    received = hashlib.sha256()
    with written_whole(place(folder, info.name)) as partial, partial.open("wb") as file:
        for chunk in chunks:
            received.update(chunk)
            file.write(chunk)
            if file.tell() > info.size:
                break
        if file.tell() != info.size or received.hexdigest() != info.sha256:
            raise Corrupted(f"{info.name} changed or was damaged in transfer: try again once nothing is writing to it")
