"""Whole-or-absent writes, and digests of files that are hashed only once."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from replate.home import cache_dir


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8")


def stamp(path: Path) -> str:
    """Changes whenever the file does, even under a copy that keeps the size and the modification time."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"


def digest(path: Path) -> str:
    """SHA-256 of the file's contents."""
    before = stamp(path)
    memo = cache_dir() / "digests" / hashlib.sha256(bytes(path.absolute()) + before.encode()).hexdigest()
    with suppress(OSError):  # the memo only saves time, and a farm user may have no home to keep it in
        return memo.read_text()
    with path.open("rb") as file:
        value = hashlib.file_digest(file, "sha256").hexdigest()
    if stamp(path) == before:
        with suppress(OSError):
            write_text(memo, value)
    return value
