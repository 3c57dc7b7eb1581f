"""Deleting rendered inputs, which takes too long on a file server for Nuke to wait."""

from __future__ import annotations

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

_worker = ThreadPoolExecutor(1, "replate cleaning")


def discard(folder: Path) -> None:
    """Its name is free at once."""
    with suppress(OSError):
        folder = folder.rename(folder.with_name(f".discarded {uuid.uuid4().hex}"))
        _worker.submit(shutil.rmtree, folder, ignore_errors=True)


def finish() -> None:
    _worker.submit(lambda: None).result()
