"""Whether a node's inputs or settings have changed since the version that it shows was submitted."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import fingerprint
from .dag import Node
from .state import shown


@dataclass
class Watch:
    stale: bool = False  # at the end of the last whole walk
    walk: Iterator[object] | None = None
    parts: list[object] = field(default_factory=list)


_watches: dict[tuple[str, str], Watch] = {}  # by node and fingerprint


def is_stale(node: Node, seconds: float | None = None) -> bool:
    """With `seconds`, a large script is walked over several calls, which give the last answer meanwhile."""
    run = shown(node)
    if not run or not run.fingerprint:
        return False
    watch = _watches.setdefault((node.fullName(), run.fingerprint), Watch())
    if watch.walk is None or seconds is None:
        watch.walk, watch.parts = fingerprint.job_parts(node, run.kind), []
    walk, watch.walk, started = watch.walk, None, time.monotonic()
    try:
        for part in walk:
            watch.parts.append(part)
            if seconds is not None and time.monotonic() - started >= seconds:
                watch.walk = walk
                return watch.stale
    except ValueError:  # a node was deleted since the last call, so the next one starts again
        if seconds is None:
            raise
        return watch.stale
    watch.stale, watch.parts = fingerprint.digest(watch.parts) != run.fingerprint, []
    return watch.stale
