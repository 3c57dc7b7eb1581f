"""Stored task outputs, named by the content and settings that they were made from."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

import replate
from replate.files import write_text, written_whole
from replate.home import cache_dir
from replate.imaging import Image

Arrays = dict[str, Image]

DEFAULT_LIMIT = 20 * 10**9
IDLE_HOLD_SECONDS = 24 * 3600  # a hold that has seen no use for so long belongs to a job that was killed
DIGEST_SECONDS = 30 * 24 * 3600


@cache
def _code_digest() -> str:
    """Part of every name, so that no upgrade is served what older code computed."""
    package = Path(replate.__file__).parent
    folders = ("engines", "media", "pipeline", "tracking")
    inner = (file for name in folders for kind in ("*.py", "*.onnx") for file in (package / name).rglob(kind))
    sources = sorted([*package.glob("*.py"), *inner])
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()


def entry_name(*parts: object) -> str:
    return hashlib.sha256(json.dumps([_code_digest(), parts]).encode()).hexdigest()[:40]


class Store:
    def __init__(self, root: Path | str | None = None, holder: str | None = None) -> None:
        """Entries that a `holder`, a running job, has used are safe from `trim` until it is released."""
        self.root = Path(root) if root else cache_dir()
        self._hold = self.root / "holds" / holder if holder else None
        self._held: set[str] = set()

    def get(self, name: str, wanted: Sequence[str] | None = None) -> Arrays | None:
        """The entry's arrays, or those `wanted`; None if it is absent or damaged."""
        self._keep(name)
        try:
            with safe_open(self._path(name), "np") as entry:
                arrays = {key: entry.get_tensor(key) for key in (entry.keys() if wanted is None else wanted)}
        except (FileNotFoundError, SafetensorError):
            return None
        with suppress(OSError):  # on a shared cache, another user may own it
            os.utime(self._path(name))
        return arrays

    def put(self, name: str, arrays: Arrays) -> None:
        self._keep(name)
        with written_whole(self._path(name)) as partial:
            partial.write_bytes(save({key: np.ascontiguousarray(array) for key, array in arrays.items()}))

    def fetch(self, name: str, compute: Callable[[], Arrays], wanted: Sequence[str] | None = None) -> Arrays:
        arrays = self.get(name, wanted)
        if arrays is None:
            arrays = compute()
            self.put(name, arrays)
        return arrays if wanted is None else {key: arrays[key] for key in wanted}

    def release(self) -> None:
        if self._hold:
            self._hold.unlink(missing_ok=True)
        self._held.clear()

    @property
    def limit(self) -> int:
        try:
            return int((self.root / "limit").read_text())
        except FileNotFoundError:
            return DEFAULT_LIMIT

    def set_limit(self, size: int) -> None:
        write_text(self.root / "limit", str(size))

    def usage(self) -> tuple[int, int]:
        """Entries and bytes."""
        entries = _listing(self.root / "entries")
        return len(entries), sum(status.st_size for status in entries.values())

    def trim(self, limit: int | None = None) -> int:
        """Remove the least recently used entries down to the limit; returns the bytes freed."""
        _expire(self.root / "holds", IDLE_HOLD_SECONDS)
        _expire(self.root / "digests", DIGEST_SECONDS)
        entries, held, freed = _listing(self.root / "entries"), self._all_held(), 0
        excess = sum(status.st_size for status in entries.values()) - (self.limit if limit is None else limit)
        for path, status in sorted(entries.items(), key=lambda item: item[1].st_mtime):
            being_written = path.name.startswith(".") and time.time() - status.st_mtime < 3600
            if freed < excess and path.name not in held and not being_written:
                path.unlink(missing_ok=True)
                freed += status.st_size
        return freed

    def _path(self, name: str) -> Path:
        return self.root / "entries" / name

    def _keep(self, name: str) -> None:
        if self._hold and name not in self._held:
            self._hold.parent.mkdir(parents=True, exist_ok=True)
            with self._hold.open("a") as hold:
                hold.write(name + "\n")
            self._held.add(name)

    def _all_held(self) -> set[str]:
        held: set[str] = set()
        for hold in _listing(self.root / "holds"):
            with suppress(FileNotFoundError):
                held.update(hold.read_text().split())
        return held


def _listing(folder: Path) -> dict[Path, os.stat_result]:
    listing = {}
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):  # another process may be trimming
            listing[path] = path.stat()
    return listing


def _expire(folder: Path, seconds: float) -> None:
    for path, status in _listing(folder).items():
        if time.time() - status.st_mtime > seconds:
            path.unlink(missing_ok=True)
